"""What an editor that closes pairs holds after the cursor, at each point of a passage."""

import re
from dataclasses import dataclass
from itertools import groupby

from smol_lsp.inference.text.indentation import indentation

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
# A string on one line, but not an apostrophe or a Rust lifetime; or else a bracket.
_STRING_OR_BRACKET = re.compile(
    r"""(?P<quote> "{3} | " | ` | (?<![\w&<])' ) (?: \\. | [^\\\n] )*? (?P=quote) | [()\[\]{}]""", re.VERBOSE
)


@dataclass(frozen=True)
class _Pair:
    # Just past the opener, and where the typist writes over the closer.
    opened: int
    closed: int
    closer: str


class AutoClosing:
    def __init__(self, text: str, indent: str) -> None:
        """`indent` is that of the first line, which `text` starts after."""
        self._text = text
        self._indent = indent
        self._pairs = sorted(_pairs(text), key=lambda pair: -pair.opened)

    def after(self, place: int) -> str:
        """Enter straight after an opener moves the closers to a line of their own. Otherwise they follow the cursor."""
        ahead = (pair for pair in self._pairs if pair.opened <= place <= pair.closed)
        closers = ""
        for line_start, alike in groupby(ahead, key=lambda pair: self._text.rfind("\n", 0, pair.opened) + 1):
            pairs = list(alike)
            innermost = pairs[0]
            is_spread = self._text.startswith("\n", innermost.opened) and place > innermost.opened
            is_reached = not self._text[self._text.rfind("\n", 0, place) + 1 : innermost.closed].strip()
            if is_spread and not is_reached:
                closers += "\n" + (indentation(self._text[line_start:]) if line_start else self._indent)
            closers += "".join(pair.closer for pair in pairs)
        return closers


def _pairs(text: str) -> list[_Pair]:
    """An opener whose closer is not in the text has none: the typist deletes the one that the editor gave."""
    pairs: list[_Pair] = []
    opened: list[re.Match[str]] = []
    for found in _STRING_OR_BRACKET.finditer(text):
        if quote := found["quote"]:
            pairs.append(_Pair(found.start() + len(quote), found.end() - len(quote), quote))
        elif found[0] in _CLOSERS:
            opened.append(found)
        elif opened and _CLOSERS[opened[-1][0]] == found[0]:
            pairs.append(_Pair(opened.pop().end(), found.start(), found[0]))
    return pairs
