"""What the text around a cursor says about the answer that belongs there."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from smol_lsp.inference.query import Query
from smol_lsp.inference.text.languages import Language, language_named

TAB_WIDTH = 4
_NEARBY_CHARACTERS = 3000
_ONLY_CLOSERS = re.compile(r"""[ \t)\]}'"`;,:>]*""")
_BLOCK_OPENER = re.compile(r"(?:[:{]|=>|\b(?:do|then|else|begin|repeat)|\bfunction\b.*\))\s*$")


@dataclass(frozen=True)
class Cursor:
    typed: str  # the line before the cursor
    rest: str  # the line after it, without trailing space
    above: tuple[str, ...]  # the non-blank lines nearby, nearest first
    below: tuple[str, ...]  # likewise
    language: Language
    is_prose: bool
    indent_unit: str | None
    in_empty_body: bool
    wants_block: bool

    @property
    def on_blank_line(self) -> bool:
        return not self.typed.strip() and not self.rest


def read_cursor(query: Query) -> Cursor:
    line_start = query.before.rfind("\n") + 1
    typed = query.before[line_start:][-_NEARBY_CHARACTERS:]
    line_end = len(rest := query.after.partition("\n")[0])
    rest = rest[:_NEARBY_CHARACTERS].rstrip()
    above, below, indent_unit = _neighbours(
        query.before[max(line_start - _NEARBY_CHARACTERS, 0) : line_start],
        query.after[line_end : line_end + _NEARBY_CHARACTERS],
    )
    language = language_named(query.language)
    is_prose = language.is_prose and f"\n{query.before}".count("\n```") % 2 == 0
    in_empty_body = (
        not (typed.strip() or is_prose)
        and bool(above and _BLOCK_OPENER.search(above[0][-200:]))
        and (not below or indent_width(below[0]) <= indent_width(above[0]))
    )
    mode = query.options.multiline
    expected = in_empty_body or (query.after_accept and not is_prose)
    return Cursor(
        typed=typed,
        rest=rest,
        above=above,
        below=below,
        language=language,
        is_prose=is_prose,
        indent_unit=indent_unit,
        in_empty_body=in_empty_body,
        wants_block=not rest and (mode == "always" or (mode == "auto" and expected)),
    )


def only_closers(rest: str) -> bool:
    """Whether this is what an editor inserts by itself, as opposed to code that the user wrote."""
    return _ONLY_CLOSERS.fullmatch(rest) is not None


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_width(line: str) -> int:
    return len(indentation(line).expandtabs(TAB_WIDTH))


@lru_cache(maxsize=4)
def _neighbours(text_above: str, text_below: str) -> tuple[tuple[str, ...], tuple[str, ...], str | None]:
    """Cached, as they are the same for every key in a line."""
    above, below = ([line for line in text.split("\n") if line.strip()] for text in (text_above, text_below))
    return tuple(reversed(above)), tuple(below), _indent_unit(above + below)


def _indent_unit(lines: list[str]) -> str | None:
    indents = [indentation(line) for line in lines]
    tabs = sum(indent.startswith("\t") for indent in indents)
    if tabs > sum(indent.startswith("  ") for indent in indents):
        return "\t"
    steps = Counter(len(b) - len(a) for a, b in pairwise(indents) if 2 <= len(b) - len(a) <= 8)
    return " " * steps.most_common(1)[0][0] if steps else None
