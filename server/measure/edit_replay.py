"""Makes a commit's hunks in an editor, from the top down, and takes each right next edit."""

import asyncio
import random
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from smol_lsp.server.keystroke.next_edits import PAUSE_SECONDS
from smol_lsp.server.measure.changes import Change
from smol_lsp.server.measure.client import Client
from smol_lsp.server.measure.edit_scores import Moment, Offered, ReplayedCommit
from smol_lsp.server.measure.hunk_keys import keys_between
from smol_lsp.server.measure.open_texts import OpenTexts, position_after
from smol_lsp.server.measure.pending_hunks import PendingFile, PendingHunk

# The typist looks at an edit for this long before taking it.
_LOOKING_SECONDS = 0.5
# They stop to think after one key in this many, as often within a name as anywhere else.
_KEYS_A_HESITATION = 100
# The rest of a longer hunk is pasted.
_MOST_KEYS = 300


@dataclass(frozen=True)
class _Edit:
    uri: str
    start: int
    end: int
    text: str


class EditReplay:
    def __init__(self, client: Client, folder: Path, change: Change, is_typed: bool) -> None:
        self._client = client
        self._is_typed = is_typed
        self._texts = OpenTexts(client)
        self._files = {(folder / file.path).as_uri(): PendingFile(file) for file in change.files}
        self._chance = random.Random(change.commit.id)
        hunks = sum(hunk.changes_lines for file in self._files.values() for hunk in file.hunks)
        self._result = ReplayedCommit(change.commit.id[:10], hunks)

    async def run(self) -> ReplayedCommit:
        for uri, file in self._files.items():
            self._texts.open(uri, file.change.language, file.text)
        for uri, file in self._files.items():
            for hunk in file.hunks:
                while not hunk.is_done:
                    await self._follow(uri, await self._make(uri, hunk))
        self._texts.close_all()
        return self._result

    async def _make(self, uri: str, hunk: PendingHunk) -> int:
        """Gives the cursor. A typist pauses after each line that they change."""
        file = self._files[uri]
        first, gone, come = hunk.advance(by_line=self._is_typed)
        start = len(file.around(hunk)[0] + "".join(hunk.lines[:first]))
        old, new = "".join(gone), "".join(come)
        cursor = start + len(new.removesuffix("\n"))
        keys = list(islice(keys_between(old, new), _MOST_KEYS)) if self._is_typed else []
        for number, key in enumerate(keys, 1):
            self._texts.replace(uri, start + key.start, start + key.end, key.text)
            cursor = start + key.start + len(key.text)
            if number < len(keys) and self._chance.randrange(_KEYS_A_HESITATION) == 0:
                await self._hesitate(uri, cursor)
        self._texts.set(uri, file.text)
        if self._is_typed:
            await asyncio.sleep(PAUSE_SECONDS)
        return cursor

    async def _hesitate(self, uri: str, cursor: int) -> None:
        """What shows now counts only if it is wrong. A right one comes again when the hunk is done."""
        await asyncio.sleep(PAUSE_SECONDS)
        edit, seconds = await self._ask(uri, cursor)
        if edit is None:
            return
        # The pending file has this hunk whole, so a place below it lies as far from the end.
        file, now = self._files[edit.uri], self._texts.by_uri[edit.uri]
        shift = len(file.text) - len(now) if edit.start >= cursor else 0
        if file.step_to(file.text[: edit.start + shift] + edit.text + file.text[edit.end + shift :]) is None:
            self._note(edit, False, "hesitation", seconds)
            self._client.notify("smol/editDismissed", {})

    async def _follow(self, uri: str, cursor: int) -> None:
        moment: Moment = "pause"
        while True:
            edit, seconds = await self._ask(uri, cursor)
            if edit is None:
                return
            file = self._files[edit.uri]
            step = file.step_to(file.text[: edit.start] + edit.text + file.text[edit.end :])
            self._note(edit, step is not None, moment, seconds)
            if step is None:
                self._client.notify("smol/editDismissed", {})
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._client.until_idle(), _LOOKING_SECONDS)
            hunk, lines = step
            hunk.lines = lines
            self._result.made += hunk.is_made_for_the_user
            self._texts.replace(edit.uri, edit.start, edit.end, edit.text)
            uri, cursor, moment = edit.uri, edit.start + len(edit.text), "chain"

    async def _ask(self, uri: str, cursor: int) -> tuple[_Edit | None, float]:
        started = time.perf_counter()
        edits = await self._client.next_edits(uri, position_after(self._texts.by_uri[uri][:cursor]))
        seconds = time.perf_counter() - started
        if not edits:
            return None, seconds
        target = edits[0]["textDocument"]["uri"]
        start, end = (_offset(self._texts.by_uri[target], edits[0]["range"][edge]) for edge in ("start", "end"))
        return _Edit(target, start, end, edits[0]["text"]), seconds

    def _note(self, edit: _Edit, is_right: bool, moment: Moment, seconds: float) -> None:
        text = self._texts.by_uri[edit.uri]
        before = text[: edit.start].rpartition("\n")[2]
        after = text[edit.end :].partition("\n")[0]
        old, new = (before + middle + after for middle in (text[edit.start : edit.end], edit.text))
        self._result.offered.append(Offered(old, new, is_right, moment, seconds))


def _offset(text: str, position: dict[str, Any]) -> int:
    return sum(len(line) + 1 for line in text.split("\n")[: position["line"]]) + int(position["character"])
