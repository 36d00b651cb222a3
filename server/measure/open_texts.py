"""The documents that a replay has open, kept in step with the server's."""

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.server.measure.client import Client


class OpenTexts:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.by_uri: dict[str, str] = {}

    def open(self, uri: str, language: str, text: str) -> None:
        self.by_uri[uri] = text
        self._client.open(uri, language, text)

    def set(self, uri: str, text: str, cursor: int | None = None) -> None:
        """As one edit, which starts no later than the cursor."""
        old = self.by_uri[uri]
        start = Prefix.similarity(old, text[:cursor])
        kept = Postfix.similarity(old[start:], text[start:])
        if old != text:
            self.replace(uri, start, len(old) - kept, text[start : len(text) - kept])

    def replace(self, uri: str, start: int, end: int, text: str) -> None:
        old = self.by_uri[uri]
        self.by_uri[uri] = old[:start] + text + old[end:]
        self._client.edit(uri, position_after(old[:start]), position_after(old[:end]), text)

    def close_all(self) -> None:
        for uri in self.by_uri:
            self._client.notify("textDocument/didClose", {"textDocument": {"uri": uri}})
        self.by_uri = {}


def position_after(before: str) -> tuple[int, int]:
    return before.count("\n"), len(before) - before.rfind("\n") - 1
