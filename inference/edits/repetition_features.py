"""Features of how repetitive the user's work is. Small, alike edits go on; a rewrite seldom repeats itself."""

import math
from collections import Counter
from functools import lru_cache
from statistics import fmean

from rapidfuzz import fuzz

from smol_lsp.inference.edit_query import Lines, WholeEdit
from smol_lsp.inference.edits.examples import without_undone
from smol_lsp.inference.edits.proposals import Proposal
from smol_lsp.inference.edits.words import split

_SIZED_EDITS = 4


def repetition_features(proposal: Proposal, edits: tuple[WholeEdit, ...]) -> dict[str, float]:
    edit, sizes = proposal.edit, _log_sizes(edits)
    examples = [example for example, _ in proposal.examples]
    above, below = ((line or "").strip() for line in proposal.file.neighbours(edit))
    exchanged = _exchanged(edit.old, edit.new)
    return {
        "exchanges what its examples did": fmean(_exchanged(each.old, each.new) == exchanged for each in examples),
        "likeness above": max(fuzz.ratio(each.above.strip(), above) for each in examples) / 100,
        "likeness below": max(fuzz.ratio(each.below.strip(), below) for each in examples) / 100,
        "size of its smallest edit": min(sizes[age] for _, age in proposal.examples),
        "size of the last edits": fmean(sizes[:_SIZED_EDITS]),
        "rivals": math.log1p(proposal.rivals),
    }


@lru_cache(maxsize=1)
def _log_sizes(edits: tuple[WholeEdit, ...]) -> list[float]:
    """In lines, newest first, so that an example's age is its edit's index."""
    return [math.log(max(len(edit.old), len(edit.new))) for edit in reversed(without_undone(edits))]


@lru_cache(maxsize=256)
def _exchanged(old: Lines, new: Lines) -> tuple[Counter[str], Counter[str]]:
    """The words and marks that went, and those that came."""
    before, after = (Counter(filter(str.strip, split("\n".join(lines)))) for lines in (old, new))
    return before - after, after - before
