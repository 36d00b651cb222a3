"""Git lists the changes below a commit message. A model can use them only from above it."""

import re
from collections.abc import Callable
from dataclasses import replace

from smol_lsp.inference.query import Query
from smol_lsp.server.workspace.secrets import without_secret_values

_FILE_HEADER = re.compile(r"(?m)^(?=diff --git )")
_PATHS = re.compile(r"diff --git (?:\w/)?(.+?) (?:\w/)(.+)")
_LISTED_FILE = re.compile(r"(?m)^#\t(?:new file|modified|deleted|renamed): +\S.*\n")
_NOISE = re.compile(r"(?m)^(?:index |--- |\+\+\+ ).*\n")
# A model of code has seen many more shell sessions than commit files.
_AS_A_SESSION = '$ git diff --staged\n{}$ git commit -m "'


def with_changes_first(query: Query, may_quote: Callable[[str], bool]) -> Query:
    """`may_quote` is asked about each path in the diff, which is relative to the repository."""
    notes, *files = _FILE_HEADER.split(query.after)
    message = notes.partition("\n#")[0]
    changes = "".join(_quotable(file, may_quote) for file in files) or "".join(_LISTED_FILE.findall(notes))
    is_subject = not query.before.rpartition("\n")[0].strip()
    return replace(query, after=message, lead_in=_AS_A_SESSION.format(changes) if is_subject else changes)


def _quotable(file: str, may_quote: Callable[[str], bool]) -> str:
    paths = _PATHS.match(file)
    if paths is None or not all(map(may_quote, paths.groups())):
        return ""
    return without_secret_values(_NOISE.sub("", file), has_bare_strings=True).rstrip("\n") + "\n"
