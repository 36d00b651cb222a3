"""Where an answer may be cut, so that what is left is well formed."""

import re

from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.editor_closers import only_closers
from smol_lsp.inference.text.indentation import indent_width
from smol_lsp.inference.text.lexer import CODE, COMMENT, KEYWORD
from smol_lsp.inference.text.pairs import Role, can_be_closed
from smol_lsp.inference.text.syntax import Syntax

# Each belongs to the word after it.
_SIGILS = "#'@$\\&|<"
# A callback's parameters and its arrow, which are nothing without a body.
_CALLBACK_HEAD = re.compile(
    r"""(?:\basync\s*)? (?<![\w)\]]) \([^()]*\) \s* (?::[^=()]+)? [=-]>    # (a, b) =>
    | (?: (?<=[({]) | (?<=[,=]\ ) ) \w+\ => | =>                           # a =>
    | (?<![\w)\]>]) \(\) \s* =? $                                          # (), before its arrow is known
    | (?: \bmove\s* | (?<=[,=]\ ) | (?<=\() ) \|[^|]*\|                    # |a, b|
    | \blambda\b [^:]* :""",
    re.VERBOSE,
)
_GOES_ON = re.compile(r"(?:\s[-+*/%=<&|?]+|[.:\\]|=>|\b(?:and|or|else|then|do))$")
_DECORATOR = re.compile(r"@[\w.]+(?:\(.*\))?$|#\[")
_NEEDS_A_SEQUEL = re.compile(r"try\b|do\s*\{")
_SEQUEL = re.compile(r"\}?\s*(?:except|catch|finally|while)\b")


def may_cut(cursor: Cursor, text: str, cut: int, syntax: Syntax) -> bool:
    """After a statement in a block, or else after a token in the first line."""
    first_line_end = text.find("\n", len(text) - len(text.lstrip()))
    if 0 <= first_line_end < cut:
        return text[cut : cut + 1] == "\n" and _ends_statement(cursor, text, cut, syntax)
    if cut == first_line_end:
        return may_end_line(cursor, text, cut, syntax)
    return _ends_token(text, cut, syntax) and _may_end_within_line(cursor, text, cut, syntax)


def may_end_line(cursor: Cursor, text: str, end: int, syntax: Syntax) -> bool:
    """One line may open something for the next ones to fill."""
    opened = syntax.opened(end, Role.BRACKET, Role.QUOTE)
    ahead = syntax.closers_ahead(end)
    if only_closers(cursor.rest) and not ahead:
        return True
    if _swallows_rest(text, end, syntax) or _ends_in_callback_head(cursor, text, len(text[:end].rstrip())):
        return False
    # Its own closers must come before those ahead, and only our clients can put the cursor in front of them.
    can_close = cursor.query.options.closes_pairs or text[:end].rstrip().endswith("{")
    are_closable = all(can_be_closed(pair) for pair in opened)
    return not opened or (only_closers(cursor.rest) and can_close and are_closable)


def may_end_block(cursor: Cursor, text: str, end: int, syntax: Syntax) -> bool:
    code = _code_of_last_line(text, len(text[:end].rstrip()), syntax)
    goes_on = _GOES_ON.search(code) or _DECORATOR.match(code)
    return syntax.is_closed(end) and not goes_on and not _awaits_sequel((cursor.typed + text[:end]).split("\n"))


def is_word(char: str) -> bool:
    return char.isalnum() or char == "_"


def _ends_token(text: str, cut: int, syntax: Syntax) -> bool:
    last, following = text[cut - 1], text[cut : cut + 1]
    if cut in syntax.within_token or last.isspace():
        return False
    if is_word(last):
        # Scripts without spaces can be cut after any character.
        return last >= "\u2e80" or (following != "" and not is_word(following))
    if last in "\"'`":
        ends_string = len(syntax.open_at(cut)) < len(syntax.open_at(cut - 1))
        may_be_triple = following == last or (not following and text[:cut].endswith(last * 2))
        return (ends_string or following.isspace()) and not may_be_triple
    # Not inside an operator such as "==".
    return last in "()]};" or following.isspace() or (is_word(following) and last not in _SIGILS)


def _may_end_within_line(cursor: Cursor, text: str, cut: int, syntax: Syntax) -> bool:
    if _ends_in_callback_head(cursor, text, cut) or (cursor.rest and _swallows_rest(text, cut, syntax)):
        return False
    opened = syntax.opened(cut, Role.BRACKET, Role.QUOTE, Role.LOOSE)
    if not opened:
        return text[cut - 1] != "(" and not _is_inside_tag(text[:cut], cursor.rest)
    starts_call = (
        len(opened) == 1 and opened[0].role is Role.BRACKET and re.search(r"[\w>!]\($", cursor.typed + text[:cut])
    )
    return bool(starts_call) and cursor.query.options.closes_pairs and only_closers(cursor.rest)


def _is_inside_tag(text: str, rest: str) -> bool:
    """Whether it ends in the middle of an end tag, which may be the one that stands after the cursor."""
    return bool(rest) and re.search(r"</[\w:.-]*$", text) is not None


def _swallows_rest(text: str, end: int, syntax: Syntax) -> bool:
    """Whether it ends in a line comment of its own, which would take in the rest of the line."""
    kinds = syntax.kinds[:end]
    is_own = kinds.endswith(COMMENT) and (kinds.strip(COMMENT) or text.startswith(("#", "//", "--", ";")))
    return bool(is_own) and not text[:end].endswith(("*/", "-->"))


def _ends_in_callback_head(cursor: Cursor, text: str, cut: int) -> bool:
    if cursor.language.is_prose or cursor.language.is_lisp:
        return False
    heads = _CALLBACK_HEAD.finditer(cursor.typed + text)
    return any(head.start() < len(cursor.typed) + cut <= head.end() for head in heads)


def _ends_statement(cursor: Cursor, text: str, end: int, syntax: Syntax) -> bool:
    """Where the block is cut, the line itself must show that its statement is over."""
    code = _code_of_last_line(text, end, syntax)
    is_over = code.endswith((";", "}")) if cursor.language.needs_semicolons else code[-1:] not in ("", ",")
    return is_over and may_end_block(cursor, text, end, syntax)


def _code_of_last_line(text: str, end: int, syntax: Syntax) -> str:
    """Without comments, and with letters in place of its strings."""
    start = text.rfind("\n", 0, end) + 1
    pairs = zip(text[start:end], syntax.kinds[start:end], strict=True)
    return "".join(char if kind in (CODE, KEYWORD) else "x" for char, kind in pairs if kind != COMMENT).strip()


def _awaits_sequel(lines: list[str]) -> bool:
    """A `try` is no statement until its handler comes."""
    waiting: set[int] = set()
    for line in lines:
        if _NEEDS_A_SEQUEL.match(line.lstrip()):
            waiting.add(indent_width(line))
        elif _SEQUEL.match(line.lstrip()):
            waiting.discard(indent_width(line))
    return bool(waiting)
