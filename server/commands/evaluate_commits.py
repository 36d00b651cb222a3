"""`smol-lsp eval --commits REPO`"""

import asyncio
import json
import tempfile
from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rich.table import Table

from smol_lsp.server.measure.changes import Change, choose_changes
from smol_lsp.server.measure.checkout import Checkout
from smol_lsp.server.measure.client import Client
from smol_lsp.server.measure.history import History
from smol_lsp.server.measure.replay import Replay
from smol_lsp.server.measure.tab_scores import TypedPassage, summarize
from smol_lsp.server.settings.schema import Settings, as_json
from smol_lsp.server.terminal import err, load_with_progress, out, progress_bars
from smol_lsp.server.workspace.workspace import Workspace

_DEFAULT_CHARACTERS = 3000
_COLUMNS = {
    "characters": ("typed", "{}"),
    "keystrokesSaved": ("saved", "{:.1%}"),
    "right": ("right", "{:.1%}"),
    "wrongPer100": ("wrong", "{:.2f}"),
    "inventedPer100": ("invented", "{:.2f}"),
    "charactersPerAccept": ("a Tab", "{:.1f}"),
    "multilineAccepts": ("multi-line", "{}"),
}


def run(arguments: Namespace, settings: Settings) -> int:
    share = -(-(arguments.characters or _DEFAULT_CHARACTERS) // len(arguments.commits))
    chosen = [(history, _choose(history, arguments, share, settings)) for history in map(History, arguments.commits)]
    with arguments.details.open("w", encoding="utf-8") if arguments.details else nullcontext() as details:
        setup = _setup(settings)
        passages = asyncio.run(_type_all(chosen, replace(settings, disk_cache=False)))
        for passage in passages if details else ():
            print(json.dumps(asdict(passage), default=sorted), file=details)
    rows: list[dict[str, Any]] = [{"language": "all", **summarize(passages)}]
    for language in sorted({passage.language for passage in passages}):
        rows.append({"language": language, **summarize([each for each in passages if each.language == language])})
    commits = sum(len(changes) for _, changes in chosen)
    if arguments.json:
        print(json.dumps({**setup, "seed": arguments.seed, "commits": commits, "results": rows}))
        return 0
    out.print(f"{settings.model} on {setup['device']}, {setup['contextTokens']} tokens of context, {commits} commits")
    table = Table("language", *(title for title, _ in _COLUMNS.values()), box=None)
    for row in rows:
        table.add_row(row["language"], *(form.format(row[key]) for key, (_, form) in _COLUMNS.items()))
    out.print(table)
    out.print("Wrong suggestions, and those with an invented name, are for each 100 characters typed.")
    return 0


def _choose(history: History, arguments: Namespace, characters: int, settings: Settings) -> list[Change]:
    folder = history.folder.absolute()
    workspace = Workspace(settings, [folder])
    return choose_changes(
        history, arguments.since, characters, arguments.seed, lambda name: workspace.may_read_now(folder / name)
    )


def _setup(settings: Settings) -> dict[str, object]:
    """This also downloads and builds the model, with progress, before the server needs it."""
    model = load_with_progress(settings.model_config())
    return {
        "model": settings.model,
        "device": model.device,
        "precision": model.precision,
        "contextTokens": model.context_tokens,
    }


async def _type_all(chosen: Sequence[tuple[History, Sequence[Change]]], settings: Settings) -> list[TypedPassage]:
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
    with tempfile.TemporaryDirectory(prefix="smol-lsp-") as folder:
        checkout = Checkout(history, Path(folder).resolve())
        client = await Client.start(as_json(settings), checkout.folder, is_like_ours=True)
        try:
            client.open("untitled:start", "", "")
            await client.until("ready")
            replay = Replay(client, history, checkout)
            for change in changes:
                async for passage in replay.run(change):
                    yield passage
        finally:
            await client.close()
