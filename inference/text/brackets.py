"""Which brackets and quotes an answer opens, and which it closes for the text before it."""

import re
from dataclasses import dataclass

from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.languages import Language

CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
QUOTES = "\"'`"
CLOSERS = ")]}" + QUOTES
_STRING_PREFIX = re.compile(r"(?<!\w)[rbfuRBFUL]{1,2}$")
_LONGEST_TYPED = 400


@dataclass(frozen=True)
class Balance:
    # closed[i]: text[:i] leaves nothing open that it opened itself.
    closed: list[bool]
    # Where the text closes something that was opened before the cursor.
    inherited: list[int]
    # What is open at the end, from the cursor's line or the text, innermost last.
    still_open: str


def balance(cursor: Cursor, text: str) -> Balance:
    typed = cursor.typed[-_LONGEST_TYPED:]
    return scan(typed + text, len(typed), cursor.language, cursor.is_prose)


def scan(text: str, start: int, language: Language, is_prose: bool = False) -> Balance:
    """A small lexer's view of `text`, whose part from `start` on is the answer."""
    stack: list[tuple[str, int]] = []
    closed, inherited = [True], []
    escaped = in_comment = False
    for index, char in enumerate(text):
        quote = stack[-1][0] if stack and stack[-1][0] in QUOTES else None
        closes = False
        if escaped:
            escaped = False
        elif quote:
            escaped, closes = char == "\\", char == quote
        elif char == "\n":
            in_comment = False
        elif char in CLOSER_OF or (char in QUOTES and _opens_string(text, index, language, in_comment or is_prose)):
            stack.append((char, index))
        elif char in ")]}":
            closes = True
        elif char in "#/-":
            in_comment = in_comment or _opens_comment(text, index, language)
        if closes and (stack.pop()[1] if stack else -1) < start <= index:
            inherited.append(index - start)
        if index >= start:
            closed.append(not stack or stack[-1][1] < start)
    return Balance(closed, inherited, "".join(char for char, _ in stack))


def _opens_string(text: str, index: int, language: Language, in_words: bool) -> bool:
    if text[index] != "'":
        return True
    if in_words:
        return False
    if language.id == "rust":
        return text[index + 1 : index + 2] == "\\" or text[index + 2 : index + 3] == "'"
    previous = text[max(0, index - 3) : index]
    return not previous[-1:].isalnum() or _STRING_PREFIX.search(previous) is not None


def _opens_comment(text: str, index: int, language: Language) -> bool:
    if text[index] == "#":
        return language.line_comment in ("#", "") and (index == 0 or text[index - 1].isspace())
    if text[index] == "-":
        return language.line_comment == "--" and text.startswith("--", index)
    return language.line_comment in ("//", "") and text.startswith(("//", "/*"), index)
