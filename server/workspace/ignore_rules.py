"""Lists of patterns with the meaning that git gives them."""

import io
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import PurePath

from dulwich.ignore import Pattern, read_ignore_patterns
from dulwich.wildmatch import MalformedPattern

# As git sets `core.ignoreCase` on these systems' usual disks.
IGNORES_CASE = sys.platform in ("win32", "darwin")
# As a path's last part, it matches no pattern, so only the folders above it are judged.
ANY_FILE = "\x01"


class Rules:
    def __init__(self, lines: Iterable[str], ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case or IGNORES_CASE
        self._patterns: list[Pattern] = []
        for line in read_ignore_patterns(io.BytesIO(self._comparable("\n".join(lines)))):
            # To git, such a pattern matches nothing.
            with suppress(MalformedPattern):
                self._patterns.append(Pattern(line, self._ignore_case))

    def decide(self, name: str, is_folder: bool) -> bool | None:
        """Whether the last pattern that matches this very path ignores it. None where none does."""
        comparable = self._comparable(name)
        matching = (pattern for pattern in reversed(self._patterns) if pattern.matches(comparable, is_folder))
        return next((pattern.is_exclude for pattern in matching), None)

    def _comparable(self, text: str) -> bytes:
        text = unicodedata.normalize("NFC", text)
        # Patterns match bytes, which know only ASCII's cases.
        return (text.lower() if self._ignore_case else text).encode(errors="surrogateescape")


def is_ignored(path: PurePath, lists: Sequence[tuple[PurePath, Rules]]) -> bool:
    """Each list comes with the folder that it is relative to, and a later one wins.

    As in git, nothing brings back a file in a folder that is ignored.
    """
    steps = [*reversed(path.parents), *([] if path.name == ANY_FILE else [path])]
    for step in steps if lists else ():
        applying = ((folder, rules) for folder, rules in reversed(lists) if folder in step.parents)
        decisions = (rules.decide(step.relative_to(folder).as_posix(), step != path) for folder, rules in applying)
        if next((decision for decision in decisions if decision is not None), False):
            return True
    return False
