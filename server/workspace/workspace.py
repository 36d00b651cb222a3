"""Turns a cursor into a Query or an EditQuery. Nothing else does, so nothing else decides what the model may read."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice
from pathlib import PurePath
from typing import TypeVar

from smol_lsp.inference.edit_query import EditQuery, OpenFile, WholeEdit
from smol_lsp.inference.query import Passage, Query
from smol_lsp.inference.ranking.ngrams import Ngrams
from smol_lsp.inference.text.languages import COMMIT_MESSAGE, language_named
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace.commit_message import with_changes_first
from smol_lsp.server.workspace.context_window import earlier_cells, excerpt, text_after, text_before
from smol_lsp.server.workspace.crawl import kind_of
from smol_lsp.server.workspace.documents import MOST_COMPARED_UNITS, Document, Documents
from smol_lsp.server.workspace.edit_context import is_on_disk, searched_part, shows_a_secret, without_secrets
from smol_lsp.server.workspace.edit_history import EditHistory
from smol_lsp.server.workspace.evidence import gather_evidence
from smol_lsp.server.workspace.index import Index, Scope
from smol_lsp.server.workspace.permissions import Permission, Permissions, Policy
from smol_lsp.server.workspace.recent_edits import quotable_edits, recent_edits
from smol_lsp.server.workspace.retrieval import Searched, retrieve
from smol_lsp.server.workspace.secrets import holds_private_key, without_secret_values

MOST_RELATED_FILES = 6
# An answer that took longer than this has its query made again, as permission may have changed meanwhile.
FRESH_SECONDS = 0.1
# Of the most recently used documents, this many are looked at, and this many of its language are checked.
_MOST_CONSIDERED = 200
_MOST_CANDIDATES = 16

_Frozen = TypeVar("_Frozen")
_Made = TypeVar("_Made")


class Denial(Enum):
    NO_SETTINGS = auto()
    UNSYNCED = auto()
    EXCLUDED = auto()


@dataclass(frozen=True)
class Place:
    document: Document
    # Equal, but for a pop-up's selection, which would put `selected` between them.
    start: int
    end: int
    selected: str = ""


@dataclass(frozen=True)
class _Candidate:
    uri: str
    path: PurePath
    language: str
    text: str


@dataclass(frozen=True)
class _View:
    """All that a Query may be made from, frozen so that another thread can read it."""

    settings: Settings
    policy: Policy
    path: PurePath
    query: Query
    candidates: tuple[_Candidate, ...]
    edits: tuple[Passage, ...]


@dataclass(frozen=True)
class _EditView:
    """The same for an EditQuery. The cursor's own file comes first."""

    policy: Policy
    files: tuple[tuple[OpenFile, PurePath], ...]
    edits: tuple[WholeEdit, ...]
    was_pasted: bool
    line: int
    has_bare_strings: bool


