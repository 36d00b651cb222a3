"""The work that windows ask of a model, and whose turn it is."""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.loading.lifecycle import ModelState

if TYPE_CHECKING:
    from smol_lsp.inference.completion.engine import Engine

Result = TypeVar("Result")

# A window's share of the model's time is averaged over about this long. A typist takes a fifth, and a flood all.
_AVERAGED_SECONDS = 2.0
_GREEDY_SHARE = 0.5
# Each job counts for this much more than it took, as a stream of empty ones would still interrupt other windows.
_SECONDS_TO_SUBMIT = 0.01


class Priority(IntEnum):
    """Most urgent first. A job interrupts a less urgent one, which starts again afterwards."""

    # An editor is waiting for it.
    REQUEST = 0
    NEXT_EDIT = 1
    # An edit announced a request that has not come yet.
    SPECULATION = 2
    IDLE = 3


@dataclass(eq=False)
class User:
    """A window, as a worker knows it."""

    on_state: Callable[[ModelState], object]
    # The model's caches know it by this, which keeps nothing of a closed window alive.
    key: object = field(default_factory=object)
    idle_unload_seconds: float = 0.0
    is_enabled: bool = True
    asked_at: float = 0.0
    served_at: float = 0.0
    _share: float = 0.0
    _share_at: float = 0.0

    @property
    def share(self) -> float:
        return self._share * math.exp((self._share_at - time.monotonic()) / _AVERAGED_SECONDS)

    def asked(self) -> None:
        self.asked_at = time.monotonic()
        self._add(_SECONDS_TO_SUBMIT)

    def served(self, seconds: float) -> None:
        self.served_at = time.monotonic()
        self._add(seconds)

    def _add(self, seconds: float) -> None:
        self._share, self._share_at = min(self.share + seconds / _AVERAGED_SECONDS, 1), time.monotonic()


@dataclass(eq=False)
class Job(Generic[Result]):
    priority: Priority
    work: Callable[["Engine", CancelFlag], Result]
    # Asked for by hand: it may take long, and is worth a load even while loading is paused.
    is_invoked: bool = False
    # Always set: to None when the job was cancelled, or failed.
    result: Future[Result | None] = field(default_factory=Future)
    cancel: CancelFlag = field(default_factory=CancelFlag)
    # Set to end the present try.
    interrupt: CancelFlag = field(default_factory=CancelFlag)


def next_job(queue: dict[Job[Any], User]) -> Job[Any]:
    """Each window puts up its most urgent job, and the one that is being typed in wins. Greedy windows take turns."""

    def rank(job: Job[Any]) -> tuple[bool, bool, bool, float]:
        user, is_idle = queue[job], job.priority is Priority.IDLE
        if user.share > _GREEDY_SHARE:
            return is_idle, True, False, user.served_at
        return is_idle, False, job.is_invoked, -user.asked_at

    return min(_most_urgent_of_each(queue), key=rank)


def _most_urgent_of_each(queue: dict[Job[Any], User]) -> Iterable[Job[Any]]:
    """Of equals, the oldest. A cancelled job comes before all, as it only has to be taken off."""
    heads: dict[User, Job[Any]] = {}
    for job in sorted(queue, key=lambda job: job.priority):
        if job.cancel.is_set():
            return [job]
        heads.setdefault(queue[job], job)
    return heads.values()
