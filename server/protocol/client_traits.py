"""What a client can do, from what it says in `initialize`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from lsprotocol import types

from smol_lsp.server.protocol.configuration import SECTION

# LSP4IJ names itself after the IDE. Only its version tells, as in "PyCharm (build PY-252.1)".
_JETBRAINS_VERSION = re.compile(r"\(build [A-Z]+-\d")


@dataclass(frozen=True)
class ClientTraits:
    has_ghost_text: bool = True
    # Whether ghost text can take the place of closers after the cursor. LSP4IJ steps over them first.
    replaces_closers: bool = True
    # Whether it gives each later line of a menu item the cursor's indentation, whatever the item says.
    indents_items: bool = False
    has_snippets: bool = False
    # Those of `experimental.smol`.
    closes_pairs: bool = False
    asks_on_growth: bool = False
    has_next_edits: bool = False
    jumps: bool = False
    shows_errors: bool = False


def read_traits(params: types.InitializeParams) -> ClientTraits:
    text_document = params.capabilities.text_document or types.TextDocumentClientCapabilities()
    menu = text_document.completion or types.CompletionClientCapabilities()
    item = menu.completion_item or types.ClientCompletionItemOptions()
    modes = item.insert_text_mode_support.value_set if item.insert_text_mode_support else [menu.insert_text_mode]
    experimental = params.capabilities.experimental
    extras = experimental.get(SECTION) if isinstance(experimental, Mapping) else None
    extras = extras if isinstance(extras, Mapping) else {}
    return ClientTraits(
        has_ghost_text=text_document.inline_completion is not None,
        replaces_closers=not (params.client_info and _JETBRAINS_VERSION.search(params.client_info.version or "")),
        indents_items=list(modes) == [types.InsertTextMode.AdjustIndentation],
        has_snippets=bool(item.snippet_support),
        closes_pairs=extras.get("closePairs") is True,
        asks_on_growth=extras.get("growth") is True,
        has_next_edits=extras.get("nextEdits") is True,
        jumps=extras.get("jumps") is True,
        shows_errors=extras.get("showsErrors") is True,
    )
