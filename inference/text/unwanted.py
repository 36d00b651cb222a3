"""Text that a model writes well and that nobody wants."""

import re
from collections.abc import Iterator

from smol_lsp.inference.query import END_OF_TEXT
from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.doubled_keys import doubled_key_start
from smol_lsp.inference.text.languages import COMMIT_MESSAGE, language_named
from smol_lsp.inference.text.layout import name_comment
from smol_lsp.inference.text.pairs import Role
from smol_lsp.inference.text.risky import may_be_about_a_check, risky_starts

# What public training sets put in place of personal data.
_PLACEHOLDER = re.compile(
    r"<?\w{0,20}(<(?:NAME|EMAIL|KEY|PASSWORD|USERNAME|IP_ADDRESS|PHONE|SSH_KEY|API_KEY))(?![A-Za-z])"
)
_IMPORT = re.compile(
    r"""\s*(?:import|from\s+\S+\s+import|\#\s*include|use|using|require(?:_relative)?|@import|extern\ crate
    |(?:local|const|let|var)\s.*=\s*require)\b|\s*\(require\b""",
    re.VERBOSE,
)
_GO_IMPORT = re.compile(r'\s*(?:\w+ )?"[\w./-]+"$')
_FENCE = re.compile(r"\s*``(?:`|$)|[\s)\]};>]+```")
_MAY_BE_A_KEY = re.compile(r"""\s*(?:case\b[^:]*|["']?[\w.$:-]*["']?\??\s*)""")
_NOT_A_MESSAGE = re.compile(r"#|diff --git|index [0-9a-f]{6}|@@ |--- |\+\+\+ |\+|-\S|-  |(?:new|deleted) file mode")
_NOT_A_SUBJECT = re.compile(r"[-\s]|[\w-]+-by:|(?:diff|index)\b(?! \w)")


def unwanted_from(cursor: Cursor, text: str) -> int | None:
    """Where the first of it starts. A line that is unwanted as a whole is so from its start."""
    whole, start = (cursor.typed + text).replace(END_OF_TEXT, "\n"), 0
    starts, lines = [*risky_starts(cursor, whole), *_placeholder_starts(cursor, whole)], whole.split("\n")
    for number, line in enumerate(lines, 1):
        if start + len(line) > len(cursor.typed):
            is_whole = number < len(lines)
            if _starts_unwanted(cursor, line) or (is_whole and _is_unwanted(cursor, line)):
                starts.append(start)
            elif (column := doubled_key_start(cursor, lines[:number])) is not None:
                starts.append(start + column)
        start += len(line) + 1
    return max(min(starts) - len(cursor.typed), 0) if starts else None


def may_become_unwanted(cursor: Cursor, line: str) -> bool:
    """Whether more of this line could show that all of it is."""
    is_import = _looks_like_import(cursor, line) or line.lstrip().startswith("from ")
    is_risky = may_be_about_a_check(line)
    return is_import or is_risky or starts_name_comment(cursor, line) or _MAY_BE_A_KEY.fullmatch(line) is not None


def _placeholder_starts(cursor: Cursor, text: str) -> Iterator[int]:
    """The start of the word that holds it."""
    for found in _PLACEHOLDER.finditer(text):
        is_in_use = found[1] in cursor.query.before or found[1] in cursor.query.after
        if found.end() > len(cursor.typed) and not is_in_use:
            yield found.start()


def _starts_unwanted(cursor: Cursor, line: str) -> bool:
    # A JSON file holds one value.
    is_past_the_end = cursor.language.id == "json" and cursor.above[:1] in (("}",), ("]",)) and not cursor.below
    return is_past_the_end or _is_a_fence(cursor, line) or _is_not_a_commit_message(cursor, line)


def _is_a_fence(cursor: Cursor, line: str) -> bool:
    """The model has often seen code inside Markdown, and ends a file as such a block ends."""
    query = cursor.query
    if not _FENCE.match(line) or language_named(query.language).is_prose or "```" in cursor.typed:
        return False
    is_in_a_string = any(pair.role is Role.QUOTE for pair in cursor.stack)
    return not (is_in_a_string or "```" in query.before or "```" in query.after)


def _is_unwanted(cursor: Cursor, line: str) -> bool:
    # The model may or may not have written the closers that follow the cursor.
    is_repeat = _is_second_import(cursor, line) or _is_second_import(cursor, line + cursor.rest)
    return is_repeat or starts_name_comment(cursor, line + "\n")


def starts_name_comment(cursor: Cursor, line: str) -> bool:
    comment = name_comment(cursor.query.language, cursor.query.path, len(cursor.query.before))
    return bool(line.strip()) and comment.startswith(line.lstrip())


def _looks_like_import(cursor: Cursor, line: str) -> bool:
    return bool(_IMPORT.match(line) or (cursor.language.id == "go" and _GO_IMPORT.match(line)))


def _is_second_import(cursor: Cursor, line: str) -> bool:
    """One inside a function is no repeat of one inside another."""
    if not _looks_like_import(cursor, line) or line.rstrip().endswith(("(", "{", ",", "\\")):
        return False
    query = cursor.query
    others = [*query.before.split("\n")[:-1], *query.after.split("\n")[1:]]
    if cursor.language.id == "go":
        return line.strip() in map(str.strip, others)
    return _comparable(line) in (_comparable(other) for other in others if not other[:1].isspace())


def _comparable(line: str) -> str:
    return line.strip().rstrip(";").replace("'", '"')


def _is_not_a_commit_message(cursor: Cursor, line: str) -> bool:
    if cursor.language is not COMMIT_MESSAGE:
        return False
    return bool(_NOT_A_MESSAGE.match(line) or (not cursor.above and _NOT_A_SUBJECT.match(line)))
