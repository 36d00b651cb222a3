"""Makes a commit's hunks in an editor, from the top down, and takes each right next edit."""

import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, Literal

from smol_lsp.server.keystroke.next_edits import PAUSE_SECONDS
from smol_lsp.server.measure.changes import Change
from smol_lsp.server.measure.client import Client
from smol_lsp.server.measure.hunk_keys import keys_between
from smol_lsp.server.measure.pending_hunks import PendingFile, PendingHunk

# The typist looks at an edit for this long before taking it.
_LOOKING_SECONDS = 0.5
# They stop to think after one key in this many, as often within a name as anywhere else.
_KEYS_A_HESITATION = 100
# The rest of a longer hunk is pasted.
_MOST_KEYS = 300
# After a hunk, straight after an accepted edit, or in the middle of typing.
Moment = Literal["pause", "chain", "hesitation"]


@dataclass(frozen=True)
class Offered:
    old: str
    new: str
    is_right: bool
    moment: Moment
    # From the request to its reply.
    seconds: float


@dataclass
class ReplayedCommit:
    name: str
    # Those that change or delete lines, and how many of them accepted edits made from start to finish.
    hunks: int
    made: int = 0
    offered: list[Offered] = field(default_factory=list)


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
        self._files = {(folder / file.path).as_uri(): PendingFile(file) for file in change.files}
        self._rng = random.Random(change.commit.id)
        hunks = sum(hunk.changes_lines for file in self._files.values() for hunk in file.hunks)
        self._result = ReplayedCommit(change.commit.id[:10], hunks)

    async def run(self) -> ReplayedCommit:
        for uri, file in self._files.items():
            self._client.open(uri, file.change.language, file.text)
        for uri, file in self._files.items():
            for hunk in file.hunks:
                while not hunk.is_done:
                    await self._follow(uri, await self._make(uri, hunk))
        self._client.close_all()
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
            self._client.replace(uri, start + key.start, start + key.end, key.text)
            cursor = start + key.start + len(key.text)
            if number < len(keys) and self._rng.randrange(_KEYS_A_HESITATION) == 0:
                await self._hesitate(uri, cursor)
        self._client.set(uri, file.text)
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
        file, now = self._files[edit.uri], self._client.texts[edit.uri]
        shift = len(file.text) - len(now) if edit.start >= cursor else 0
        if file.step_to(file.text[: edit.start + shift] + edit.text + file.text[edit.end + shift :]) is None:
            self._note(edit, False, "hesitation", seconds)
            self._client.protocol.notify("smol/editDismissed", {})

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
                self._client.protocol.notify("smol/editDismissed", {})
                return
            await self._client.rest(_LOOKING_SECONDS)
            hunk, lines = step
            hunk.lines = lines
            self._result.made += hunk.is_made_for_the_user
            self._client.replace(edit.uri, edit.start, edit.end, edit.text)
            uri, cursor, moment = edit.uri, edit.start + len(edit.text), "chain"

    async def _ask(self, uri: str, cursor: int) -> tuple[_Edit | None, float]:
        started = time.perf_counter()
        edits = (await self._client.ask(uri, cursor, "copilotInlineEdit"))["edits"]
        seconds = time.perf_counter() - started
        if not edits:
            return None, seconds
        target = edits[0]["textDocument"]["uri"]
        start, end = (_offset(self._client.texts[target], edits[0]["range"][edge]) for edge in ("start", "end"))
        return _Edit(target, start, end, edits[0]["text"]), seconds

    def _note(self, edit: _Edit, is_right: bool, moment: Moment, seconds: float) -> None:
        text = self._client.texts[edit.uri]
        before = text[: edit.start].rpartition("\n")[2]
        after = text[edit.end :].partition("\n")[0]
        old, new = (before + middle + after for middle in (text[edit.start : edit.end], edit.text))
        self._result.offered.append(Offered(old, new, is_right, moment, seconds))


def summarize_edits(commits: Sequence[ReplayedCommit]) -> dict[str, float | None]:
    offered = [each for commit in commits for each in commit.offered]
    hunks = sum(commit.hunks for commit in commits)

    def median_wait(moment: Moment) -> float | None:
        waits = [1000 * each.seconds for each in offered if each.moment == moment]
        return median(waits) if waits else None

    def share_right(offers: Sequence[Offered]) -> float:
        return sum(each.is_right for each in offers) / len(offers) if offers else 0.0

    return {
        "commits": len(commits),
        "hunks": hunks,
        "made": sum(commit.made for commit in commits) / hunks if hunks else 0.0,
        "shown": len(offered),
        "right": share_right(offered),
        "firstRight": share_right([each for each in offered if each.moment != "chain"]),
        "afterPauseMs": median_wait("pause"),
        "inChainMs": median_wait("chain"),
    }


def _offset(text: str, position: dict[str, Any]) -> int:
    return sum(len(line) + 1 for line in text.split("\n")[: position["line"]]) + int(position["character"])
