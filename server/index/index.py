"""The workspace index: a thread that keeps it current, and what a query may use of it. It stays in memory."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from smol_lsp.inference.free_memory import return_free_memory
from smol_lsp.inference.ranking.ngrams import Ngrams
from smol_lsp.server.index.files import IndexedFiles, Stamp, crawl
from smol_lsp.server.permission.disk import IGNORE_FILES, Disk
from smol_lsp.server.permission.permissions import Permissions, Policy

_log = logging.getLogger(__name__)

# For each kind of file in each folder. Past any, only the nearest files are indexed.
MOST_BYTES = 48 * 2**20
MOST_FILES = 20_000
# Each key looks for a change to the ignore files of every folder on the way to an indexed file.
MOST_FOLDERS = 1_000
_MOST_SCOPES = 6
# Where no event comes, a key has the disk looked over again after this long.
_RESCAN_SECONDS = 5.0
# Between two looks, it rests this many times as long as the last one took.
_REST_FACTOR = 20
# After each key, the cores are left to the model for this long.
_GIVE_WAY_SECONDS = 0.1
# Another window's request may be waiting for a download.
_MOST_GIVEN_SECONDS = 2.0
_MOST_CHANGED_PATHS = 1000


@dataclass(frozen=True)
class Scope:
    folder: PurePath
    kind: str
    # The endings that `disabledLanguages` names.
    disabled: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Indexed:
    ngrams: Ngrams
    # In the order of its texts.
    paths: tuple[PurePath, ...]
    read: Callable[[PurePath, Stamp], str]
    # The ignore files as they were when they permitted its files.
    rules: Disk


@dataclass(eq=False)
class _State:
    # The folder of the file last used.
    near: PurePath
    # When its next scan is due. None while nothing asks for one.
    due: float | None = 0.0
    rested_at: float = 0.0
    scanned_at: float = 0.0
    changed: set[PurePath] = field(default_factory=set)
    # Rises with each change to an ignore file, so that a scan which began before it publishes nothing.
    generation: int = 0
    indexed: Indexed | None = None
    # Only the index's thread touches these.
    files: IndexedFiles = field(default_factory=IndexedFiles)
    permissions: Permissions = field(default_factory=lambda: Permissions(Policy(), most_seen=10 * MOST_FILES))


class _AbandonedError(Exception):
    pass


class Indexes:
    """Windows with the same folders and rules share an index. Every index gives way to a key in any window."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_policy: dict[Policy, Index] = {}
        self.typed_at = 0.0
        self._answered = threading.Event()
        self._answered.set()

    def join(self, policy: Policy, on_rules_changed: Callable[[], object]) -> "Index":
        policy = replace(policy, folders=tuple(sorted(set(policy.folders))))
        with self._lock:
            if policy not in self._by_policy:
                self._by_policy[policy] = Index(policy, self)
            index = self._by_policy[policy]
            index.listeners = (*index.listeners, on_rules_changed)
            return index

    def leave(self, index: "Index", on_rules_changed: Callable[[], object]) -> None:
        with self._lock:
            listeners = list(index.listeners)
            listeners.remove(on_rules_changed)
            index.listeners = tuple(listeners)
            if not listeners:
                del self._by_policy[index.policy]
                index.clear()

    def give_way_until(self, answered: threading.Event) -> None:
        """At a cold position, the model needs the cores for long after the key."""
        self._answered = answered

    def give_way(self) -> None:
        self._answered.wait(_MOST_GIVEN_SECONDS)
        time.sleep(max(self.typed_at + _GIVE_WAY_SECONDS - time.monotonic(), 0))


