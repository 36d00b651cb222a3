"""What a relay keeps of an editor's messages, so that a new engine can be brought to where the last one was."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from smol_lsp.server.protocol.wire import Frame, Unreadable

# The relay's own request, for a document's text as it is now.
DOCUMENT_TEXT = "smol/documentText"
# Its last message to a new engine, after which the edits that it repeated are no longer taken for recent.
REPLAYED = "smol/replayed"
_OWN_ID = "smol-relay-"
# Past this many bytes of changes, and the size of the text itself, they are exchanged for the text.
_MOST_CHANGED_BYTES = 2**18


@dataclass(eq=False)
class _Document:
    opening: Frame
    changes: list[Frame] = field(default_factory=list)
    changed_bytes: int = 0


class Replay:
    """It applies no edit itself, so it can't disagree with the server on what one means."""

    def __init__(self) -> None:
        self._initialize: dict[str, Any] | None = None
        self._set_up: dict[object, Frame] = {}
        # In the order in which they were opened, which is that of a notebook's cells.
        self._documents: dict[str, _Document] = {}
        self._numbers = count()
        # For each request for a text: its document, and the changes that the answer will stand for.
        self._asked: dict[object, tuple[_Document, list[Frame]]] = {}

    def record(self, frame: Frame, message: Any) -> None:
        if isinstance(message, Unreadable) and isinstance(message.uri, str):
            # A new engine must know too that this document's text is unknown.
            self._changed(message.uri, frame)
        method, uri = found_in(message, "method"), found_in(message, "params", "textDocument", "uri")
        if method in ("initialized", "workspace/didChangeConfiguration"):
            # An event with no settings in it leaves those of the last that had some.
            key = method, isinstance(settings := found_in(message, "params", "settings"), dict) and "smol" in settings
            self._set_up.pop(key, None)
            self._set_up[key] = frame
        elif method == "workspace/didChangeWorkspaceFolders":
            self._set_up[next(self._numbers)] = frame
        elif method == "textDocument/didChange" and isinstance(uri, str):
            self._changed(uri, frame, found_in(message, "params", "contentChanges"))
        elif method in ("textDocument/didOpen", "textDocument/didClose") and isinstance(uri, str):
            self._documents.pop(uri, None)
            if method == "textDocument/didOpen":
                self._documents[uri] = _Document(frame)

    def initialized_by(self, request: dict[str, Any]) -> None:
        self._initialize = request

    def requests_for_texts(self) -> list[Frame]:
        """Each must be sent next, as its answer stands for the changes recorded so far."""
        requests = []
        for uri, document in self._documents.items():
            if document.changed_bytes > max(_MOST_CHANGED_BYTES, len(document.opening.body)):
                request_id, document.changed_bytes = f"{_OWN_ID}{next(self._numbers)}", 0
                self._asked[request_id] = document, list(document.changes)
                requests.append(as_frame({"id": request_id, "method": DOCUMENT_TEXT, "params": {"uri": uri}}))
        return requests

    def answered(self, request_id: object, text: object) -> None:
        document, changes = self._asked.pop(request_id, (None, []))
        is_still_there = document and len(document.changes) >= len(changes) > 0 and document.changes[0] is changes[0]
        if document and is_still_there and isinstance(text, str):
            opening, last = (
                document.opening.parsed(),
                found_in(changes[-1].parsed(), "params", "textDocument", "version"),
            )
            opening["params"]["textDocument"] |= {"text": text, "version": last}
            document.opening = as_frame(opening)
            del document.changes[: len(changes)]

    def frames(self, unanswered_initialize: Frame | None) -> Iterator[Frame]:
        self._asked.clear()
        if self._initialize:
            yield as_frame(self._initialize | {"id": f"{_OWN_ID}initialize"})
        elif unanswered_initialize:
            yield unanswered_initialize
        yield from self._set_up.values()
        for document in self._documents.values():
            yield from (document.opening, *document.changes)
        yield as_frame({"method": REPLAYED})

    def _changed(self, uri: str, frame: Frame, changes: object = None) -> None:
        if (document := self._documents.get(uri)) is None:
            return
        if isinstance(changes, list) and any(isinstance(each, dict) and each.keys() == {"text"} for each in changes):
            document.changes, document.changed_bytes = [frame], 0
        else:
            document.changes.append(frame)
            document.changed_bytes += len(frame.body)


def is_own_reply(body: bytes) -> bool:
    return _OWN_ID.encode() in body and str(json.loads(body).get("id")).startswith(_OWN_ID)


def as_frame(message: dict[str, Any]) -> Frame:
    return Frame(json.dumps({"jsonrpc": "2.0", **message}).encode())


def found_in(message: Any, *path: str) -> Any:
    for key in path:
        message = message.get(key) if isinstance(message, dict) else None
    return message
