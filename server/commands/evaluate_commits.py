"""`smol-lsp eval --commits REPO`"""

import asyncio
import json
import tempfile
from argparse import Namespace
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from smol_lsp.server.measure.changes import Change, choose_changes
from smol_lsp.server.measure.checkout import Checkout
from smol_lsp.server.measure.client import Client, ready_client
from smol_lsp.server.measure.edit_replay import EditReplay
from smol_lsp.server.measure.edit_scores import ReplayedCommit, summarize_edits
from smol_lsp.server.measure.history import History
from smol_lsp.server.measure.pending_hunks import choose_commits
from smol_lsp.server.measure.replay import Replay
from smol_lsp.server.measure.report import print_rows, setup_of
from smol_lsp.server.measure.tab_scores import TypedPassage, summarize
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import err, load_with_progress, out, progress_bars
from smol_lsp.server.workspace.workspace import Workspace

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
}
_EDIT_COLUMNS = {
    "edits": ("edits", "{}"),
    "hunks": ("hunks", "{}"),
    "made": ("made", "{:.1%}"),
    "shown": ("shown", "{}"),
    "right": ("right", "{:.1%}"),
    "afterPauseMs": ("after a pause, ms", "{:.0f}"),
    "inChainMs": ("in a chain, ms", "{:.0f}"),
}
_WAYS = ("whole", "typed")

Chosen = Sequence[tuple[History, Sequence[Change]]]


def run(arguments: Namespace, settings: Settings) -> int:
    to_type: Chosen = []
    to_edit: Chosen = []
    if arguments.only != "next-edits":
        to_type = _choose(choose_changes, arguments.characters or _DEFAULT_CHARACTERS, arguments, settings)
    if arguments.only != "completions":
        to_edit = _choose(choose_commits, arguments.hunks or _DEFAULT_HUNKS, arguments, settings)
    with arguments.details.open("w", encoding="utf-8") if arguments.details else nullcontext() as details:
        # This also downloads and builds the model, with progress, before the server needs it.
        setup = setup_of(settings.model, load_with_progress(settings.model_config()))
        passages = asyncio.run(_type_all(to_type, settings))
        edited = {way: asyncio.run(_edit_all(to_edit, way, settings)) for way in _WAYS if to_edit}
        # Programs read the passages from this file, so it holds next edits only when they alone were asked for.
        records = [asdict(passage) for passage in passages]
        records = records or [{"edits": way, **asdict(commit)} for way in edited for commit in edited[way]]
        for record in records if details else ():
            print(json.dumps(record, default=sorted), file=details)
    rows = _by_language(passages)
    edit_rows = [{"edits": way, **summarize_edits(commits)} for way, commits in edited.items()]
    commits = sum(len(changes) for _, changes in to_type or to_edit)
    if arguments.json:
        results = {"commits": commits, "results": rows, "nextEdits": edit_rows}
        print(json.dumps({**setup, "seed": arguments.seed, **results}))
        return 0
    out.print(f"{settings.model} on {setup['device']}, {setup['contextTokens']} tokens of context, {commits} commits")
    if rows:
        print_rows(_COLUMNS, rows)
        out.print("Wrong suggestions, and those with an invented name, are for each 100 characters typed.")
    if edit_rows:
        print_rows(_EDIT_COLUMNS, edit_rows)
        out.print("Next edits made that share of the hunks that change or delete lines. The waits are medians.")
    return 0


def _by_language(passages: Sequence[TypedPassage]) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [{"language": "all", **summarize(passages)}] if passages else []
    for language in sorted({passage.language for passage in passages}):
        rows.append({"language": language, **summarize([each for each in passages if each.language == language])})
    return rows


def _choose(choose: Callable[..., Iterable[Change]], amount: int, arguments: Namespace, settings: Settings) -> Chosen:
    """Each repository gives an equal share of the amount."""
    share = -(-amount // len(arguments.commits))
    chosen = []
    for history in map(History, arguments.commits):
        may_read = partial(_may_read, Workspace(settings, [history.folder.absolute()]))
        chosen.append((history, list(choose(history, arguments.since, share, arguments.seed, may_read))))
    return chosen


def _may_read(workspace: Workspace, name: PurePosixPath) -> bool:
    return workspace.may_read_now(workspace.folders[0] / name)


async def _type_all(chosen: Chosen, settings: Settings) -> list[TypedPassage]:
    passages = []
    with progress_bars() as bars:
        bar = bars.add_task("typing", total=sum(change.characters for _, changes in chosen for change in changes))
        for history, changes in chosen:
            if not err.is_terminal:
                err.print(f"Typing {len(changes)} commits of {history.folder}")
            async for passage in _type(history, changes, settings):
                passages.append(passage)
                bars.advance(bar, passage.characters)
    return passages


async def _type(history: History, changes: Sequence[Change], settings: Settings) -> AsyncIterator[TypedPassage]:
    async with _serving(settings) as (client, folder):
        replay = Replay(client, history, Checkout(history, folder))
        for change in changes:
            async for passage in replay.run(change):
                yield passage


async def _edit_all(chosen: Chosen, way: str, settings: Settings) -> list[ReplayedCommit]:
    changes = [change for _, changes in chosen for change in changes]
    if not changes:
        return []
    if not err.is_terminal:
        err.print(f"Making the edits of {len(changes)} commits, {way}")
    async with _serving(settings) as (client, folder):
        with progress_bars() as bars:
            tracked = bars.track(changes, description=f"edits, {way}")
            return [await EditReplay(client, folder, change, way == "typed").run() for change in tracked]


@asynccontextmanager
async def _serving(settings: Settings) -> AsyncIterator[tuple[Client, Path]]:
    """A ready server, and the scratch folder that is its workspace."""
    with tempfile.TemporaryDirectory(prefix="smol-lsp-") as scratch:
        folder = Path(scratch).resolve()
        async with ready_client(settings, folder, is_like_ours=True) as client:
            yield client, folder
