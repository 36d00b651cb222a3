"""Types one edit in a small project, presses Tab until nothing is offered, and compares the project with its goal.

python benchmarks/everyday_changes.py [FILE...] [--only WORDS] [--beside FOLDER]

The changes in everyday/ are model-written. `===` starts a change and `---` a file. The user types «old¦new», and Tab
should make each ‹old¦new›. Only the file that they type in is open, and the model is the real one. With `--beside`,
the workspace also holds a copy of that folder, to show the waits in a large project.
"""

import argparse
import asyncio
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import unified_diff
from pathlib import Path
from statistics import median

from smol_lsp.inference.text.languages import language_of_file
from smol_lsp.server.keystroke.next_edits import PAUSE_SECONDS
from smol_lsp.server.measure.client import Client, offset_of, ready_client
from smol_lsp.server.measure.typist import REST_SECONDS, next_key
from smol_lsp.server.settings.schema import Settings

_TYPED = re.compile(r"(?s)«(.*?)¦(.*?)»")
_FOLLOWING = re.compile(r"(?s)‹(.*?)¦(.*?)›")
_MOST_TABS = 60


@dataclass(frozen=True)
class Change:
    name: str
    files: dict[str, str]

    def texts(self, typed: int, following: int) -> dict[str, str]:
        """1 is for the old side of a mark, and 2 for the new."""
        marked = {name: _FOLLOWING.sub(rf"\{following}", text) for name, text in self.files.items()}
        return {name: _TYPED.sub(rf"\{typed}", text) for name, text in marked.items()}

    @property
    def typing(self) -> tuple[str, int, str, str]:
        """The file, the offset, what goes and what comes."""
        marked = ((name, _TYPED.search(_FOLLOWING.sub(r"\1", text))) for name, text in self.files.items())
        return next((name, found.start(), found[1], found[2]) for name, found in marked if found)

    def outcome(self, texts: dict[str, str]) -> str:
        """Damage is a line that is neither the user's nor the goal's, or the loss of one that is both."""
        start, goal = self.texts(2, 1), self.texts(2, 2)
        for name, text in texts.items():
            now, was, wanted = (Counter(each.split("\n")) for each in (text, start[name], goal[name]))
            if now - (was | wanted) or (was & wanted) - now:
                return "damaged"
        return "finished" if texts == goal else "unfinished"


@dataclass
class Tabbed:
    texts: dict[str, str]
    # From the pause to the first offer, and from a Tab to each later one.
    waits: list[float] = field(default_factory=list)


def changes_in(path: Path) -> Iterator[Change]:
    for block in re.split(r"(?m)^=== ", path.read_text(encoding="utf-8"))[1:]:
        name, *files = re.split(r"(?m)^--- (.*)\n", block)
        yield Change(f"{path.stem}: {name.strip()}", dict(zip(files[::2], files[1::2], strict=True)))


async def tab_through(change: Change, client: Client, folder: Path) -> Tabbed:
    result, (name, cursor, old, new) = Tabbed(change.texts(1, 1)), change.typing
    names = {(folder / each).as_uri(): each for each in result.texts}
    for each, text in result.texts.items():
        (folder / each).parent.mkdir(parents=True, exist_ok=True)
        (folder / each).write_text(text, encoding="utf-8")
    client.files_changed([folder / each for each in result.texts])
    uri = (folder / name).as_uri()
    client.open(uri, language_of_file(name), result.texts[name])
    await client.rest()
    client.replace(uri, cursor, cursor + len(old), "")
    while new:
        key = next_key(new, 0)
        client.replace(uri, cursor, cursor, key)
        cursor, new = cursor + len(key), new[len(key) :]
        await asyncio.gather(client.ask(uri, cursor), asyncio.sleep(REST_SECONDS * bool(new) or PAUSE_SECONDS))
    await asyncio.sleep(PAUSE_SECONDS * (not change.typing[3]))
    for _ in range(_MOST_TABS):
        started = time.perf_counter()
        if not (edits := (await client.ask(uri, cursor, "copilotInlineEdit"))["edits"]):
            break
        result.waits.append(time.perf_counter() - started)
        uri, is_jump = edits[0]["textDocument"]["uri"], edits[0]["isJump"]
        was_open = uri in client.texts
        if not was_open:
            client.open(uri, language_of_file(uri), result.texts[names[uri]])
        cursor, end = (offset_of(client.texts[uri], edits[0]["range"][edge]) for edge in ("start", "end"))
        if not is_jump:
            client.replace(uri, cursor, end, edits[0]["text"])
            cursor += len(edits[0]["text"])
        elif was_open:
            break
    result.texts |= {names[each]: text for each, text in client.texts.items() if each in names}
    client.close_all()
    for each in result.texts:
        (folder / each).unlink()
    return result


async def run(changes: list[Change], beside: Path | None) -> None:
    outcomes, first_waits, later_waits = Counter[str](), list[float](), list[float]()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        if beside:
            shutil.copytree(beside, root / "beside")
        async with ready_client(Settings(), (), root) as client:
            for change in changes:
                result = await tab_through(change, client, root)
                outcomes[outcome := change.outcome(result.texts)] += 1
                first_waits += result.waits[:1]
                later_waits += result.waits[1:]
                print(f"{outcome:11}{change.name}", flush=True)
                for name, goal in change.texts(2, 2).items():
                    lines = (each.splitlines(keepends=True) for each in (goal, result.texts[name]))
                    print(*unified_diff(*lines, "goal", name, n=0), sep="", end="")
    print(*(f"{count} {outcome}" for outcome, count in outcomes.most_common()), sep=", ")
    for moment, waits in (("After the pause", first_waits), ("After a Tab", later_waits)):
        print(
            f"{moment}: {1000 * median(waits or [0]):.0f} ms at the median, and at most {1000 * max(waits or [0]):.0f}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(Path(__file__).with_name("everyday").iterdir()))
    parser.add_argument("--only", default="")
    parser.add_argument("--beside", type=Path)
    arguments = parser.parse_args()
    changes = [each for path in arguments.files for each in changes_in(path) if arguments.only in each.name]
    asyncio.run(run(changes, arguments.beside))


if __name__ == "__main__":
    main()
