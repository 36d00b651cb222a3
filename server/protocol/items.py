"""Suggestions become LSP items."""

import re

from lsprotocol import types

from smol_lsp.inference.query import Query, Suggestion
from smol_lsp.server.keystroke.completer import accept_mark
from smol_lsp.server.workspace.text_buffer import TextBuffer
from smol_lsp.server.workspace.workspace import Place

ACCEPTED = "smol.accepted"
_LONGEST_LABEL = 80


def inline_item(
    suggestion: Suggestion, query: Query, place: Place, buffer: TextBuffer
) -> types.InlineCompletionItem | None:
    text, replaces, closers = suggestion.text, suggestion.replaces, suggestion.closers
    if place.selected and replaces:
        # The range must be the pop-up's own, so the item stops short of the closers that it would take over.
        text = text.rpartition(query.after[:replaces])[0]
        replaces, closers = 0, ""
    if not text:
        return None
    return types.InlineCompletionItem(
        insert_text=_with_cursor_between(place.selected + text, closers),
        range=_range(buffer, place.start, place.end + replaces),
        command=_accepted(query, text),
    )


def menu_item(suggestion: Suggestion, query: Query, place: Place, buffer: TextBuffer) -> types.CompletionItem:
    """Menus filter on the word being typed, so the item covers it."""
    word = re.findall(r"\w*$", query.before[-_LONGEST_LABEL:].rpartition("\n")[2])[0]
    text = word + suggestion.text
    first_line, *others = text.strip().split("\n")
    return types.CompletionItem(
        label=first_line[:_LONGEST_LABEL] + (" …" if others or len(first_line) > _LONGEST_LABEL else ""),
        kind=types.CompletionItemKind.Text,
        detail="smol-lsp",
        filter_text=text,
        preselect=True,
        insert_text_format=types.InsertTextFormat.PlainText,
        insert_text_mode=types.InsertTextMode.AsIs,
        text_edit=types.TextEdit(
            _range(buffer, place.start - buffer.width(word), place.end + suggestion.replaces), text
        ),
        command=_accepted(query, suggestion.text),
    )


def _with_cursor_between(text: str, closers: str) -> str | types.StringValue:
    if not closers:
        return text
    before, after = (re.sub(r"[$}\\]", r"\\\g<0>", part) for part in (text, closers))
    return types.StringValue(f"{before}$0{after}")


def _range(buffer: TextBuffer, start: int, end: int) -> types.Range:
    return types.Range(types.Position(*buffer.position(start)), types.Position(*buffer.position(end)))


def _accepted(query: Query, text: str) -> types.Command:
    return types.Command("Accepted", ACCEPTED, arguments=[accept_mark(query.before[-1000:] + text)])
