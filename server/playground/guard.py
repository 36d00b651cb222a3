"""What a page may say to the server. An editor may name folders, files, models and endpoints; a page may not."""

from collections.abc import Collection
from typing import Any

from lsprotocol import types

from smol_lsp.models import catalog
from smol_lsp.server.playground.documents import Offered
from smol_lsp.server.protocol.configuration import SECTION
from smol_lsp.server.protocol.inline_edits import INLINE_EDIT

# These touch only what is open already.
_HARMLESS = (
    types.INITIALIZED,
    types.SHUTDOWN,
    types.EXIT,
    types.CANCEL_REQUEST,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.TEXT_DOCUMENT_INLINE_COMPLETION,
    types.WORKSPACE_EXECUTE_COMMAND,
    INLINE_EDIT,
    "smol/dismissed",
    "smol/editDismissed",
    "smol/explain",
    "smol/models",
    "smol/pieces",
    "smol/prompt",
)
_MALFORMED = "The page sent something that is not a message of the protocol."
_ONLY_THESE_SETTINGS = "The page may set only `minConfidence`, and `model` to a name in the catalog."


def refusal(message: Any, documents: Collection[Offered]) -> str | None:
    """Why the message must not reach the server, if it must not."""
    try:
        return _refusal(message, documents)
    except (AttributeError, KeyError, TypeError):
        return _MALFORMED


def _refusal(message: Any, documents: Collection[Offered]) -> str | None:
    method = message.get("method")
    if method is None:
        # Of the server's requests, only workspace/configuration has a result.
        return None if all(map(_may_set, message.get("result") or ())) else _ONLY_THESE_SETTINGS
    if method == types.WORKSPACE_DID_CHANGE_CONFIGURATION:
        return None if _may_set(message["params"]["settings"][SECTION]) else _ONLY_THESE_SETTINGS
    if method == types.INITIALIZE:
        given = {name for name, value in message["params"].items() if value is not None}
        return None if given <= {"capabilities", "clientInfo"} else "The page may name no folder, process or option."
    if method == types.TEXT_DOCUMENT_DID_OPEN:
        item = message["params"]["textDocument"]
        is_offered = any(
            item["uri"] == it.uri and item["languageId"] in (it.language, *it.languages) for it in documents
        )
        return None if is_offered else "The page may open only the samples, and the file that the command named."
    return None if method in _HARMLESS else "The page may not call that method."


def _may_set(settings: Any) -> bool:
    names = [None, *(entry.name for entry in catalog.entries())]
    return set(settings.keys()) <= {"model", "minConfidence"} and settings.get("model") in names
