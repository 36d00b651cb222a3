"""The open documents, kept equal to the editor's text. Nothing here is ever read from disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePath
from urllib.parse import unquote, urlsplit

from pygls.uris import to_fs_path

from smol_lsp.server.documents.text_buffer import Edit, TextBuffer
from smol_lsp.server.history.history import History
from smol_lsp.server.history.steps import Touched, changed_lines, touched_between, touched_by

MOST_DOCUMENT_UNITS = 32 * 2**20
_CELL_SCHEME = "vscode-notebook-cell:"


@dataclass(eq=False)
class Document:
    uri: str
    language: str
    # The path on disk, or whatever stands for one in the URI. A notebook's cells share theirs.
    path: PurePath
    # Rises with each document that is opened.
    number: int
    # None while the text is unknown: too large, or an edit was lost.
    buffer: TextBuffer | None = None
    is_too_large: bool = False
    # Counts every edit. Editors' own version numbers can repeat after a reopen.
    revision: int = 0
    # The editor's own number.
    version: int = 0
    last_edit: int = 0
    # All the open cells of its notebook, in opening order. They share this list.
    cells: list["Document"] = field(default_factory=list, repr=False)
    # Text for other documents' prompts, with the revision that it came from.
    excerpt: tuple[int, str] = (-1, "")


@dataclass(eq=False)
class Place:
    """Where a request was made."""

    document: Document
    # Equal, but for a pop-up's selection, which would put `selected` between them.
    start: int
    end: int
    selected: str = ""
    invoked: bool = True
    # Where the request has a limit of its own.
    most_tokens: int | None = None

    def __post_init__(self) -> None:
        self._revision = self.document.revision

    @property
    def is_current(self) -> bool:
        return self._revision == self.document.revision


class Documents:
    def __init__(self) -> None:
        self.encoding = "utf-16"
        self.history = History()
        # The most recently opened, edited or jumped to last.
        self._opened: dict[str, Document] = {}
        self._notebooks: dict[PurePath, list[Document]] = {}
        self._numbers = count()

    def get(self, uri: str) -> Document | None:
        return self._opened.get(uri)

    def most_recent_first(self) -> Iterator[Document]:
        return reversed(self._opened.values())

    def touch(self, document: Document) -> None:
        if self._opened.get(document.uri) is document:
            self._opened[document.uri] = self._opened.pop(document.uri)

    def open(self, uri: str, language: str, text: str) -> Document:
        self.close(uri)
        document = Document(uri, language, path_of(uri), next(self._numbers))
        self._opened[uri] = document
        if uri.startswith(_CELL_SCHEME):
            document.cells = self._notebooks.setdefault(document.path, [])
            document.cells.append(document)
        self.set_text(document, text)
        return document

    def close(self, uri: str) -> None:
        document = self._opened.pop(uri, None)
        if document is None:
            return
        self.lose(document)
        if document.cells:
            document.cells.remove(document)
            if not document.cells:
                del self._notebooks[document.path]

    def set_text(self, document: Document, text: str) -> None:
        old = document.buffer
        new = document.buffer = TextBuffer(text, self.encoding) if len(text) <= MOST_DOCUMENT_UNITS else None
        document.is_too_large = new is None
        if old is None or new is None:
            self.history.forget(document.uri)
        elif self.history.is_on and (old_text := old.text(0, len(old))) != text:
            self._remember(document, touched_between(old, *changed_lines(old_text, text)))
        self._edited(document, 0)

    def edit(self, document: Document, edits: Sequence[Edit]) -> None:
        if document.buffer is None or not edits:
            return
        touched = touched_by(edits, document.buffer) if self.history.is_on else None
        self._edited(document, document.buffer.apply(edits))
        self._remember(document, touched)
        # A line that is typed over with its own start looks as if its end had been deleted.
        if any(edit.text.strip() for edit in edits):
            self.history.declined.written(document.uri)
        if len(document.buffer) > MOST_DOCUMENT_UNITS:
            self.lose(document)
            document.is_too_large = True

    def lose(self, document: Document) -> None:
        self.history.forget(document.uri)
        document.buffer = None
        document.revision += 1

    def _remember(self, document: Document, touched: Touched | None) -> None:
        if touched and document.buffer is not None and (step := touched.step(document.uri, document.buffer)):
            self.history.record(step)
        else:
            self.history.record_tool(document.uri)

    def _edited(self, document: Document, end: int) -> None:
        document.revision += 1
        document.last_edit = end
        self.touch(document)


def path_of(uri: str) -> PurePath:
    """Under any scheme, an absolute path is taken to be on this machine, so that its rules apply."""
    try:
        parts = urlsplit(uri)
    except ValueError:
        return PurePath(uri)
    if not parts.path.startswith("/"):
        return PurePath(unquote(parts.path))
    host = parts.netloc if parts.scheme == "file" and parts.netloc != "localhost" else ""
    return PurePath(to_fs_path(f"file://{host}{parts.path}") or "")
