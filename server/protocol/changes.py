"""An editor's changes become edits, and a guess at where its cursor is."""

from collections.abc import Sequence

from lsprotocol import types

from smol_lsp.server.documents.documents import Document, Documents
from smol_lsp.server.documents.text_buffer import Edit, TextBuffer

_LONGEST_TYPED = 500
_AUTO_PAIRS = ("()", "[]", "{}", '""', "''", "``")


def apply_changes(
    documents: Documents, document: Document, changes: Sequence[types.TextDocumentContentChangeEvent]
) -> int | None:
    """Gives the cursor after a key or an accepted suggestion. A paste or a reformat gives None."""
    edits: list[Edit] = []
    for change in changes:
        if isinstance(change, types.TextDocumentContentChangePartial):
            edits.append(Edit(_pair(change.range.start), _pair(change.range.end), change.text))
        else:
            edits.clear()
            documents.set_text(document, change.text)
    documents.edit(document, edits)
    if len(changes) != 1 or not edits:
        return None
    (edit,) = edits
    if edit.start[0] != edit.end[0] or len(edit.text) > _LONGEST_TYPED:
        return None
    return document.last_edit - (edit.text in _AUTO_PAIRS)


def offsets_of(span: types.Range, buffer: TextBuffer) -> tuple[int, int]:
    start, end = sorted((buffer.offset(*_pair(span.start)), buffer.offset(*_pair(span.end))))
    return start, end


def _pair(position: types.Position) -> tuple[int, int]:
    return position.line, position.character
