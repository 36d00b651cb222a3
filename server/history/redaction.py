"""What may be kept of an edit at lines that look like a secret."""

import re
from dataclasses import replace
from functools import lru_cache

from smol_lsp.inference.edit_query import WholeEdit
from smol_lsp.inference.edits.words import changed_span
from smol_lsp.server.permission.secrets import holds_private_key, secret_lines_blank

# No value can have begun: there is no quote, assignment or comment.
_DECLARATION = re.compile(r"[\w\s,(*&$\[\]<>]*(?:\.\w+)?")


@lru_cache(maxsize=256)
def without_secrets(edit: WholeEdit, has_bare_strings: bool) -> WholeEdit | None:
    """A rename in `token = headers["X"]` must still be followed, so such a line is kept up to the name."""
    if (kept := _with_blank_neighbours(edit, has_bare_strings)) or not len(edit.old) == len(edit.new) == 1:
        return kept
    start, end, name = changed_span(edit.old[0], edit.new[0])
    old, new = edit.old[0][:end], edit.old[0][:start] + name
    is_a_declaration = all(map(_DECLARATION.fullmatch, (old, new))) and re.match(r"\s*[:=,)]", edit.old[0][end:])
    if has_bare_strings or not (is_a_declaration and name.isidentifier()):
        return None
    return _with_blank_neighbours(replace(edit, old=(old,), new=(new,)), has_bare_strings)


def _with_blank_neighbours(edit: WholeEdit, has_bare_strings: bool) -> WholeEdit | None:
    """None where its own lines show a secret."""
    above, below = edit.above, edit.below
    for lines in (edit.old, edit.new):
        text = "\n".join([edit.above, *lines, edit.below])
        first, *kept, last = secret_lines_blank(text, has_bare_strings).split("\n")
        if tuple(kept) != lines or holds_private_key(text):
            return None
        above, below = above and first, below and last
    return replace(edit, above=above, below=below)
