"""The open documents, kept equal to the editor's text. Nothing here is ever read from disk."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from urllib.parse import unquote, urlsplit

from pygls.uris import to_fs_path

from smol_lsp.server.workspace.exclusions import is_excluded_by_name, is_excluded_on_disk
from smol_lsp.server.workspace.text_buffer import TextBuffer

MOST_DOCUMENT_UNITS = 32 * 2**20
_RECHECK_SECONDS = 5


@dataclass(eq=False)
class Document:
    uri: str
    language: str
    # The path on disk, or whatever stands for one in the URI.
    path: str
    # The path as a prompt shows it.
    label: str
    # None while the text is unknown: too large, or an edit was lost.
    buffer: TextBuffer | None
    # Counts every edit. Editors' own version numbers can repeat after a reopen.
    revision: int = 0
    last_edit: int = 0
    excluded_by_name: bool = False
    # None until the disk has been asked.
    excluded_on_disk: bool | None = None
    disk_check: asyncio.Future[bool] | None = None
    checked_at: float = 0.0
    # Text for other files' prompts, with the revision that it came from.
    excerpt: tuple[int, str] = (-1, "")

    @property
    def may_be_read(self) -> bool:
        return self.buffer is not None and not self.excluded_by_name and self.excluded_on_disk is False

    @property
    def notebook(self) -> str | None:
        return self.uri.partition("#")[0] if self.uri.startswith("vscode-notebook-cell:") else None


class Documents:
    def __init__(self) -> None:
        self.encoding = "utf-16"
        self.roots: list[PurePath] = []
        self._exclude: Sequence[str] = ()
        self._opened: dict[str, Document] = {}
        self._by_use: dict[str, Document] = {}

    def get(self, uri: str) -> Document | None:
        return self._opened.get(uri)

    def in_opening_order(self) -> Iterator[Document]:
        return iter(self._opened.values())

    def most_recent_first(self) -> Iterator[Document]:
        return reversed(self._by_use.values())

    def open(self, uri: str, language: str, text: str) -> Document:
        self.close(uri)
        path = path_of(uri)
        root = self._root_of(path)
        label = PurePath(path).relative_to(root).as_posix() if root else PurePath(path).name
        label = "" if uri.startswith("untitled:") else label.encode(errors="replace").decode()
        document = self._opened[uri] = self._by_use[uri] = Document(uri, language, path, label, None)
        self.set_text(document, text)
        self._check_name(document)
        self.check_disk(document, force=True)
        return document

    def close(self, uri: str) -> None:
        if document := self._opened.pop(uri, None):
            del self._by_use[uri]
            self.lose(document)

    def set_text(self, document: Document, text: str) -> None:
        document.buffer = TextBuffer(text, self.encoding) if len(text) <= MOST_DOCUMENT_UNITS else None
        self._edited(document, 0)

    def edit(self, document: Document, start: tuple[int, int], end: tuple[int, int], text: str) -> None:
        if (buffer := document.buffer) is None:
            return
        first, last = sorted((buffer.offset(*start), buffer.offset(*end)))
        buffer.replace(first, last, text)
        self._edited(document, first + buffer.width(text))
        if len(buffer) > MOST_DOCUMENT_UNITS:
            self.lose(document)

    def lose(self, document: Document) -> None:
        document.buffer = None
        document.revision += 1

    def set_exclude(self, patterns: Sequence[str]) -> None:
        self._exclude = patterns
        for document in self._opened.values():
            self._check_name(document)

    def check_disk(self, document: Document, force: bool = False) -> None:
        """Asks on another thread, and again now and then, as a `.smolignore` can change at any time."""
        if not force and time.monotonic() - document.checked_at < _RECHECK_SECONDS:
            return
        document.checked_at = time.monotonic()
        if not PurePath(document.path).is_absolute():
            document.excluded_on_disk = False
        else:
            check = asyncio.get_running_loop().run_in_executor(None, is_excluded_on_disk, Path(document.path))
            check.add_done_callback(lambda done: setattr(document, "excluded_on_disk", done.result()))
            document.disk_check = check

    def _edited(self, document: Document, end: int) -> None:
        document.revision += 1
        document.last_edit = end
        self._by_use[document.uri] = self._by_use.pop(document.uri)

    def _check_name(self, document: Document) -> None:
        root = self._root_of(document.path)
        document.excluded_by_name = is_excluded_by_name(document.path, document.language, self._exclude, root)

    def _root_of(self, path: str) -> PurePath | None:
        return max((root for root in self.roots if PurePath(path).is_relative_to(root)), key=str, default=None)


def path_of(uri: str) -> str:
    try:
        return (to_fs_path(uri) if uri.startswith("file:") else None) or unquote(urlsplit(uri).path)
    except ValueError:
        return uri
