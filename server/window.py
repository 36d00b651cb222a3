"""All that one editor window has to itself, and what it shares with the others in its process."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath

from smol_lsp.inference.completion import disk_cache
from smol_lsp.inference.workers import Lease, Workers
from smol_lsp.models.errors import SmolError
from smol_lsp.server.documents.documents import Document
from smol_lsp.server.index.index import Indexes
from smol_lsp.server.keystroke.completer import Completer
from smol_lsp.server.keystroke.next_edits import NextEdits
from smol_lsp.server.permission.disk import IGNORE_FILES
from smol_lsp.server.permission.stored_answers import remove_excluded_answers
from smol_lsp.server.protocol.battery import Battery
from smol_lsp.server.protocol.status import Status
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.threads import call_soon
from smol_lsp.server.workspace import Workspace

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    """None of it holds a window's text where another could be given it."""

    workers: Workers = field(default_factory=Workers)
    indexes: Indexes = field(default_factory=Indexes)
    battery: Battery = field(default_factory=Battery)
    # False in the playground, where the cache on disk is the editors'.
    may_clear_disk_cache: bool = True


class Window:
    def __init__(self, shared: Shared, status: Status) -> None:
        self._shared = shared
        self.call_soon = partial(call_soon, asyncio.get_running_loop())
        self._settings: Settings | None = None
        self._loading: asyncio.Task[None] | None = None
        self._starting = asyncio.Lock()
        self.status = status
        self.workspace = Workspace(indexes=shared.indexes)
        self.workspace.on_rules_changed = self._rules_changed
        self.lease = Lease(shared.workers, lambda state: self.call_soon(lambda: status.update(state)))
        self._chat_lease: Lease | None = None
        self.completer = Completer(self.workspace, self.lease, status.why_not_ready)
        self.next_edits = NextEdits(self.workspace, self.lease, status.why_not_ready, self.completer.expected_at)
        shared.battery.listeners.add(self._power_changed)

    def apply(self, settings: Settings | None) -> None:
        self._settings = settings
        if settings and settings.power == "auto" and self._shared.battery.is_in_use:
            settings = replace(settings, power="saver")
        self.workspace.configure(settings)
        self.completer.forget()
        self.next_edits.stop()
        if settings:
            # Before the lease moves, so that it comes after any answer that the old worker is storing.
            self._remove_excluded_answers()
            self.lease.configure(settings.model_config(), settings.idle_unload_seconds, settings.enabled)
            if self._chat_lease:
                self._chat_lease.follow(self.lease)
            self._load_if_needed()

    def chat_lease(self) -> Lease:
        """A long answer gives way to keys as another window's would, so it has a lease of its own."""
        self._chat_lease = self._chat_lease or Lease(self._shared.workers, bool)
        self._chat_lease.follow(self.lease)
        return self._chat_lease

    def close(self) -> None:
        self._shared.battery.listeners.discard(self._power_changed)
        self.apply(None)
        if self._chat_lease:
            self._chat_lease.close()
        self.lease.close()
        self.workspace.close()

    def set_folders(self, folders: tuple[PurePath, ...]) -> None:
        self.workspace.set_folders(folders)
        self.completer.idle_work.stop()
        self._rules_changed()
        self._load_if_needed()

    def files_changed(self, paths: Sequence[PurePath]) -> None:
        if self.workspace.index:
            self.workspace.index.files_changed(paths)
        if any(path.name in IGNORE_FILES for path in paths):
            self._rules_changed()

    def changed(self, document: Document, cursor: int | None) -> None:
        self._shared.battery.check_if_due()
        was_next_edit = self.next_edits.changed(document)
        self.completer.changed(document, None if was_next_edit else cursor)

    def reset(self) -> None:
        """Drops the model and every cache."""
        self.completer.forget()
        self.next_edits.stop()
        if self.workspace.index:
            self.workspace.index.clear()
        self.lease.unload()
        if self._shared.may_clear_disk_cache:
            self.lease.do_first(_clear_disk_cache)
        self._load_if_needed()

    async def load_for(self, documents: Iterable[Document]) -> None:
        """Loads the model if any of these may get suggestions."""
        async with self._starting:
            for document in documents:
                if not await self.workspace.refusal(document, invoked=False):
                    self.lease.start_loading()
                    self.workspace.start_indexing(document)
                    return

    async def until_idle(self) -> None:
        await self.next_edits.until_idle()
        # A document that was just opened may be about to start the index.
        async with self._starting:
            pass
        await self.workspace.until_indexed()
        await self.completer.idle_work.until_done()

    def _load_if_needed(self) -> None:
        self._loading = asyncio.ensure_future(self.load_for(list(self.workspace.documents.most_recent_first())))

    def _power_changed(self) -> None:
        self.call_soon(lambda: self.apply(self._settings))

    def _rules_changed(self) -> None:
        self.completer.ghost_text.stop_following()
        self._remove_excluded_answers()

    def _remove_excluded_answers(self) -> None:
        if settings := self._settings:
            self.lease.do_first(lambda: remove_excluded_answers(settings, self.workspace.folders))


def _clear_disk_cache() -> None:
    try:
        disk_cache.clear()
    except SmolError as error:
        _log.warning("%s", error)
