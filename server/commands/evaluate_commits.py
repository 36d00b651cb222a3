"""`smol-lsp eval --commits REPO`"""

import asyncio
import json
import os
import tempfile
from argparse import Namespace
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path, PurePosixPath

from smol_lsp.server.measure.changes import Change, choose_changes
from smol_lsp.server.measure.client import Client, ready_client
from smol_lsp.server.measure.edit_replay import EditReplay, ReplayedCommit, Way, summarize_edits
from smol_lsp.server.measure.pending_hunks import choose_commits
from smol_lsp.server.measure.replay import TypedPassage, summarize, type_commit
from smol_lsp.server.measure.repository import Checkout, Repository
from smol_lsp.server.permission.permissions import Permissions, Policy
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import load_with_progress, out, print_rows, progress_bars, setup_of

_DEFAULT_CHARACTERS = 3000
_DEFAULT_HUNKS = 100
_COLUMNS = {
    "language": ("language", "{}"),
    "characters": ("typed", "{}"),
    "keystrokesSaved": ("saved", "{:.1%}"),
    "right": ("right", "{:.1%}"),
    "wrongPer100": ("wrong", "{:.2f}"),
    "inventedPer100": ("invented", "{:.2f}"),
    "charactersPerAccept": ("a Tab", "{:.1f}"),
    "multilineAccepts": ("multi-line", "{}"),
    "meanWaitMs": ("wait, ms", "{:.0f}"),
}
_EDIT_COLUMNS = {
    "edits": ("edits", "{}"),
    "hunks": ("hunks", "{}"),
    "made": ("made", "{:.1%}"),
    "shown": ("shown", "{}"),
    "right": ("right", "{:.1%}"),
    "firstRight": ("first of a chain", "{:.1%}"),
    "jumps": ("jumps", "{}"),
    "jumpsRight": ("right", "{:.0%}"),
    "afterPauseMs": ("after a pause, ms", "{:.0f}"),
    "inChainMs": ("in a chain, ms", "{:.0f}"),
}
_WAYS: tuple[Way, ...] = ("whole", "typed", "visited")

Chosen = Sequence[tuple[Repository, Sequence[Change]]]


def run(arguments: Namespace, settings: Settings) -> int:
    to_type: Chosen = []
    to_change: Chosen = []
    to_edit: Chosen = []
    characters = arguments.characters or _DEFAULT_CHARACTERS
    if arguments.only in (None, "completions"):
        to_type = _choose(choose_changes, characters, arguments, settings)
    if arguments.only in (None, "changed-lines"):
        to_change = _choose(partial(choose_changes, in_lines=True), characters, arguments, settings)
    if arguments.only in (None, "next-edits"):
        to_edit = _choose(choose_commits, arguments.hunks or _DEFAULT_HUNKS, arguments, settings)
    with Path(arguments.details or os.devnull).open("w", encoding="utf-8") as details:
        # This also downloads and builds the model, with progress, before the server needs it.
        setup = setup_of(settings.model, load_with_progress(settings.model_config()))
        passages = asyncio.run(_type_all(to_type, settings, arguments.without))
        in_lines = asyncio.run(_type_all(to_change, settings, arguments.without))
        edited = {way: asyncio.run(_edit_all(to_edit, way, settings, arguments.without)) for way in _WAYS if to_edit}
        # Programs read the passages from this file, so it holds anything else only when that alone was asked for.
        records = [asdict(passage) for passage in passages or in_lines]
        records = records or [{"edits": way, **asdict(commit)} for way in edited for commit in edited[way]]
        for record in records:
            print(json.dumps(record, default=sorted), file=details)
    groups = {"all": passages} if passages else {}
    groups |= {
        name: [each for each in passages if each.language == name] for name in sorted({p.language for p in passages})
    }
    rows = [{"language": language, **summarize(group)} for language, group in groups.items()]
    changed_rows = [{"language": "in changed lines", **summarize(in_lines)}] if in_lines else []
    edit_rows = [{"edits": way, **summarize_edits(commits)} for way, commits in edited.items()]
    commits = sum(len(changes) for _, changes in to_type or to_change or to_edit)
    if arguments.json:
        results = {"commits": commits, "results": rows, "changedLines": changed_rows, "nextEdits": edit_rows}
        print(json.dumps({**setup, "seed": arguments.seed, **results}))
        return 0
    out.print(f"{settings.model} on {setup['device']}, {setup['contextTokens']} tokens of context, {commits} commits")
    if rows or changed_rows:
        print_rows(_COLUMNS, rows + changed_rows)
        out.print("Wrong suggestions, and those with an invented name, are for each 100 characters typed.")
    if edit_rows:
        print_rows(_EDIT_COLUMNS, edit_rows)
        out.print("Next edits made that share of the hunks that change or delete lines. The waits are medians.")
    return 0


def _choose(choose: Callable[..., Iterable[Change]], amount: int, arguments: Namespace, settings: Settings) -> Chosen:
    """Each repository gives an equal share of the amount."""
    share = -(-amount // len(arguments.commits))
    chosen = []
    for repository in map(Repository, arguments.commits):
        may_read = partial(_may_read, repository.folder.absolute(), settings)
        chosen.append((repository, list(choose(repository, arguments.since, share, arguments.seed, may_read))))
    return chosen


def _may_read(folder: Path, settings: Settings, name: PurePosixPath) -> bool:
    return not Permissions(Policy((folder,), settings.exclude)).of(folder / name).refusal


async def _type_all(chosen: Chosen, settings: Settings, without: Sequence[str]) -> list[TypedPassage]:
    passages = []
    for repository, changes in chosen:
        async with _serving(settings, without) as (client, folder):
            checkout = Checkout(repository, folder)
            with progress_bars() as bars:
                for change in bars.track(changes, description=f"typing {repository.folder.name}"):
                    passages += [passage async for passage in type_commit(client, checkout, change)]
    return passages


async def _edit_all(chosen: Chosen, way: Way, settings: Settings, without: Sequence[str]) -> list[ReplayedCommit]:
    commits = []
    for repository, changes in chosen:
        async with _serving(settings, without) as (client, folder):
            checkout, in_order = Checkout(repository, folder), sorted(changes, key=lambda each: each.commit.number)
            with progress_bars() as bars:
                for change in bars.track(in_order, description=f"editing {repository.folder.name}, {way}"):
                    commits.append(await EditReplay(client, checkout, change, way).run())
    return commits


@asynccontextmanager
async def _serving(settings: Settings, without: Sequence[str]) -> AsyncIterator[tuple[Client, Path]]:
    """A ready server, and the scratch folder that is its workspace."""
    with tempfile.TemporaryDirectory(prefix="smol-lsp-") as scratch:
        async with ready_client(settings, without, Path(scratch).resolve()) as client:
            yield client, Path(scratch).resolve()