class Index:
    def __init__(self, policy: Policy, indexes: Indexes) -> None:
        self.policy = policy
        # One for each window. They are called on any thread, when an ignore file is seen to have changed.
        self.listeners: tuple[Callable[[], object], ...] = ()
        self._indexes = indexes
        self._lock = threading.Condition()
        # The least recently used first.
        self._states: dict[Scope, _State] = {}
        self._thread: threading.Thread | None = None
        self._is_scanning = False
        self._used_at = 0.0
        self._kept_seconds = 0.0

    def find(self, scope: Scope, near: PurePath, kept_seconds: float) -> Indexed | None:
        """What is ready and still permitted. It never waits for a scan, but asks for one where that is due."""
        with self._lock:
            if not self.listeners:
                return None
            self._used_at = self._indexes.typed_at = time.monotonic()
            self._kept_seconds = kept_seconds
            state = self._use(scope, near)
            indexed = state.indexed
            if state.due is None and self._used_at > state.scanned_at + _RESCAN_SECONDS:
                self._ask_for_scan(state)
        if indexed is not None and indexed.rules.has_changed():
            with self._lock:
                self._withdraw(state)
            for listener in self.listeners:
                listener()
            return None
        return indexed

    def files_changed(self, paths: Iterable[PurePath]) -> None:
        with self._lock:
            for path in paths:
                for scope, state in self._states.items():
                    if path.name in IGNORE_FILES:
                        self._withdraw(state)
                    elif path.is_relative_to(scope.folder):
                        # A quick change can leave a file's stamp as it was.
                        if len(state.changed) < _MOST_CHANGED_PATHS:
                            state.changed.add(path)
                        self._ask_for_scan(state)

    def clear(self) -> None:
        with self._lock:
            self._states.clear()
            self._lock.notify_all()

    def wait_until_current(self) -> None:
        """Whoever waits has no use for the rest between two scans."""
        with self._lock:
            while self._is_scanning or any(state.due is not None for state in self._states.values()):
                for state in self._states.values():
                    state.due = None if state.due is None else 0.0
                self._lock.notify_all()
                self._lock.wait(_GIVE_WAY_SECONDS)

    def _use(self, scope: Scope, near: PurePath) -> _State:
        state = self._states.pop(scope, None) or _State(near)
        state.near = near
        self._states[scope] = state
        if len(self._states) > _MOST_SCOPES:
            del self._states[next(iter(self._states))]
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="smol-index", daemon=True)
            self._thread.start()
        if state.due is not None:
            self._lock.notify_all()
        return state

    def _withdraw(self, state: _State) -> None:
        state.indexed = None
        state.generation += 1
        state.due = 0.0
        self._lock.notify_all()

    def _ask_for_scan(self, state: _State) -> None:
        if state.due is None:
            state.due = state.rested_at
            self._lock.notify_all()

    def _run(self) -> None:
        while job := self._next_scan():
            try:
                self._scan(*job)
            except _AbandonedError:
                pass
            except Exception as error:
                # Its text could quote a file.
                _log.warning("Indexing failed: %s", type(error).__name__)
                job[1].indexed = None
                job[1].files = IndexedFiles()
            del job
            return_free_memory()
        return_free_memory()

    def _next_scan(self) -> tuple[Scope, _State] | None:
        """None, and the thread ends, once nothing is indexed or the index has been unused for long enough."""
        with self._lock:
            self._is_scanning = False
            self._lock.notify_all()
            while self._states:
                now = time.monotonic()
                dues = [state.due for state in self._states.values() if state.due is not None]
                if dues and min(dues) <= now:
                    self._is_scanning = True
                    return next(job for job in reversed(self._states.items()) if job[1].due == min(dues))
                if self._kept_seconds:
                    dues.append(self._used_at + self._kept_seconds)
                    if dues[-1] <= now:
                        self._states.clear()
                        break
                self._lock.wait(min(dues) - now if dues else None)
            self._thread = None
            return None

    def _scan(self, scope: Scope, state: _State) -> None:
        with self._lock:
            generation, changed = state.generation, state.changed
            state.due = None
            state.changed = set()
            state.scanned_at = time.monotonic()

        def give_way() -> None:
            self._indexes.give_way()
            if self._states.get(scope) is not state:
                raise _AbandonedError

        started = time.thread_time()
        state.permissions.update(self.policy)
        found: dict[PurePath, Stamp] = {}
        size, folders = 0, set[str]()
        for path, stamp in crawl(scope.folder, state.near, scope.kind, state.permissions):
            give_way()
            if path.suffix.lower() in scope.disabled:
                continue
            size += stamp.size
            if str(path.parent) not in folders:
                folders.update(map(str, path.parents))
            if size > MOST_BYTES or len(found) == MOST_FILES or len(folders) > MOST_FOLDERS + len(scope.folder.parts):
                break
            found[path] = stamp
        rest_seconds = _REST_FACTOR * (time.thread_time() - started) if state.indexed else 0
        rules = state.permissions.disk.rules_for(folders)
        for ngrams in state.files.follow(found, changed, give_way):
            # This is computed at its first use, which would otherwise be during a key.
            _ = ngrams.kept_keys
            with self._lock:
                if state.generation == generation:
                    state.indexed = Indexed(ngrams, state.files.paths, state.files.read, rules)
        state.scanned_at = time.monotonic()
        state.rested_at = state.scanned_at + rest_seconds
