"""The other lines of a line's block, by their indentation, and the key that each one starts with."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from smol_lsp.inference.text.indentation import indent_width

COMMENT_LINE = re.compile(r"\s*(?:#(?![\w\[])|//|/\*|\*[ /]|--|<!--)")
_KEY = re.compile(r"""\s*(?:case\s+((?:[^:]|::)+)|["']?((?:[\w.$-]|::)+)["']?\??)\s*(?::(?![:=])|=(?![=~]))""")
# A table, a list's item, a document and a switch each have keys of their own.
_NEW_SECTION = re.compile(r"\s*(?:\[.*\]\s*$|- |---|(?:switch|select)\b)")


def key_of(line: str) -> str:
    found = _KEY.match(line)
    return "" if found is None else f"case {found[1].strip()}" if found[1] else found[2]


def siblings(above: Iterable[str], line: str, below: Iterable[str]) -> Iterator[str]:
    """Both sides start with the nearest line."""
    width = indent_width(line)

    def is_in_block(other: str) -> bool:
        return indent_width(other) > width or (indent_width(other) == width and not _NEW_SECTION.match(other))

    for side in (above, below):
        yield from (other for other in takewhile(is_in_block, _code(side)) if indent_width(other) == width)


def repeats_line_below(line: str, below: Sequence[str], comment: str) -> bool:
    """A comment may stand between the two, or end the other."""
    other, line = next(_code(below), ""), line.rstrip()
    ends_in_a_comment = bool(comment) and other.startswith(line) and other[len(line) :].lstrip().startswith(comment)
    return bool(line.strip()) and (
        line in (other.rstrip(), *(each.rstrip() for each in below[:1])) or ends_in_a_comment
    )


def is_only_statement(above: Sequence[str], lines: Sequence[str], below: Sequence[str]) -> bool:
    width = min(map(indent_width, _code(lines)), default=0)
    return all(indent_width(next(_code(side), "")) < width for side in (reversed(above), below))


def _code(lines: Iterable[str]) -> Iterator[str]:
    return (line for line in lines if line.strip() and not COMMENT_LINE.match(line))
