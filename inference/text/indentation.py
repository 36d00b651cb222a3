"""How lines are indented."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

TAB_WIDTH = 4


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_width(line: str) -> int:
    return len(indentation(line).expandtabs(TAB_WIDTH))


def indent_unit(lines: Sequence[str]) -> str | None:
    indents = [indentation(line) for line in lines]
    tabs = sum(indent.startswith("\t") for indent in indents)
    if tabs > sum(indent.startswith("  ") for indent in indents):
        return "\t"
    steps = Counter(len(b) - len(a) for a, b in pairwise(indents) if 2 <= len(b) - len(a) <= 8)
    return " " * steps.most_common(1)[0][0] if steps else None
