"""Turns a cursor into a Query or an EditQuery. Nothing else does, so nothing else decides what the model may read.

The event loop freezes bounded text, and one thread does the rest: it asks the disk for permission, and searches.
"""

import asyncio
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePath
from typing import TypeVar

from smol_lsp.inference.edit_query import EditQuery
from smol_lsp.inference.edits.prompt import changed_line
from smol_lsp.inference.query import Query
from smol_lsp.inference.text.languages import COMMIT_MESSAGE, language_named, stand_in_name
from smol_lsp.models.errors import SmolError
from smol_lsp.server import reasons
from smol_lsp.server.documents import excerpts
from smol_lsp.server.documents.commit_message import with_changes_first
from smol_lsp.server.documents.documents import Document, Documents, Place
from smol_lsp.server.history.redaction import without_secrets
from smol_lsp.server.history.steps import Step
from smol_lsp.server.index.closed_files import IndexedFolder
from smol_lsp.server.index.evidence import with_evidence
from smol_lsp.server.index.files import kind_of
from smol_lsp.server.index.index import Index, Indexed, Indexes, Scope
from smol_lsp.server.index.retrieval import Searched, retrieve
from smol_lsp.server.permission import secrets
from smol_lsp.server.permission.permissions import Permission, Permissions, Policy
from smol_lsp.server.reasons import Reason
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.text_files import normalized, read_text

MOST_RELATED_FILES = 6
# An answer that took longer than this has its query made again, as permission may have changed meanwhile.
FRESH_SECONDS = 0.1
# Of the most recently used documents, this many are looked at, and this many of its language are checked.
_MOST_CONSIDERED = 200
_MOST_CANDIDATES = 16
_MOST_IN_A_DIFF = 4
# A longer document is not compared with its file.
_MOST_COMPARED_UNITS = 2**18

_Made = TypeVar("_Made")


