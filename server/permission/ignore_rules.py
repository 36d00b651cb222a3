"""Lists of patterns with the meaning that git gives them."""

import io
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import PurePath

from dulwich.ignore import Pattern, read_ignore_patterns
from dulwich.wildmatch import MalformedPattern

# As git sets `core.ignoreCase` on these systems' usual disks.
IGNORES_CASE = sys.platform in ("win32", "darwin")
# As a path's last part, it matches no pattern, so only the folders above it are judged.
ANY_FILE = "\x01"
_NOT_LITERAL = re.compile(rb"\\.|\[.*\]|[*?!]")


class Rules:
    def __init__(self, lines: Iterable[str], ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case or IGNORES_CASE
        patterns = list(read_ignore_patterns(io.BytesIO(self._comparable("\n".join(lines)))))
        # Compiling a long list takes seconds, so a pattern waits until a name holds its longest plain part.
        self._patterns = [(max(_NOT_LITERAL.split(each), key=len).strip(b"/"), each) for each in reversed(patterns)]
        self._compiled = cache(compiled)
        self.decide = lru_cache(maxsize=1024)(self._decide)

    def _decide(self, name: str, is_folder: bool) -> bool | None:
        """Whether the last pattern that matches this very path ignores it. None where none does."""
        comparable = self._comparable(name)
        likely = (self._compiled(pattern) for plain_part, pattern in self._patterns if plain_part in comparable)
        return next((each.is_exclude for each in likely if each and each.matches(comparable, is_folder)), None)

    def _comparable(self, text: str) -> bytes:
        text = unicodedata.normalize("NFC", text)
        # Patterns match bytes, which know only ASCII's cases.
        return (text.lower() if self._ignore_case else text).encode(errors="surrogateescape")


def compiled(pattern: bytes) -> Pattern | None:
    """None where git would take it to match nothing."""
    with suppress(MalformedPattern):
        return Pattern(pattern)
    return None


def ignored_by(path: PurePath, lists: Sequence[tuple[PurePath, Rules]]) -> PurePath | None:
    """The folder of the list that ignores it. Each is relative to a folder above `path`, and a later one wins.

    As in git, nothing brings back a file in a folder that is ignored.
    """
    parts = path.parts
    for end in range(1, len(parts) + (path.name != ANY_FILE)):
        for folder, rules in reversed(lists):
            name = "/".join(parts[len(folder.parts) : end])
            if name and (decision := rules.decide(name, end < len(parts))) is not None:
                if decision:
                    return folder
                break
    return None
