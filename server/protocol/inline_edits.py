"""A next edit becomes an item of `textDocument/copilotInlineEdit`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lsprotocol import types

from smol_lsp.inference.edit_query import Diagnostic, EditAnswer, NextEdit
from smol_lsp.inference.edits.words import changed_span
from smol_lsp.server.documents.documents import Documents
from smol_lsp.server.documents.text_buffer import TextBuffer
from smol_lsp.server.protocol.items import ACCEPTED
from smol_lsp.server.text_files import normalized

INLINE_EDIT = "textDocument/copilotInlineEdit"
_MOST_DIAGNOSTICS = 100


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


def diagnostics_in(params: InlineEditParams, buffer: TextBuffer, structured: Callable[..., Any]) -> list[Diagnostic]:
    """Only errors, as a warning is often meant to stay."""
    sent = params.context.get("diagnostics") if isinstance(params.context, dict) else None
    found = []
    for each in structured(sent[:_MOST_DIAGNOSTICS], list[types.Diagnostic]) if isinstance(sent, list) else ():
        line, character = each.range.start.line, each.range.start.character
        before = normalized(buffer.text(buffer.offset(line, 0), buffer.offset(line, character)))
        if each.severity in (None, types.DiagnosticSeverity.Error):
            found.append(Diagnostic(line, len(before), str(each.message).encode(errors="replace").decode()))
    return found


def inline_edit(answer: EditAnswer, documents: Documents, may_miscount: bool) -> dict[str, object] | None:
    """`may_miscount` is for Copilot's clients, which count UTF-16 whatever was agreed. Whole lines suit both."""
    edit, file = answer.edit, answer.file
    if edit is None or file is None:
        return None
    document = None if file.is_closed else documents.get(file.source)
    buffer = TextBuffer(file.text, documents.encoding) if file.is_closed else document and document.buffer
    if not isinstance(buffer, TextBuffer):
        return None
    # A closed file's edit is looked for again once the file is open, so none is ever made from the disk's text.
    is_jump = edit.has_blank or file.is_closed
    if is_jump:
        span, text = types.Range(*[_start_of(edit, buffer)] * 2), ""
    elif not (edit.old and edit.new):
        span, text = _added(edit, buffer) if edit.new else _deleted(edit, buffer)
    else:
        span, text = _changed(edit, buffer, may_miscount)
    return {
        "text": text,
        "textDocument": {"uri": file.source, "version": document and document.version},
        "range": span,
        "command": types.Command("Accepted", ACCEPTED, arguments=[]),
        "isJump": is_jump,
        "summary": answer.summary,
        "remaining": answer.remaining,
        "mayBeMore": answer.may_be_more,
    }


def _start_of(edit: NextEdit, buffer: TextBuffer) -> types.Position:
    """For added lines, the end of the one above."""
    if not edit.old:
        return _end_of(edit.line - 1, buffer) if edit.line else types.Position(0, 0)
    column = changed_span(edit.old[0], "".join(edit.new[:1]))[0]
    return types.Position(edit.line, max(_end_of(edit.line, buffer).character - buffer.width(edit.old[0][column:]), 0))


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
