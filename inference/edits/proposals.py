"""Sorts the places into the edit that is certain, the guesses, and the blanks for the model to fill."""

from dataclasses import dataclass, field, replace
from itertools import chain, islice

from smol_lsp.inference.edit_query import Cause, EditQuery, NextEdit, PassedOver
from smol_lsp.inference.edits.examples import Example
from smol_lsp.inference.edits.guard import Guard, is_a_pattern, is_safe
from smol_lsp.inference.edits.places import Places
from smol_lsp.inference.edits.project import Project
from smol_lsp.inference.edits.search import Found, Search

# Each rule proposes its first few places, and tries this many to find them.
_MOST_PLACES = 3
_MOST_TRIED = 40
# The fitted chance knows nothing of these.
_ONLY_WHERE_SURE = {"import", "fix", "stored", "field", "variant"}


@dataclass
class Proposal:
    edit: NextEdit
    file: Search
    # Of the same change, at other places.
    dismissals: int
    kinds: set[str] = field(default_factory=set)
    # Each example that leads to it, with the number of edits made since.
    examples: dict[Example, int] = field(default_factory=dict)
    # The fewest places that any of its rules has before it.
    rank: int = _MOST_PLACES
    is_certain: bool = False
    summary: str = ""

    @property
    def place(self) -> tuple[int, int]:
        """Sorts below the cursor first, then above it, then the other files."""
        return self.file.place(self.edit.line - self.file.file.first_line)


@dataclass
class Proposals:
    # The nearest edit that is certain. Where there is one, nothing else is looked for.
    certain: Proposal | None = None
    guesses: list[Proposal] = field(default_factory=list)
    # Nearest first.
    blanks: list[Proposal] = field(default_factory=list)
    # The places that are sure to need an edit, whether the client can go there or not.
    sure: int = 0
    passed_over: PassedOver | None = None


def propose(query: EditQuery, project: Project) -> Proposals:
    places, guard, result = Places(query, project), Guard(query), Proposals()
    sure: dict[tuple[str, int, str], Found] = {}
    unsure: dict[object, list[Found]] = {}

    def as_proposal(found: Found) -> Proposal:
        examples = {each: places.ages.get(each, 0) for each in found.examples}
        return Proposal(found.edit, found.file, guard.dismissals(found.edit), {found.kind}, examples)

    def is_allowed(found: Found) -> bool:
        return guard.allows(found, max(places.ages.get(each, 0) for each in found.examples))

    for found in places.consequences():
        project.cancel.check()
        # Whoever dismissed one use of a rename may not want the others.
        if found.is_sure and is_allowed(found) and not guard.dismissals(found.edit):
            sure.setdefault((found.edit.source, found.edit.line, found.kind), found)
            if found.is_certain and _can_reach(found, query):
                project.hurry()
        elif found.is_sure and guard.is_declined(found.edit):
            result.passed_over = result.passed_over or passed_over(as_proposal(found), "declined")
        elif found.kind not in _ONLY_WHERE_SURE and not found.edit.has_blank and _can_reach(found, query):
            unsure.setdefault((found.kind, found.examples[0]), []).append(found)
    result.sure = sum(found.kind != "diagnostic" for found in sure.values())
    for found in sorted(sure.values(), key=lambda each: (not each.is_certain, as_proposal(each).place)):
        if not _can_reach(found, query):
            result.passed_over = _first(result.passed_over, passed_over(as_proposal(found), "out of reach"))
        elif not found.is_certain:
            result.blanks.append(as_proposal(found))
        elif is_safe(found.edit, found.file):
            return replace(result, certain=replace(as_proposal(found), is_certain=True, summary=found.summary))
        else:
            result.passed_over = _first(result.passed_over, passed_over(as_proposal(found), "unsafe"))
    guesses: dict[NextEdit, Proposal] = {}
    for each_rule in chain(map(iter, unsure.values()), places.resemblances()):
        project.cancel.check()
        for rank, found in enumerate(islice(filter(is_allowed, islice(each_rule, _MOST_TRIED)), _MOST_PLACES)):
            proposal = guesses.setdefault(found.edit, as_proposal(found))
            proposal.kinds.add(found.kind)
            proposal.examples |= as_proposal(found).examples
            proposal.rank = min(proposal.rank, rank)
    result.guesses = [it for it in guesses.values() if is_a_pattern(it.edit, it.kinds, it.examples, it.file)]
    return result


def passed_over(proposal: Proposal, cause: Cause) -> PassedOver:
    return PassedOver(proposal.file.file.label, proposal.edit.line, cause)


def _first(earlier: PassedOver | None, other: PassedOver) -> PassedOver:
    """What the user declined themselves is the least news."""
    return earlier if earlier and earlier.cause != "declined" else other


def _can_reach(found: Found, query: EditQuery) -> bool:
    return found.file.number == 0 or (query.jumps if found.file.file.is_closed else query.goes_elsewhere)
