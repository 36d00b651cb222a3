"""What next edits gave someone who made real commits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

# After a hunk, straight after an accepted edit, or in the middle of typing.
Moment = Literal["pause", "chain", "hesitation"]


@dataclass(frozen=True)
class Offered:
    old: str
    new: str
    is_right: bool
    moment: Moment
    # From the request to its reply.
    seconds: float


@dataclass
class ReplayedCommit:
    name: str
    # Those that change or delete lines, and how many of them accepted edits made from start to finish.
    hunks: int
    made: int = 0
    offered: list[Offered] = field(default_factory=list)


def summarize_edits(commits: Sequence[ReplayedCommit]) -> dict[str, float | None]:
    offered = [each for commit in commits for each in commit.offered]
    hunks = sum(commit.hunks for commit in commits)

    def median_wait(moment: Moment) -> float | None:
        waits = [1000 * each.seconds for each in offered if each.moment == moment]
        return median(waits) if waits else None

    return {
        "commits": len(commits),
        "hunks": hunks,
        "made": sum(commit.made for commit in commits) / hunks if hunks else 0.0,
        "shown": len(offered),
        "right": sum(each.is_right for each in offered) / len(offered) if offered else 0.0,
        "afterPauseMs": median_wait("pause"),
        "inChainMs": median_wait("chain"),
    }
