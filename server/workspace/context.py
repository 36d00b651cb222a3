"""Takes a snapshot of a cursor: a bounded window of its document, and of the others that bear on it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import PurePath

from smol_lsp.inference.query import Query, Source
from smol_lsp.inference.text.languages import language_named
from smol_lsp.server.settings import Settings
from smol_lsp.server.text_files import normalized
from smol_lsp.server.workspace.documents import Document, Documents
from smol_lsp.server.workspace.exclusions import holds_private_key
from smol_lsp.server.workspace.text_buffer import TextBuffer

MOST_RELATED_FILES = 6
# In code units. The window's start moves in whole steps, so that offsets into it stay valid while typing.
_STEP = 8192
_LEAST_BEFORE = 24_576
_UNITS_A_TOKEN = 6
_AFTER = 16_384
_EXCERPT = 24_576


def window(buffer: TextBuffer, start: int, end: int, context_tokens: int | None = None) -> Query:
    """The text before `start` and after `end`, which are equal but for a pop-up's selection."""
    reach = max(_LEAST_BEFORE, (context_tokens or 0) * _UNITS_A_TOKEN)
    first = max(start - reach, 0) // _STEP * _STEP
    return Query(
        before=normalized(buffer.text(first, start)),
        after=normalized(buffer.text(end, end + _AFTER)),
    )


def excerpt(buffer: TextBuffer, around: int) -> str:
    first = max(min(around - _EXCERPT // 2, len(buffer) - _EXCERPT), 0)
    text = normalized(buffer.text(first, first + _EXCERPT))
    return "" if holds_private_key(text) else text


def shows_secret(query: Query) -> bool:
    return holds_private_key(query.before) or holds_private_key(query.after)


def snapshot(documents: Documents, document: Document, start: int, end: int, settings: Settings) -> Query:
    assert document.buffer is not None

    def readable(others: Iterable[Document]) -> Iterable[Document]:
        return (other for other in others if other.may_be_read and other.language not in settings.disabled_languages)

    cells: list[Document] = []
    if document.notebook:
        cells = [cell for cell in documents.in_opening_order() if cell.notebook == document.notebook]
        cells = cells[: cells.index(document)]
    kin = (
        other
        for other in readable(documents.most_recent_first())
        if other is not document and other not in cells and _are_kin(document, other)
    )
    related = list(islice(kin, MOST_RELATED_FILES))
    for other in related:
        documents.check_disk(other)
    earlier = (_excerpt_of(cell).rstrip("\n") for cell in readable(cells) if cell.language == document.language)
    return replace(
        window(document.buffer, start, end, settings.context_tokens),
        path=document.label,
        language=document.language,
        document=document.uri,
        earlier_cells="".join(f"{text}\n\n" for text in earlier if text)[-_EXCERPT:],
        related=tuple(Source(other.label, _excerpt_of(other)) for other in sorted(related, key=lambda d: d.uri)),
    )


def _are_kin(first: Document, second: Document) -> bool:
    one, other = language_named(first.language), language_named(second.language)
    if one.id == other.id == "plaintext":
        return PurePath(first.path).suffix == PurePath(second.path).suffix
    return (one.family or one.id) == (other.family or other.id)


def _excerpt_of(document: Document) -> str:
    if document.buffer is not None and document.excerpt[0] != document.revision:
        document.excerpt = document.revision, excerpt(document.buffer, document.last_edit)
    return document.excerpt[1]
