"""The bounded parts of documents that a prompt may be made from."""

import re
from bisect import bisect_left

from smol_lsp.inference.edit_query import SourceFile
from smol_lsp.inference.text.languages import language_named
from smol_lsp.server.documents.documents import Document
from smol_lsp.server.documents.text_buffer import TextBuffer
from smol_lsp.server.permission.secrets import holds_private_key
from smol_lsp.server.text_files import normalized

# In code units. The window's start moves in whole steps, so that offsets into it stay valid while typing.
_STEP = 8192
_LEAST_BEFORE = 24_576
_UNITS_A_TOKEN = 6
_AFTER = 16_384
_EXCERPT = 24_576
_MOST_EARLIER_CELLS = 200
# Where next edits are looked for: on each side of the cursor, or of another file's last edit.
SEARCH_REACH = 2**16
_SEARCH_STEP = 2**13
_TOP_LEVEL = re.compile(r"\n\n(?=[\w@])")


def text_before(buffer: TextBuffer, offset: int, context_tokens: int | None) -> str:
    reach = max(_LEAST_BEFORE, (context_tokens or 0) * _UNITS_A_TOKEN)
    first = max(offset - reach, 0) // _STEP * _STEP
    return normalized(buffer.text(first, offset))


def text_after(buffer: TextBuffer, offset: int) -> str:
    return normalized(buffer.text(offset, offset + _AFTER))


def excerpt(document: Document) -> str:
    """The text around its last edit, or nothing where that shows a private key."""
    buffer = document.buffer
    if buffer is None:
        return ""
    if document.excerpt[0] != document.revision:
        first = max(min(document.last_edit - _EXCERPT // 2, len(buffer) - _EXCERPT), 0)
        text = normalized(buffer.text(first, first + _EXCERPT))
        # A line that was cut could be the second half of a secret's.
        text = text.partition("\n")[2] if first else text
        document.excerpt = document.revision, "" if holds_private_key(text) else text
    return document.excerpt[1]


def searched_part(document: Document, offset: int) -> SourceFile:
    """Whole lines only. Its start moves in steps, to a line with no indentation, so that it parses as a file does."""
    buffer = document.buffer
    assert buffer is not None
    first = max(min(offset - SEARCH_REACH, len(buffer) - 2 * SEARCH_REACH), 0) // _SEARCH_STEP * _SEARCH_STEP
    end = first + 2 * SEARCH_REACH + _SEARCH_STEP
    first_line, column = buffer.position(max(first - _SEARCH_STEP, 0))
    first_line += column > 0
    text = normalized(buffer.text(buffer.offset(first_line, 0), end))
    skipped = found.end() if first and (found := _TOP_LEVEL.search(text, 0, _SEARCH_STEP)) else 0
    kept = text[skipped:].rpartition("\n")[0] if end < len(buffer) else text[skipped:]
    return SourceFile(document.uri, kept, language_named(document.language), first_line + text.count("\n", 0, skipped))


def earlier_cells(document: Document) -> str:
    """The nearest cells above it in its own language."""
    index = bisect_left(document.cells, document.number, key=lambda cell: cell.number)
    nearest = document.cells[max(index - _MOST_EARLIER_CELLS, 0) : index]
    texts = (excerpt(cell).rstrip("\n") for cell in nearest if cell.language == document.language)
    return "".join(f"{text}\n\n" for text in texts if text)[-_EXCERPT:]
