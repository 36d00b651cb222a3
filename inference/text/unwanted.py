"""Text that a model writes well and that nobody wants."""

import re

from smol_lsp.inference.query import END_OF_TEXT
from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.languages import COMMIT_MESSAGE
from smol_lsp.inference.text.layout import name_comment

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
_NOT_A_MESSAGE = re.compile(r"#|diff --git|index [0-9a-f]{6}|@@ |--- |\+\+\+ |\+|-\S|-  |(?:new|deleted) file mode")
_NOT_A_SUBJECT = re.compile(r"[-\s]|[\w-]+-by:|(?:diff|index)\b(?! \w)")


def unwanted_from(cursor: Cursor, text: str) -> int | None:
    """Where the first of it starts. A line that is unwanted as a whole is so from its start."""
    starts = [_placeholder_start(cursor, text)]
    start = -len(cursor.typed)
    *whole_lines, last_line = (cursor.typed + text).replace(END_OF_TEXT, "\n").split("\n")
    for line in whole_lines:
        if start + len(line) > 0 and _is_unwanted(cursor, line):
            starts.append(max(start, 0))
        start += len(line) + 1
    if _is_not_a_commit_message(cursor, last_line):
        starts.append(max(start, 0))
    return min((each for each in starts if each is not None), default=None)


def may_become_unwanted(cursor: Cursor, line: str) -> bool:
    """Whether more of this line could show that all of it is."""
    return starts_name_comment(cursor, line) or _looks_like_import(cursor, line) or line.lstrip().startswith("from ")


def _placeholder_start(cursor: Cursor, text: str) -> int | None:
    """The start of the word that holds it."""
    for found in _PLACEHOLDER.finditer(cursor.typed + text):
        is_in_use = found[1] in cursor.query.before or found[1] in cursor.query.after
        if found.end() > len(cursor.typed) and not is_in_use:
            return max(found.start() - len(cursor.typed), 0)
    return None


def _is_unwanted(cursor: Cursor, line: str) -> bool:
    # The model may or may not have written the closers that follow the cursor.
    is_repeat = _is_second_import(cursor, line) or _is_second_import(cursor, line + cursor.rest)
    return is_repeat or starts_name_comment(cursor, line + "\n") or _is_not_a_commit_message(cursor, line)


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
