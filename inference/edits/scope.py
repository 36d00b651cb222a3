"""Where a name is declared and how far that reaches, judged by the look of the lines in any language."""

import re
from collections.abc import Sequence
from functools import lru_cache

from smol_lsp.inference.edits.words import whole_words
from smol_lsp.inference.text.indentation import indentation

_FUNCTION = r"\b(?:def|fn|func|function|fun)\b"
_KEYWORD = r"\b(?:def|fn|func|function|fun|class|struct|enum|trait|type|interface|let|mut|const|var|val|for|as)\s+"


# Each proposal asks again about the same few lines.
@lru_cache(maxsize=1024)
def declares(line: str, name: str) -> bool:
    word = whole_words(name)
    after_keyword = rf"{_KEYWORD}(?:\([^)]*\) )?(?:[({{\[]? ?\w+, )*[({{\[]? ?{word}"
    assigned = rf"^\s*(?:self\.|this\.)?(?:\w+, )*{word}(?:, \w+)*\s*(?::[^=]+)?:?=(?![=>])"
    field = rf"^\s*(?:(?:pub|private|public|readonly) )*{word}(?:\??: \w|\s+[\w*\[][\w.\]]*$)"
    return is_parameter(line, name) or any(re.search(pattern, line) for pattern in (after_keyword, assigned, field))


@lru_cache(maxsize=1024)
def is_parameter(line: str, name: str) -> bool:
    listed = rf"[(,|{{]\s*(?:\*+|mut |\.\.\.)?{whole_words(name)}"
    typed_first = rf"^\s*(?:[\w<>\[\]*&:]+ +)+\**\w+\(.*[\w>\]] [*&]*{whole_words(name)}[,)].*\{{$"
    return any(re.search(pattern, line) for pattern in (f"{_FUNCTION}.*{listed}", f"{listed}.*=>", typed_first))


def reaches(lines: Sequence[str], declared_at: int, index: int, name: str) -> bool:
    """Whether the line at `index` is in the scope of the declaration. `name` is what that declares."""
    declaration = lines[declared_at]
    depth = len(indentation(declaration)) + is_parameter(declaration, name)
    within = (line for line in lines[declared_at + 1 : index + 1] if line.strip()[:1] not in ("", ")"))
    return index > declared_at and all(len(indentation(line)) >= depth for line in within)
