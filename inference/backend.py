"""The boundary between the event loop and whatever makes completions."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Generic, Literal, Protocol, TypeVar

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditAnswer, EditQuery, NextEdit
from smol_lsp.inference.query import Completion, ModelConfig, Query
from smol_lsp.models.errors import SmolError

Result = TypeVar("Result")
# Told all that has been prefetched so far.
OnProgress = Callable[[Completion], object]


class UnavailableError(SmolError):
    """The model is out of reach for now. Asking again at once would not help."""

    def __init__(self, message: str, retry_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds


class DeviceError(SmolError):
    """A pass failed, so the session's state is unknown. Passes see only token ids, so this quotes no document."""


@dataclass(frozen=True)
class BackendState:
    stage: Literal["idle", "downloading", "building", "loading", "ready", "error"]
    message: str = ""
    device: str | None = None
    fraction: float | None = None
    # Something that the user should be told once, though the model works.
    warning: str | None = None
    # What it is about. The settings may have moved on since.
    config: ModelConfig | None = None


class Priority(IntEnum):
    """Most urgent first. A job interrupts a less urgent one, and waits behind any other."""

    # An editor is waiting for it.
    REQUEST = 0
    # An edit announced a request that has not come yet.
    SPECULATION = 1
    NEXT_EDIT = 2
    IDLE = 3


@dataclass(frozen=True, eq=False)
class Job(Generic[Result]):
    """`result` is always set: to None when the job was cancelled, or failed, or is idle work."""

    result: Future[Result | None] = field(default_factory=Future)
    cancel: CancelFlag = field(default_factory=CancelFlag)


class Backend(Protocol):
    """No method blocks. Callbacks come on another thread."""

    def configure(self, config: ModelConfig, idle_unload_seconds: float) -> None: ...

    def start_loading(self) -> None: ...

    def submit(self, query: Query, priority: Priority) -> Job[Completion]: ...

    def promote(self, job: Job[Completion]) -> bool:
        """Makes speculation a request. False where it was interrupted already."""

    def find_edit(self, query: EditQuery) -> Job[EditAnswer]: ...

    def look_past_edit(self, query: EditQuery, edit: NextEdit) -> Job[None]:
        """Idle work: prepares the answer that is wanted once `edit` is accepted."""

    def save_answer(self, query: Query) -> Job[None]:
        """Idle work: stores the last answer, if `query` still permits what it was made from."""

    def look_ahead(self, query: Query, on_progress: OnProgress) -> Job[None]:
        """Idle work: computes what is likely to be asked after `query`."""

    def save_kv_snapshot(self, query: Query) -> Job[None]:
        """Idle work, which can't be interrupted."""

    def unload(self) -> None: ...

    def reset(self) -> None:
        """Drops the model and every cache."""
