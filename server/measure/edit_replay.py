"""Makes a commit's hunks in an editor, from the top down, and takes each right next edit."""

import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from statistics import median
from typing import Literal

from smol_lsp.inference.text.languages import language_of_file
from smol_lsp.server.documents.documents import path_of
from smol_lsp.server.keystroke.next_edits import PAUSE_SECONDS
from smol_lsp.server.measure.changes import Change, FileChange
from smol_lsp.server.measure.client import Client, offset_of
from smol_lsp.server.measure.hunk_keys import keys_between
from smol_lsp.server.measure.pending_hunks import PendingFile, PendingHunk
from smol_lsp.server.measure.repository import Checkout
from smol_lsp.server.text_files import decode

# The typist looks at an edit for this long before taking it.
_LOOKING_SECONDS = 0.5
# They stop to think after one key in this many, as often within a name as anywhere else.
_KEYS_A_HESITATION = 100
# The rest of a longer hunk is pasted.
_MOST_KEYS = 300
# After a hunk, straight after an accepted edit, or in the middle of typing.
Moment = Literal["pause", "chain", "hesitation"]
# Each hunk at once, key by key, or at once with only those files open that the user has come to.
Way = Literal["whole", "typed", "visited"]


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
    # The places that were offered with no text, and whether the author changed each.
    jumps: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class _Edit:
    uri: str
    start: int
    end: int
    text: str
    is_jump: bool


class EditReplay:
    def __init__(self, client: Client, checkout: Checkout, change: Change, way: Way) -> None:
        self._client, self._checkout, self._change, self._way = client, checkout, change, way
        self._is_typed = way == "typed"
        self._files = {(checkout.folder / file.path).as_uri(): PendingFile(file) for file in change.files}
        self._rng = random.Random(change.commit.id)
        hunks = sum(hunk.changes_lines for file in self._files.values() for hunk in file.hunks)
        self._result = ReplayedCommit(change.commit.id[:10], hunks)

    async def run(self) -> ReplayedCommit:
        """The workspace is the parent commit."""
        self._client.files_changed(self._checkout.switch_to(self._change.commit.parent))
        files = dict(self._files)
        for uri in files if self._way != "visited" else ():
            self._open(uri)
        for uri, file in files.items():
            self._open(uri)
            await self._client.rest()
            for hunk in file.hunks:
                while not hunk.is_done:
                    await self._follow(uri, await self._make(uri, hunk))
        self._client.close_all()
        return self._result

    def _open(self, uri: str) -> None:
        """An edit may lead to a file that the author left alone."""
        if uri not in self._files:
            path = Path(path_of(uri))
            text = decode(path.read_bytes(), path.name, errors="replace")
            self._files[uri] = PendingFile(
                FileChange(PurePosixPath(path.name), language_of_file(path.name), text, text, ())
            )
        if uri not in self._client.texts:
            self._client.open(uri, self._files[uri].change.language, self._files[uri].text)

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
        if edit is None or edit.is_jump:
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
            if edit.is_jump:
                place = edit.uri + file.text[: edit.start].rpartition("\n")[2]
                if not self._result.jumps.setdefault(place, file.has_pending_hunk_at(edit.start)):
                    self._client.protocol.notify("smol/editDismissed", {})
                return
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
        target, item = edits[0]["textDocument"]["uri"], edits[0]
        is_closed = item["textDocument"].get("version") is None
        self._open(target)
        start, end = (offset_of(self._client.texts[target], item["range"][edge]) for edge in ("start", "end"))
        # Where opening a file brings no edit, that was a jump.
        edit = (await self._ask(target, start))[0] if is_closed else None
        return edit or _Edit(target, start, end, item["text"], item["isJump"]), seconds

    def _note(self, edit: _Edit, is_right: bool, moment: Moment, seconds: float) -> None:
        text = self._client.texts[edit.uri]
        before = text[: edit.start].rpartition("\n")[2]
        after = text[edit.end :].partition("\n")[0]
        old, new = (before + middle + after for middle in (text[edit.start : edit.end], edit.text))
        self._result.offered.append(Offered(old, new, is_right, moment, seconds))


def summarize_edits(commits: Sequence[ReplayedCommit]) -> dict[str, float | None]:
    offered = [each for commit in commits for each in commit.offered]
    hunks = sum(commit.hunks for commit in commits)
    jumps = [is_right for commit in commits for is_right in commit.jumps.values()]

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
        "jumps": len(jumps),
        "jumpsRight": sum(jumps) / len(jumps) if jumps else 0.0,
        "afterPauseMs": median_wait("pause"),
        "inChainMs": median_wait("chain"),
    }
