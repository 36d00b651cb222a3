"""A next edit becomes an item of `textDocument/copilotInlineEdit`."""

from dataclasses import dataclass
from typing import Any

from lsprotocol import types

from smol_lsp.inference.edit_query import NextEdit
from smol_lsp.inference.edits.words import changed_span
from smol_lsp.server.documents.documents import Document
from smol_lsp.server.documents.text_buffer import TextBuffer
from smol_lsp.server.protocol.items import ACCEPTED

INLINE_EDIT = "textDocument/copilotInlineEdit"


@dataclass(frozen=True)
class AskedDocument:
    uri: str
    version: int | None = None


@dataclass(frozen=True)
class InlineEditParams:
    textDocument: AskedDocument
    position: types.Position
    context: Any = None

    @property
    def is_invoked(self) -> bool:
        kind = self.context.get("triggerKind") if isinstance(self.context, dict) else None
        return kind == types.InlineCompletionTriggerKind.Invoked.value


def inline_edit(edit: NextEdit, document: Document, may_miscount: bool) -> dict[str, object]:
    """`may_miscount` is for Copilot's clients, which count UTF-16 whatever was agreed. Whole lines suit both."""
    assert document.buffer is not None
    if not (edit.old and edit.new):
        span, text = _added(edit, document.buffer) if edit.new else _deleted(edit, document.buffer)
    else:
        span, text = _changed(edit, document.buffer, may_miscount)
    return {
        "text": text,
        "textDocument": {"uri": document.uri, "version": document.version},
        "range": span,
        "command": types.Command("Accepted", ACCEPTED, arguments=[]),
    }


def _changed(edit: NextEdit, buffer: TextBuffer, may_miscount: bool) -> tuple[types.Range, str]:
    old, new = "\n".join(edit.old), "\n".join(edit.new)
    start, end, text = changed_span(old, new)
    is_block = len(edit.old) > 1 or len(edit.new) > 1
    if is_block or (may_miscount and not old[:end].isascii()):
        return types.Range(types.Position(edit.line, 0), _end_of(edit.line + len(edit.old) - 1, buffer)), new
    # Counted from the line's end, as a byte-order mark at its start is not in `old`.
    last = _end_of(edit.line, buffer).character
    first, past = (types.Position(edit.line, last - buffer.width(old[column:])) for column in (start, end))
    return types.Range(first, past), text


def _added(edit: NextEdit, buffer: TextBuffer) -> tuple[types.Range, str]:
    text = "\n".join(edit.new)
    if edit.line > buffer.last_line:
        end = _end_of(buffer.last_line, buffer)
        return types.Range(end, end), f"\n{text}"
    start = types.Position(edit.line, 0)
    return types.Range(start, start), f"{text}\n"


def _deleted(edit: NextEdit, buffer: TextBuffer) -> tuple[types.Range, str]:
    below = edit.line + len(edit.old)
    if below <= buffer.last_line:
        return types.Range(types.Position(edit.line, 0), types.Position(below, 0)), ""
    start = _end_of(edit.line - 1, buffer) if edit.line else types.Position(0, 0)
    return types.Range(start, _end_of(buffer.last_line, buffer)), ""


def _end_of(line: int, buffer: TextBuffer) -> types.Position:
    return types.Position(*buffer.position(buffer.offset(line, len(buffer))))
