"""Gathers the places that the user's last edits broke, and those that resemble them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditQuery, NextEdit
from smol_lsp.inference.edits import arguments, renames
from smol_lsp.inference.edits.examples import Example, examples_in, still_meant
from smol_lsp.inference.edits.guard import Guard, is_a_pattern, is_safe
from smol_lsp.inference.edits.references import is_own_definition
from smol_lsp.inference.edits.resemblance import Rule, rules
from smol_lsp.inference.edits.search import Found, Search
from smol_lsp.inference.parsing.names import Names

_MOST_EXAMPLES = 16
# A rename is given up after this many other edits.
_RENAMES_FOLLOWED = 8
# Each rule proposes its first few places, and tries this many to find them.
_MOST_PLACES = 3
_MOST_TRIED = 40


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

    @property
    def place(self) -> tuple[int, int]:
        """Sorts below the cursor first, then above it, then the other files."""
        return self.file.place(self.edit.line - self.file.file.first_line)


def propose(query: EditQuery, parsed: dict[str, Names], cancel: CancelFlag) -> list[Proposal]:
    starts = [query.line - query.files[0].first_line, *[0] * len(query.files)]
    files = {file.source: Search(file, at, starts[at], parsed, cancel) for at, file in enumerate(query.files)}
    ages = {each: len(query.edits) - at for at, edit in enumerate(query.edits, 1) for each in examples_in(edit)}
    guard, proposals = Guard(query), dict[NextEdit, Proposal]()
    for places in _places(query, ages, files):
        cancel.check()
        tried = islice(places, _MOST_TRIED)
        allowed = (each for each in tried if guard.allows(each, max(map(ages.__getitem__, each.examples))))
        for rank, found in enumerate(islice(allowed, _MOST_PLACES)):
            proposal = proposals.setdefault(found.edit, Proposal(found.edit, found.file, guard.dismissals(found.edit)))
            proposal.kinds.add(found.kind)
            proposal.examples |= {each: ages[each] for each in found.examples}
            proposal.rank = min(proposal.rank, rank)
            if found.is_certain and not proposal.dismissals and is_safe(found.edit, found.file):
                return [replace(proposal, is_certain=True)]
    return [each for each in proposals.values() if is_a_pattern(each.edit, each.kinds, each.examples, each.file)]


def _places(query: EditQuery, ages: dict[Example, int], files: dict[str, Search]) -> Iterator[Iterator[Found]]:
    """Those of each rule in turn. What the parse explains teaches the other rules nothing."""
    searched = list(files.values())[: None if query.goes_elsewhere else 1]
    recent = still_meant(query.edits, {source: each.file.text for source, each in files.items()})[:_MOST_EXAMPLES]
    known = renames.renames_in(list(ages), files)
    followed = [each for each in known if min(map(ages.__getitem__, each.examples)) < _RENAMES_FOLLOWED]
    renamed = [each for each in followed if any(map(is_own_definition, each.definitions))]
    # Where a definition was rewritten as well, its uses may need more than the new name.
    edits = ((each, query.edits[-1 - ages[example]]) for each in renamed for example in each.examples)
    certain = {each.new for each, edit in edits if renames.explain(renamed, edit)}
    by_reason: dict[object, list[Found]] = {}
    for file in searched:
        found = list(renames.follow(followed, certain, file))
        yield (each for each in found if each.is_certain)
        for each in found:
            by_reason.setdefault((each.kind, each.examples[0]), []).append(each)
    yield from map(iter, by_reason.values())

    changes = [each for example in recent for each in arguments.changes_in(example, files[example.source])]
    for change in {(each.callee, each.is_signature, each.item): each for each in changes}.values():
        yield arguments.follow(change, changes, searched)
    alike: dict[tuple[str, object], tuple[Rule, list[Example]]] = {}
    explained = arguments.of_one_function(changes)
    for example in (each for each in recent if each not in explained and not renames.explain(known, each)):
        for kind, key, rule in rules(example):
            alike.setdefault((kind, key), (rule, []))[1].append(example)
    for (kind, _), (rule, taught) in alike.items():
        places = (Found(kind, file, edit, taught) for file in searched for edit in rule(file))
        yield (each for each in places if not renames.explain(known, each.edit))
