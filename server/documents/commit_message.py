"""Git lists the changes below a commit message. A model can use them only from above it."""

import re
from collections.abc import Callable
from dataclasses import replace

from smol_lsp.inference.query import Query
from smol_lsp.server.permission.secrets import holds_private_key, without_secret_values

# These are the characters that `core.commentChar` usually is.
_COMMENT = r"[#;@!$%^&|:]"
_NOTES = re.compile(rf"\n(?:#|{_COMMENT}(?:\s|$))")
_LISTED_FILE = re.compile(rf"(?m)^{_COMMENT}\t(?:(new file|modified|deleted|renamed): +)?(.*)\n?")
_FILE_HEADER = re.compile(r"(?m)^(?=diff --)")
# The same name twice, after whatever prefixes `diff.noprefix` and its like leave. Or else two lines name the files.
_SAME_NAME = re.compile(r"diff --git (?:\S{1,40}?/)??([^\"\n]{1,400}) (?:\S{1,40}?/)??\1\n")
_TWO_NAMES = re.compile(r'(?m)^(?:rename|copy) from ([^"\n]+)\n(?:rename|copy) to ([^"\n]+)$')
_LONGEST_MESSAGE = 16_384
_NOISE = re.compile(r"(?m)^(?:index |--- |\+\+\+ ).*\n")
# A model of code has seen many more shell sessions than commit files.
_AS_A_SESSION = '$ git diff --staged\n{}$ git commit -m "'


def with_changes_first(query: Query, may_show: Callable[[str, bool], bool]) -> Query | None:
    """None where the cursor is down in the diff. `may_show` is given a name, and whether such a file must exist."""
    if _FILE_HEADER.search(query.before) or len(query.before) > _LONGEST_MESSAGE:
        return None
    notes, *files = _FILE_HEADER.split(query.after)
    changes = "".join(_quotable(file, may_show) for file in files)
    if not changes:
        # These names are relative to wherever git was run, so only a file's being there shows which is meant.
        listed = (found for found in _LISTED_FILE.finditer(notes) if found[1])
        changes = "".join(found[0] for found in listed if all(may_show(name, True) for name in found[2].split(" -> ")))
    before = _LISTED_FILE.sub("", query.before)
    is_subject = not before.rpartition("\n")[0].strip()
    lead_in = _AS_A_SESSION.format(changes) if is_subject else changes
    is_in_notes = _NOTES.match("\n" + query.before.rpartition("\n")[2])
    return None if is_in_notes else replace(query, before=before, after=_NOTES.split(notes)[0], lead_in=lead_in)


def _quotable(file: str, may_show: Callable[[str, bool], bool]) -> str:
    names = _TWO_NAMES.search(file) or _SAME_NAME.match(file)
    if names is None or holds_private_key(file) or not all(may_show(name, False) for name in names.groups()):
        return ""
    return without_secret_values(_NOISE.sub("", file), has_bare_strings=True).rstrip("\n") + "\n"
