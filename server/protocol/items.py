"""Suggestions become LSP items."""

import re
from dataclasses import replace
from itertools import takewhile

from lsprotocol import types

from smol_lsp.inference.query import Query, Suggestion
from smol_lsp.inference.text.indentation import indentation
from smol_lsp.server.documents.documents import Place
from smol_lsp.server.documents.text_buffer import TextBuffer
from smol_lsp.server.keystroke.completer import accept_mark
from smol_lsp.server.protocol.client_traits import ClientTraits

ACCEPTED = "smol.accepted"
_LONGEST_LABEL = 80


def inline_item(
    suggestion: Suggestion, query: Query, place: Place, buffer: TextBuffer, client: ClientTraits
) -> types.InlineCompletionItem | None:
    # Beside a pop-up, the range must be the pop-up's own.
    if place.selected or not client.replaces_closers:
        suggestion = short_of_closers(suggestion, query)
    if not suggestion.text:
        return None
    return types.InlineCompletionItem(
        insert_text=_with_cursor_between(place.selected + suggestion.text, suggestion.closers),
        range=_range(buffer, place.start, place.end + suggestion.replaces),
        command=_accepted(query, suggestion.text),
    )


def menu_item(
    suggestion: Suggestion, query: Query, place: Place, buffer: TextBuffer, client: ClientTraits
) -> types.CompletionItem | None:
    """Menus filter on the word being typed, so the item covers it."""
    line = query.before.rpartition("\n")[2]
    word = re.findall(r"\w*$", line[-_LONGEST_LABEL:])[0]
    text = word + suggestion.text
    is_indented = client.indents_items and "\n" in text
    if is_indented:
        text = _relative_to(indentation(line), text)
        # What it covers may be in the lines that were left out.
        if text.count("\n") < suggestion.text.count("\n") and (suggestion.replaces or not text.strip()):
            return None
    first_line, *others = text.strip().split("\n")
    # Sublime Text indents plain text by the line before, so that a block drifts to the right.
    is_snippet = is_indented and client.has_snippets
    new_text = re.sub(r"[$\\]", r"\\\g<0>", text) if is_snippet else text
    return types.CompletionItem(
        label=first_line[:_LONGEST_LABEL] + (" …" if others or len(first_line) > _LONGEST_LABEL else ""),
        kind=types.CompletionItemKind.Text,
        detail="smol-lsp",
        filter_text=text,
        preselect=True,
        # For JupyterLab, which reads no edit, and so leaves the closers where they are.
        insert_text=new_text if is_indented else word + short_of_closers(suggestion, query).text,
        insert_text_format=types.InsertTextFormat.Snippet if is_snippet else types.InsertTextFormat.PlainText,
        insert_text_mode=types.InsertTextMode.AdjustIndentation if client.indents_items else types.InsertTextMode.AsIs,
        text_edit=types.TextEdit(
            _range(buffer, place.start - buffer.width(word), place.end + suggestion.replaces), new_text
        ),
        command=_accepted(query, suggestion.text),
    )


def short_of_closers(suggestion: Suggestion, query: Query) -> Suggestion:
    """The part that fits in front of the closers that it would take over."""
    if not suggestion.replaces:
        return suggestion
    text = suggestion.text.rpartition(query.after[: suggestion.replaces])[0]
    return replace(suggestion, text=text, replaces=0, closers="")


def _relative_to(indent: str, text: str) -> str:
    """Later lines lose the indentation. The text ends before one that has less."""
    first, *later = text.split("\n")
    kept = takewhile(lambda line: line.startswith(indent) or not line, later)
    return "\n".join([first, *(line.removeprefix(indent) for line in kept)]).rstrip("\n")


def _with_cursor_between(text: str, closers: str) -> str | types.StringValue:
    if not closers:
        return text
    before, after = (re.sub(r"[$}\\]", r"\\\g<0>", part) for part in (text, closers))
    return types.StringValue(f"{before}$0{after}")


def _range(buffer: TextBuffer, start: int, end: int) -> types.Range:
    return types.Range(types.Position(*buffer.position(start)), types.Position(*buffer.position(end)))


def _accepted(query: Query, text: str) -> types.Command:
    return types.Command("Accepted", ACCEPTED, arguments=[accept_mark(query.before[-1000:] + text)])
