"""Finds a key, a case or a member that its block or its brackets have already. It reads lines, and never parses."""

import re
from functools import lru_cache

from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.indentation import indent_width, indentation
from smol_lsp.inference.text.pairs import Role
from smol_lsp.inference.text.siblings import key_of, siblings

_DATA_LANGUAGES = {"json", "jsonc", "json5", "yaml", "toml", "ini", "properties", "css", "scss", "dockercompose"}
_NO_KEYS = {"_", "else", "try", "except", "finally", "public", "private", "protected"}
_NO_COLUMNS = {"constraint", "foreign", "unique", "check", "key", "index"}
# Under these, a line's first word is its member's name.
_LISTS_MEMBERS = re.compile(r"(?i)\bcreate\b.*\btable\b|^type \w+ struct \{|\benum \w+ \{")
_MEMBER = re.compile(r"""\s*["`]?(\w+)(?=["`]?[\s,(])""")
_PAIR = re.compile(r"""\([^()]*\)|\[[^][]*\]|\{[^{}]*\}|(?<==)(?:"[^"]*"|'[^']*')|(?<=: )(?:"[^"]*"|'[^']*')""")
_ITEM = re.compile(r"""(?:(?<=[({])|(?<=,)) *(["']?(\w+)["']?(?::(?![:=])| ?=(?![=>])))""")
_ATTRIBUTE = re.compile(r"(?<=\s)(([\w:@.-]+)=)")
_OPEN_TAG = re.compile(r"<[A-Za-z][\w.:-]*\s[^<>]*$")


def doubled_key_start(cursor: Cursor, lines: list[str]) -> int | None:
    """The column in the last of `lines`, which start at the cursor's. One that the user has typed is theirs."""
    *written, line = lines
    typed = "" if written else cursor.typed
    if cursor.language.is_prose or any(pair.role is Role.QUOTE for pair in cursor.stack):
        return None
    above = (*(each for each in reversed(written) if each.strip()), *cursor.above)
    lists_members, keys = _block(above, indentation(line), cursor.below)
    key = _key(line, lists_members)
    if key in keys and not _key(typed, lists_members) and (lists_members or _names_a_key(cursor, line)):
        return 0
    return _doubled_in_line(line, len(typed), "" if written else cursor.rest)


@lru_cache(maxsize=16)
def _block(above: tuple[str, ...], indent: str, below: tuple[str, ...]) -> tuple[bool, set[str]]:
    """Whether its lines are members, and their keys."""
    header = next((each for each in above if indent_width(each) < indent_width(indent + ".")), "")
    lists_members = _LISTS_MEMBERS.search(header) is not None
    # A YAML item's first key stands after its dash.
    first = [header.replace("-", " ", 1)] if header.startswith(indent[2:] + "- ") else []
    keys = {_key(each, lists_members) for each in (*first, *siblings(above, indent + ".", below))}
    return lists_members, keys - _NO_KEYS - {""}


def _key(line: str, lists_members: bool) -> str:
    if not lists_members:
        return key_of(line)
    found = _MEMBER.match(line + "\n" * line.endswith(","))
    return found[1] if found and found[1].lower() not in _NO_COLUMNS | {"case", "private", "public", "static"} else ""


def _names_a_key(cursor: Cursor, line: str) -> bool:
    """In code, `a = 1` may well come twice."""
    is_assignment = re.match(r"\s*[\w.$]+ +=(?!>)", line) or cursor.language.id == "shellscript"
    opener = cursor.stack[-1].opener if cursor.stack else ""
    is_in_a_list = opener == "(" or (opener == "{" and cursor.language.id == "lua")
    return cursor.language.id in _DATA_LANGUAGES or not is_assignment or is_in_a_list


def _doubled_in_line(line: str, typed: int, rest: str) -> int | None:
    for pattern in (_ITEM, _ATTRIBUTE) if "<" in line else (_ITEM,):
        for found in pattern.finditer(line):
            if found.end() <= typed or (line + rest).count(found[2]) < 2:
                continue
            before, after = flattened(line[: found.start()]), re.split(r"[)\]}>]", flattened(rest))[0]
            opening = _OPEN_TAG.search(before) if pattern is _ATTRIBUTE else re.search(r"[({][^({\[]*$", before)
            # The rest of the line is in the same brackets only if the answer has opened none.
            is_same = opening is not None and opening.start() < typed
            if opening and found[2] in (each[2] for each in pattern.finditer(opening[0] + after * is_same)):
                return found.start(1)
    return None


def flattened(text: str) -> str:
    """With spaces in place of its closed brackets and quoted values."""
    while (shorter := _PAIR.sub(lambda pair: " " * len(pair[0]), text)) != text:
        text = shorter
    return text


def is_in_a_tag(text: str) -> bool:
    return "<" in text and _OPEN_TAG.search(flattened(text)) is not None
