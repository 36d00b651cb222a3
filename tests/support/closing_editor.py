"""An editor that closes pairs as the common ones do. It knows nothing of the product's lexer."""

import re
from dataclasses import dataclass

from smol_lsp.inference.query import END_OF_TEXT, Piece

_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_GENERICS = ("typescript", "typescriptreact", "java", "rust", "cpp")
_MARKUP = ("html", "typescriptreact")
_VOID = ("br", "hr", "img", "input", "link", "meta")


@dataclass(frozen=True)
class Pair:
    opened: int  # just past the opener
    closer: str
    closed: int | None  # where the typist writes over the closer, if that is on this line


def pairs_of(line, language):
    """An opener in a string that never gets its closer has none: the typist deletes the one that the editor gave."""
    pairs, stack, index = [], [], 0
    while index < len(line):
        depth = next((d for d in reversed(range(len(stack))) if _closes(line, index, stack[d][1])), None)
        is_quoted = depth is not None and any(closer[0] in "\"'`" for _, closer in stack[depth + 1 :])
        if line[index] == "\\":
            index += 2
        elif depth is not None and not is_quoted:
            opened, closer = stack[depth]
            del stack[depth:]
            pairs.append(Pair(opened, closer, index))
            index += len(closer)
            if closer == ">" and (tag := _start_tag(line[opened:index], language)):
                stack.append((index, f"</{tag}>"))
        elif opening := _opening(line, index, language):
            index += len(opening[0])
            stack.append((index, opening[1]))
        else:
            index += 1
    return pairs + [Pair(opened, closer, None) for opened, closer in stack if closer in _BRACKETS.values()]


def closers_at(pairs, column, opened_by=None):
    """What stands after the cursor once the line is typed up to `column`."""
    opened_by = column if opened_by is None else opened_by
    ahead = [pair for pair in pairs if pair.opened <= opened_by and (pair.closed is None or pair.closed >= column)]
    return "".join(pair.closer for pair in sorted(ahead, key=lambda pair: -pair.opened))


def columns_inside_pairs(line, pairs):
    """Not within a closer of several characters, which is written over at once."""
    within = {pair.closed + step for pair in pairs if pair.closed for step in range(1, len(pair.closer))}
    return [column for column in range(len(line)) if closers_at(pairs, column) and column not in within]


def as_pieces(text):
    return [Piece(piece, 1.0) for piece in (*re.findall(r"\s*\w+|\s*\S", text), "\n", END_OF_TEXT)]


def outcome(line, pairs, column, result):
    """It is whole or short where typing would have left the line so. The suggestion's own openers may stay open."""
    for end in range(len(line), column - 1, -1):
        tails = closers_at(pairs, end), closers_at(pairs, end, opened_by=column)
        if any(result == line[:end] + tail for tail in tails):
            return "whole" if end == len(line) else "short"
    return "damaged"


def _closes(line, index, closer):
    is_arrow = closer == ">" and line[index - 1] in "=-"
    is_apostrophe = closer == "'" and line[index - 1].isalnum() and line[index + 1 : index + 2].isalnum()
    return line.startswith(closer, index) and not is_arrow and not is_apostrophe


def _opening(line, index, language):
    char, previous, ahead = line[index], line[index - 1 : index], line[index + 1 :]
    for long in ('"""', "**") if language == "markdown" else ('"""',) if language == "python" else ():
        if line.startswith(long, index):
            return long, long
    if char in _BRACKETS:
        return char, _BRACKETS[char]
    if char == "<" and re.match(r"[A-Za-z][^<]*>|.*>>", ahead):
        is_pair = language in _MARKUP or (language in _GENERICS and previous.isalnum())
        return (char, ">") if is_pair else None
    if char == "'":
        is_prefixed = language == "python" and re.search(r"\b[rbf]{1,2}$", line[:index])
        is_lifetime = language == "rust" and not re.match(r"(\\.+?|.)'", ahead)
        if language == "emacs-lisp" or is_lifetime or (previous.isalnum() and not is_prefixed):
            return None
    return (char, char) if char in "\"'`" and char in ahead else None


def _start_tag(inside, language):
    name = re.match(r"[A-Za-z][\w.-]*", inside)
    return name[0] if name and language in _MARKUP and not inside.endswith("/>") and name[0] not in _VOID else None