class Workspace:
    def __init__(
        self, settings: Settings | None = None, folders: Iterable[PurePath] = (), indexes: Indexes | None = None
    ) -> None:
        self.documents = Documents()
        self.folders = tuple(folders)
        # Called on any thread, when an ignore file is seen to have changed.
        self.on_rules_changed: Callable[[], object] = object
        self.indexes = indexes or Indexes()
        self.index: Index | None = None
        self._permissions = Permissions(Policy())
        # It alone uses the permissions.
        self._thread = ThreadPoolExecutor(1, "smol-workspace")
        self.configure(settings)

    def configure(self, settings: Settings | None) -> None:
        """With None they are unknown, and nothing may be read."""
        self.settings = settings
        self.set_folders(self.folders)
        self.documents.history.switch(settings is not None and settings.enabled and settings.next_edits)

    def set_folders(self, folders: tuple[PurePath, ...]) -> None:
        self.folders, settings, old = folders, self.settings, self.index
        policy = Policy(folders, settings.exclude) if settings and settings.indexes_workspace else None
        self.index = self.indexes.join(policy, self._rules_changed) if policy else None
        if old:
            self.indexes.leave(old, self._rules_changed)

    def close(self) -> None:
        self.configure(None)
        self._thread.shutdown(wait=False)

    def _rules_changed(self) -> None:
        self.on_rules_changed()

    async def query(self, place: Place) -> Query | Reason:
        return await self._off_the_loop(place, self._freeze_query)

    async def edit_query(self, place: Place) -> EditQuery | Reason:
        return await self._off_the_loop(place, self._freeze_edit_query)

    def query_now(self, place: Place) -> Query | Reason:
        """For commands, which have no event loop to keep free."""
        settings = self.settings_for(place)
        return settings if isinstance(settings, Reason) else self._freeze_query(place, settings)()

    async def refusal(self, document: Document, invoked: bool = True) -> Reason | None:
        """Why the document gets no suggestions, wherever its cursor is."""
        place = Place(document, 0, 0, invoked=invoked)
        return await self._off_the_loop(place, lambda _, settings: lambda: self._own(document.path, settings).refusal)

    def settings_for(self, place: Place) -> Settings | Reason:
        """Or else the refusal that needs no look at the disk."""
        document, settings = place.document, self.settings
        if settings is None:
            return reasons.NO_SETTINGS
        if document.buffer is None:
            return reasons.TOO_LARGE if document.is_too_large else reasons.UNSYNCED
        if not settings.enabled:
            return reasons.DISABLED
        if settings.disables(document.language, document.path):
            return reasons.DISABLED_LANGUAGE
        if settings.trigger == "manual" and not place.invoked:
            return reasons.MANUAL
        is_secret = language_named(document.language).is_secret
        return reasons.excluded("files in its language usually hold secrets") if is_secret else settings

    async def is_as_on_disk(self, document: Document) -> bool:
        """Straight after a change, that means the editor has read the file again."""
        buffer, file = document.buffer, Path(document.path)
        # An unsaved document's name is no path, even where the current folder has such a file.
        if buffer is None or len(buffer) > _MOST_COMPARED_UNITS or not file.is_absolute():
            return False
        text = normalized(buffer.text(0, len(buffer)))

        def compare() -> bool:
            with suppress(OSError, ValueError, SmolError):
                # UTF-8 and UTF-16 take at most four bytes for a character.
                could_be = file.is_file() and file.stat().st_size <= 4 * (len(text) + 1)
                return could_be and read_text(file).rstrip("\n") == text.rstrip("\n")
            return False

        return not await self.refusal(document) and await asyncio.wrap_future(self._thread.submit(compare))

    def start_indexing(self, document: Document) -> None:
        """So that the index is ready by the first key in a document that may be read."""
        if self.settings is not None:
            self._thread.submit(self._indexed, document.path, self.settings)

    async def until_indexed(self) -> None:
        await asyncio.wrap_future(self._thread.submit(object))
        if self.index:
            await asyncio.to_thread(self.index.wait_until_current)

    async def _off_the_loop(
        self, place: Place, freeze: Callable[[Place, Settings], Callable[[], _Made]]
    ) -> _Made | Reason:
        """The answer holds for the settings and the folders as they are when it returns."""
        while not isinstance(settings := self.settings_for(place), Reason):
            folders = self.folders
            answer = await asyncio.wrap_future(self._thread.submit(freeze(place, settings)))
            if settings is self.settings and folders is self.folders:
                return answer
        return settings

    def _freeze_query(self, place: Place, settings: Settings) -> Callable[[], Query | Reason]:
        document, path = place.document, place.document.path
        assert document.buffer is not None
        before = excerpts.text_before(document.buffer, place.start, settings.context_tokens) + place.selected
        after = excerpts.text_after(document.buffer, place.end)
        plain = Query(before, after, "", document.language, document.uri, excerpts.earlier_cells(document))
        others = [(other, excerpts.excerpt(other)) for other in self._same_language(document, settings)]
        history = self.documents.history
        edits = history.recent()
        # An endpoint is sent deleted text only for a next edit. And after a diff, an answer is one line.
        is_changing = history.is_changing(document.uri, document.buffer.position(place.start)[0])
        is_changing = is_changing and not settings.endpoint and settings.multiline != "always"

        def make() -> Query | Reason:
            own = self._own(path, settings)
            if own.refusal or secrets.holds_private_key(before + after):
                return own.refusal or reasons.PRIVATE_KEY
            query: Query | None = replace(plain, path=own.label or stand_in_name(document.language))
            if language_named(document.language) is COMMIT_MESSAGE:
                query = with_changes_first(plain, lambda *asked: self._permissions.may_show_in_commit(path, *asked))
            elif own.may_share and own.is_in_a_folder and settings.disk_cache:
                query = replace(plain, path=own.label, cache_scope=str(own.project))
            if query is None:
                return reasons.IN_GITS_NOTES
            shared = islice(
                ((other, text) for other, text in others if self._may_share(other, path)), MOST_RELATED_FILES
            )
            related = sorted((self._searched(*each) for each in shared), key=lambda searched: searched.source)
            query = retrieve(query, related, edits)
            if is_changing:
                query = _in_a_changed_line(query, edits, {query.document, *(each.source for each in related)})
            indexed = self._indexed(path, settings)
            return with_evidence(query, related, indexed.ngrams if indexed else None)

        return make

    def _freeze_edit_query(self, place: Place, settings: Settings) -> Callable[[], EditQuery | Reason]:
        document, buffer, history = place.document, place.document.buffer, self.documents.history
        assert buffer is not None
        language, line = language_named(document.language), buffer.position(place.start)[0]
        if not settings.next_edits or language is COMMIT_MESSAGE:
            return lambda: reasons.IN_A_COMMIT_MESSAGE if settings.next_edits else reasons.NO_NEXT_EDITS
        is_too_long = buffer.offset(line, len(buffer)) - buffer.offset(line, 0) >= excerpts.SEARCH_REACH
        file = excerpts.searched_part(document, place.start)
        edits = [step.whole for step in history.recent(for_next_edit=True)]
        # A rename may go through more files than are searched for guesses, and its first must stay in sight.
        others = [
            (other, excerpts.searched_part(other, other.last_edit))
            for other in self._same_language(document, settings, {edit.source for edit in edits})
            if other.buffer is not None
        ]

        def make() -> EditQuery | Reason:
            own, is_bare = self._own(document.path, settings), language.has_bare_strings
            if own.refusal or is_too_long or secrets.holds_private_key(file.text):
                return own.refusal or (reasons.LINE_TOO_LONG if is_too_long else reasons.PRIVATE_KEY)
            files = {file.source: replace(file, label=own.label)}
            # Here text goes both ways, so both files must be fit to share.
            for other, part in others if own.may_share else ():
                if self._may_share(other, document.path) and not secrets.holds_private_key(part.text):
                    text = secrets.with_secret_lines_blank(part.text, is_bare)
                    files[part.source] = replace(part, text=text, label=self._permissions.of(other.path).label)
            # A secret that was deleted must not live on in a prompt, and one that was typed is not copied.
            kept = (without_secrets(edit, is_bare) for edit in edits if edit.source in files)
            return EditQuery(tuple(filter(None, kept)), tuple(files.values()), line, self._closed(document, settings))

        return make

    def _closed(self, document: Document, settings: Settings) -> IndexedFolder | None:
        own = self._permissions.of(document.path)
        if not (own.may_share and own.project and (indexed := self._indexed(document.path, settings))):
            return None
        is_linked_alone = not document.path.as_posix().endswith(f"/{own.label}")
        uri = Path(own.project).as_uri() if is_linked_alone else document.uri.rsplit("/", own.label.count("/") + 1)[0]
        above = (own.project / each / "go.mod" for each in PurePath(own.label).parents if document.language == "go")
        go_mod = next((each for each in above if self._permissions.disk.exists(each)), None)
        is_readable = go_mod is not None and self._permissions.of(go_mod).may_share
        return IndexedFolder(indexed, own.project, uri, not settings.endpoint, go_mod if is_readable else None)

    def _same_language(self, document: Document, settings: Settings, edited: Container[str] = ()) -> Iterator[Document]:
        """The other open documents that it might learn from. A commit message holds a diff, so it teaches none."""

        def is_candidate(other: Document) -> bool:
            is_earlier_cell = other.cells is document.cells and other.number < document.number
            is_wanted = settings.project_context != "none" or other.path == document.path
            is_alike = other is not document and _family(other) == _family(document) != COMMIT_MESSAGE.id
            return is_alike and is_wanted and not (is_earlier_cell or settings.disables(other.language, other.path))

        recent = islice(self.documents.most_recent_first(), _MOST_CONSIDERED)
        candidates = enumerate(filter(is_candidate, recent))
        return (other for at, other in candidates if at < _MOST_CANDIDATES or other.uri in edited)

    def _own(self, path: PurePath, settings: Settings) -> Permission:
        """Each round of questions starts here, with a fresh look at the disk."""
        if self._permissions.update(Policy(self.folders, settings.exclude)):
            self.on_rules_changed()
        return self._permissions.of(path)

    def _may_share(self, other: Document, path: PurePath) -> bool:
        """A notebook's cells have one path."""
        permission = self._permissions.of(other.path)
        return other.path == path or (permission.may_share and permission.project == self._permissions.of(path).project)

    def _searched(self, other: Document, text: str) -> Searched:
        text = secrets.without_secret_values(text, language_named(other.language).has_bare_strings)
        return Searched(other.uri, self._permissions.of(other.path).label, text)

    def _indexed(self, path: PurePath, settings: Settings) -> Indexed | None:
        permission, kind, index = self._permissions.of(path), kind_of(path.name), self.index
        if not (index and permission.project and permission.is_in_a_folder and kind):
            return None
        scope = Scope(permission.project, kind, settings.disabled_suffixes)
        near = (permission.project / permission.label).parent
        return index.find(scope, near, settings.idle_unload_seconds)


def _in_a_changed_line(query: Query, steps: Sequence[Step], sources: set[str]) -> Query:
    """The model copies from the diff, so such an answer is not kept on disk."""
    is_bare = language_named(query.language).has_bare_strings
    edits = [without_secrets(step.whole, is_bare) for step in steps[-_MOST_IN_A_DIFF:] if step.uri in sources]
    is_whole = edits[-1] is not None and edits[-1].old == steps[-1].whole.old
    changed = changed_line(list(filter(None, edits))) if is_whole else None
    if changed is None:
        return query
    return replace(query, changed_line=changed, sources=replace(query.sources, diff=changed.diff), cache_scope="")


def _family(document: Document) -> str:
    language = language_named(document.language)
    return f"plaintext{document.path.suffix}" if language.id == "plaintext" else language.family or language.id
