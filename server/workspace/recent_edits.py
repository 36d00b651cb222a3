"""The lines that the user edited last, as they stand now."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from itertools import islice

from smol_lsp.inference.query import Passage, Sources
from smol_lsp.server.text_files import normalized
from smol_lsp.server.workspace.documents import Document, Documents
from smol_lsp.server.workspace.retrieval import quotable

_MOST_CONSIDERED = 6
_MOST_QUOTED = 3
_MOST_LINES = 8
_MOST_UNITS = 1600


def recent_edits(documents: Documents, own: Document, cursor: int, kin: Container[str]) -> tuple[Passage, ...]:
    """Newest first, but for the one at the cursor. Nothing has been checked or filtered yet."""
    assert own.buffer is not None
    line, column = own.buffer.position(cursor)
    passages: list[Passage] = []
    for edited in documents.journal.newest_first():
        document = documents.get(edited.uri)
        if document is None or document.buffer is None or len(passages) == _MOST_CONSIDERED:
            break
        is_at_cursor = document is own and edited.first_line - 1 <= line <= edited.last_line + 1
        if is_at_cursor or not (document is own or edited.uri in kin):
            continue
        start = document.buffer.offset(max(edited.first_line - 1, 0), 0)
        end = document.buffer.offset(min(edited.last_line + 1, edited.first_line + _MOST_LINES), 0)
        if end - start <= _MOST_UNITS:
            distance = (start + end) // 2 - (cursor - column) if document is own else 0
            passages.append(Passage(edited.uri, "", normalized(document.buffer.text(start, end)), distance, True))
    return tuple(passages)


def quotable_edits(edits: Iterable[Passage], sources: Sources, labels: Mapping[str, str]) -> tuple[Passage, ...]:
    """Those that stand whole in a source, which holds only what is permitted and looks like no secret."""
    quoted = (replace(edit, label=labels.get(edit.source, ""), text=quotable(edit.text)) for edit in edits)
    kept = (edit for edit in quoted if edit.text and edit.text in sources.texts.get(edit.source, ""))
    return tuple(islice(kept, _MOST_QUOTED))
