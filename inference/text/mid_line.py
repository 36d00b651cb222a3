"""The model doesn't see the rest of the cursor's line. Where the user has code there, the answer must fit before it."""

import re
from collections.abc import Iterator

from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.doubled_keys import flattened, is_in_a_tag
from smol_lsp.inference.text.editor_closers import only_closers
from smol_lsp.inference.text.lexer import CODE
from smol_lsp.inference.text.pairs import Role
from smol_lsp.inference.text.siblings import COMMENT_LINE
from smol_lsp.inference.text.syntax import Syntax

_OPERATOR = re.compile(r"\s*(?:[-+*/%<>=:?&|]|!=)")
_STATEMENT_END = re.compile(r"\s*[;:{,](?=[ \t]*[\n\0])")
_TAG_END = re.compile(r"\s*(?<![=-])/?>")
_FIRST_WORD = re.compile(r"\W*\w+")
_LISTS_NAMES = re.compile(r"\s*(?:from \S+ import|import|use|export|global)\b")
# A condition's brackets hold no list.
_BEFORE_AN_ITEM = re.compile(r"(?:^|[,\[{]|(?<!\bif)(?<!\bif )(?<!\bwhile)(?<!\bwhile )\(|\b(?:import|global))\s*\w+$")


def early_ends(cursor: Cursor, text: str, syntax: Syntax) -> Iterator[int]:
    """Where the answer ends the tag or the statement that the rest of the line goes on with."""
    rest = cursor.rest
    if only_closers(rest) or COMMENT_LINE.match(rest) or cursor.language.is_prose:
        return
    ends = list(_STATEMENT_END.finditer(text)) if rest[0].isspace() or _OPERATOR.match(rest) else []
    ends = [end for end in ends if syntax.kinds[end.end() - 1] == CODE and rest[-1] == end[0][-1] != rest.lstrip()[0]]
    if is_in_a_tag(cursor.typed + " ") and re.match(r"[^<]*>", flattened(rest)):
        ends += _TAG_END.finditer(text)
    yield from (end.start() for end in ends if not syntax.opened(end.start(), Role.BRACKET, Role.QUOTE))


def is_a_rival(cursor: Cursor, text: str) -> bool:
    """Whether an answer that never met the rest of the line is a second version of it."""
    rest = cursor.rest
    if only_closers(rest) or COMMENT_LINE.match(rest):
        return False
    is_before_a_token = cursor.typed[-1:].isspace() and not (rest[0].isspace() or rest[0] in ",;.:)]}\"'`")
    starts_a_string = cursor.typed[-1:].isspace() and rest[0] in "\"'`" and cursor.typed.count(rest[0]) % 2 == 0
    return is_before_a_token or starts_a_string or bool(_OPERATOR.match(rest) and _OPERATOR.match(text))


def leaves_room(cursor: Cursor, text: str) -> bool:
    """In a changed line, the model has seen the rest. So its first part may show, unless that joins two words."""
    is_joined_already = bool(re.fullmatch(r"\w\w", cursor.typed[-1:] + cursor.rest[0]))
    return cursor.query.changed_line is not None and (
        is_joined_already or not re.fullmatch(r"\w\w", text[-1] + cursor.rest[0])
    )


def writes_back(cursor: Cursor, text: str) -> bool:
    """Whether it would begin by putting back what the user has just deleted. A longer name is another."""
    changed = cursor.query.changed_line
    if changed is None or cursor.query.invoked or not changed.old.startswith(cursor.typed):
        return False
    deleted, written = (_FIRST_WORD.match(each) for each in (changed.old[len(cursor.typed) :], text))
    return deleted is not None and written is not None and deleted[0] == written[0]


def as_an_item(cursor: Cursor, text: str, syntax: Syntax) -> str:
    """In `import f‸to_path`, the user is putting a name in front of another. Gives the end of it, and the comma."""
    begun, end, following = re.search(r"\w+$", cursor.typed), re.match(r"\w+", text), re.match(r"\w+", cursor.rest)
    is_in_a_list = _LISTS_NAMES.match(cursor.typed) or any(each.opener in "([" for each in syntax.open_at(0)[-1:])
    if not (begun and end and following and is_in_a_list and _BEFORE_AN_ITEM.search(cursor.typed)):
        return ""
    others = f"{cursor.query.before[: -len(begun[0])]} {cursor.query.after[len(following[0]) :]}"

    def is_used(name: str) -> bool:
        return re.search(rf"\b{name}\b", others) is not None or cursor.query.evidence.has_name(name)

    is_new_item = is_used(begun[0] + end[0]) and is_used(following[0]) and not is_used(begun[0] + following[0])
    return f"{end[0]}, " * is_new_item