class Workspace:
    def __init__(self, settings: Settings | None = None, folders: Iterable[PurePath] = ()) -> None:
        self.documents = Documents()
        # None while they are unknown, and then nothing may be read.
        self.settings = settings
        self.folders = tuple(folders)
        self.index = Index()
        self._permissions = Permissions()
        # One thread, which alone uses the permissions.
        self._thread = ThreadPoolExecutor(1, "smol-workspace")

    def configure(self, settings: Settings | None) -> None:
        self.settings = settings
        if settings is None or not settings.indexes_workspace:
            self.index.clear()
        keeps_history = settings is not None and settings.enabled and settings.next_edits
        self.documents.history = (self.documents.history or EditHistory()) if keeps_history else None

    async def query(self, place: Place) -> Query | Denial:
        """The disk and retrieval are left to a thread. The answer holds for the settings when it returns."""
        return await self._off_the_loop(lambda: self._view(place), self._make_query)

    async def edit_query(self, place: Place) -> EditQuery | Denial:
        return await self._off_the_loop(lambda: self._edit_view(place), self._make_edit_query)

    async def is_as_on_disk(self, document: Document) -> bool:
        """Straight after a change, that means the editor has read the file again."""
        buffer = document.buffer
        if buffer is None or len(buffer) > MOST_COMPARED_UNITS:
            return False
        text = buffer.text(0, len(buffer))
        compared = self._thread.submit(lambda: self.may_read_now(document.path) and is_on_disk(document.path, text))
        return await asyncio.wrap_future(compared)

    def query_now(self, place: Place) -> Query | Denial:
        """The same, for commands, which have no event loop to keep free."""
        view = self._view(place)
        return self._make_query(view) if isinstance(view, _View) else view

    async def may_read(self, document: Document) -> bool:
        if language_named(document.language).is_secret:
            return False
        return await asyncio.wrap_future(self._thread.submit(self.may_read_now, document.path))

    def start_indexing(self, document: Document) -> None:
        """So that the index is ready by the first key in a document that may be read."""
        if (settings := self.settings) is not None:
            self._thread.submit(self._indexed, settings, Policy(self.folders, settings.exclude), document.path)

    async def until_indexed(self) -> None:
        await asyncio.wrap_future(self._thread.submit(object))
        await asyncio.to_thread(self.index.wait_until_current)

    def may_read_now(self, path: PurePath) -> bool:
        settings = self.settings
        return settings is not None and self._current_permission(Policy(self.folders, settings.exclude), path).may_read

    async def _off_the_loop(
        self, freeze: Callable[[], _Frozen | Denial], make: Callable[[_Frozen], _Made | Denial]
    ) -> _Made | Denial:
        while not isinstance(view := freeze(), Denial):
            settings, folders = self.settings, self.folders
            answer = await asyncio.wrap_future(self._thread.submit(make, view))
            if settings is self.settings and folders is self.folders:
                return answer
        return view

    def _view(self, place: Place) -> _View | Denial:
        document = place.document
        if self.settings is None:
            return Denial.NO_SETTINGS
        if document.buffer is None:
            return Denial.UNSYNCED
        before = text_before(document.buffer, place.start, self.settings.context_tokens) + place.selected
        after = text_after(document.buffer, place.end)
        if language_named(document.language).is_secret or holds_private_key(before) or holds_private_key(after):
            return Denial.EXCLUDED
        query = Query(before, after, "", document.language, document.uri, earlier_cells(document))
        others = islice(self._kin(document, self.settings), _MOST_CANDIDATES)
        candidates = tuple(_Candidate(other.uri, other.path, other.language, excerpt(other)) for other in others)
        edits = recent_edits(self.documents, document, place.start, {each.uri for each in candidates})
        policy = Policy(self.folders, self.settings.exclude)
        return _View(self.settings, policy, document.path, query, candidates, edits)

    def _edit_view(self, place: Place) -> _EditView | Denial:
        document, history = place.document, self.documents.history
        if self.settings is None:
            return Denial.NO_SETTINGS
        if document.buffer is None:
            return Denial.UNSYNCED
        language, own = language_named(document.language), searched_part(document, place.start)
        if language.is_secret or (len(document.buffer) and not own.text):
            return Denial.EXCLUDED
        kin = (other for other in self._kin(document, self.settings) if other.buffer is not None)
        others = ((searched_part(other, other.last_edit), other.path) for other in islice(kin, _MOST_CANDIDATES))
        return _EditView(
            Policy(self.folders, self.settings.exclude),
            ((own, document.path), *others),
            history.whole_edits() if history else (),
            history is not None and history.was_pasted,
            document.buffer.position(place.start)[0],
            language.has_bare_strings,
        )

    def _make_edit_query(self, view: _EditView) -> EditQuery | Denial:
        (own, own_path), *others = view.files
        permission = self._current_permission(view.policy, own_path)
        if not permission.may_read:
            return Denial.EXCLUDED
        # Here text goes both ways, so both files must be fit to share.
        shared = (file for file, path in others if file.text and self._may_share(path, own_path, permission.project))
        files = [own, *(without_secrets(file, view.has_bare_strings) for file in shared if permission.may_share)]
        sources = {file.source for file in files}
        edits = (edit for edit in view.edits if edit.source in sources)
        kept = tuple(edit for edit in edits if not shows_a_secret(edit, view.has_bare_strings))
        return EditQuery(kept, tuple(files), view.line, was_pasted=view.was_pasted)

    def _kin(self, document: Document, settings: Settings) -> Iterator[Document]:
        for other in islice(self.documents.most_recent_first(), _MOST_CONSIDERED):
            is_earlier_cell = other.cells is document.cells and other.number < document.number
            if other is document or is_earlier_cell or not _are_kin(document, other):
                continue
            is_wanted = settings.project_context != "none" or other.path == document.path
            if is_wanted and not settings.disables(other.language, other.path):
                yield other

    def _make_query(self, view: _View) -> Query | Denial:
        own = self._current_permission(view.policy, view.path)
        if not own.may_read:
            return Denial.EXCLUDED
        query = replace(view.query, path=own.label)
        if language_named(query.language) is COMMIT_MESSAGE:
            query = with_changes_first(query, lambda name: self._may_quote_changes(view.path, name))
        permitted = islice(self._permitted(view, own.project), MOST_RELATED_FILES)
        related = sorted(permitted, key=lambda searched: searched.source)
        similar, sources = retrieve(query, related)
        labels = {searched.source: searched.label for searched in related} | {query.document: query.path}
        edits = quotable_edits(view.edits, sources, labels)
        evidence = gather_evidence(query, edits, related, self._indexed(view.settings, view.policy, view.path))
        return replace(query, passages=(*edits, *similar), sources=sources, evidence=evidence)

    def _indexed(self, settings: Settings, policy: Policy, path: PurePath) -> Ngrams | None:
        permission, kind = self._permissions.of(path), kind_of(path.name)
        if not (settings.indexes_workspace and permission.project and permission.is_in_a_folder and kind):
            return None
        near = (permission.project / permission.label).parent
        scope = Scope(permission.project, kind, settings.disabled_suffixes)
        return self.index.find(scope, near, policy, settings.idle_unload_seconds)

    def _current_permission(self, policy: Policy, path: PurePath) -> Permission:
        self._permissions.update(policy)
        return self._permissions.of(path)

    def _may_quote_changes(self, message: PurePath, name: str) -> bool:
        """Git keeps the message in `.git`. Where it is elsewhere, the rules for its own folder apply."""
        repository = next((folder.parent for folder in message.parents if folder.name == ".git"), message.parent)
        return self._permissions.of(repository / name).may_share

    def _may_share(self, path: PurePath, own: PurePath, project: PurePath | None) -> bool:
        """A notebook's cells have one path."""
        permission = self._permissions.of(path)
        return path == own or (permission.may_share and permission.project == project)

    def _permitted(self, view: _View, project: PurePath | None) -> Iterator[Searched]:
        for candidate in view.candidates:
            if self._may_share(candidate.path, view.path, project):
                label = self._permissions.of(candidate.path).label
                has_bare_strings = language_named(candidate.language).has_bare_strings
                yield Searched(candidate.uri, label, without_secret_values(candidate.text, has_bare_strings))


def _are_kin(first: Document, second: Document) -> bool:
    one, other = language_named(first.language), language_named(second.language)
    if one.id == other.id == "plaintext":
        return first.path.suffix == second.path.suffix
    return (one.family or one.id) == (other.family or other.id)
