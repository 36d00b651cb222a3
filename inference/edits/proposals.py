"""Finds the places where the user's last edits could be made again."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Protocol

from rapidfuzz import fuzz

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditQuery, Lines, NextEdit, OpenFile
from smol_lsp.inference.edits.analogy import added_alike, changed_alike, moved_with
from smol_lsp.inference.edits.arguments import argument_rules
from smol_lsp.inference.edits.examples import LONGEST_LINE, Example, examples_in, without_undone
from smol_lsp.inference.edits.guard import Guard
from smol_lsp.inference.edits.renames import renamed_names, renames
from smol_lsp.inference.edits.replacements import Replacement, replacements
from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.edits.words import changed_span

_MOST_EXAMPLES = 16
# Each rule proposes its first few places, and tries this many to find them.
_MOST_PLACES = 3
_MOST_TRIED = 40
_LEAST_SIMILAR = 55
_LEAST_SIMILAR_DELETED = 75


class Rule(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def needles(self) -> tuple[str, ...]:
        """In lower case. A line that the rule changes holds one of them."""

    def rewrite(self, line: str) -> str: ...


@dataclass
class Proposal:
    edit: NextEdit
    file: OpenFile
    # Sorts below the cursor first, then above it, then the other files.
    place: tuple[int, int]
    kinds: set[str] = field(default_factory=set)
    # Each example that leads to it, with the number of edits made since. Newest first.
    examples: list[tuple[Example, int]] = field(default_factory=list)
    # The fewest places that any of its rules has before it.
    rank: int = _MOST_PLACES
    # How many others were made.
    rivals: int = 0


def propose(query: EditQuery, cancel: CancelFlag) -> list[Proposal]:
    own, *others = query.files
    files = [Search(own, 0, query.line - own.first_line)]
    files += [Search(file, number, 0) for number, file in enumerate(others, 1) if query.goes_elsewhere]
    guard = Guard(query)
    proposals: dict[NextEdit, Proposal] = {}
    # Edits that were made many times have the same rules.
    found: dict[object, list[tuple[Search, NextEdit]]] = {}
    examples = list(islice(_examples(query), _MOST_EXAMPLES))
    renamed = _renamed(examples)
    for example, age in examples:
        cancel.check()
        for kind, rule in _rules(example):
            if (kind, rule) not in found:
                matches = ((file, edit) for file in files for edit in _matches(kind, rule, file))
                tried = ((file, _with_renames(edit, renamed)) for file, edit in islice(matches, _MOST_TRIED))
                allowed = ((file, edit) for file, edit in tried if guard.allows(edit, kind))
                found[kind, rule] = list(islice(allowed, _MOST_PLACES))
            for rank, (file, edit) in enumerate(found[kind, rule]):
                place = file.place(edit.line - file.file.first_line)
                proposal = proposals.setdefault(edit, Proposal(edit, file.file, place))
                proposal.kinds.add(kind)
                proposal.rank = min(proposal.rank, rank)
                if not proposal.examples or proposal.examples[-1][0] is not example:
                    proposal.examples.append((example, age))
    return [replace(proposal, rivals=len(proposals) - 1) for proposal in proposals.values()]


def _examples(query: EditQuery) -> Iterator[tuple[Example, int]]:
    """Newest first. One that takes back an earlier change is no example, nor is one whose line is gone."""
    kept, texts = without_undone(query.edits), {file.source: file.text for file in query.files}
    examples = [(example, len(kept) - 1 - number) for number, edit in enumerate(kept) for example in examples_in(edit)]
    made: set[tuple[str, str]] = set()
    forward = []
    for example, age in examples:
        changes = changes_between(example.old, example.new)
        if any((new, old) in made for old, new in changes):
            continue
        made.update(changes)
        if all(line.strip() in texts.get(example.source, "") for line in example.new):
            forward.append((example, age))
    return reversed(forward)


def _renamed(examples: Sequence[tuple[Example, int]]) -> Replacement | None:
    """The names that were changed more than once."""
    lines = (("\n".join(example.old), "\n".join(example.new)) for example, _ in examples)
    counts = Counter(pair for old, new in lines for pair in renamed_names(old, new))
    pairs = tuple(pair for pair, count in counts.items() if count > 1)
    return Replacement("words", pairs) if pairs else None


def _with_renames(edit: NextEdit, renamed: Replacement | None) -> NextEdit:
    """A line that needs two changes gets both."""
    return replace(edit, new=tuple(map(renamed.rewrite, edit.new))) if renamed else edit


@lru_cache(maxsize=256)
def changes_between(old: Lines, new: Lines) -> frozenset[tuple[str, str]]:
    """Each text that went, with what came in its place."""
    before, after = ("\n".join(line.strip() for line in lines) for lines in (old, new))
    start, end, text = changed_span(before, after)
    return frozenset([(before[start:end].strip(), text.strip()), *renamed_names(before, after)])


@lru_cache(maxsize=64)
def _rules(example: Example) -> tuple[tuple[str, Rule | Example], ...]:
    if not example.new:
        return ("deleted", example), ("deleted alike", example)
    if not example.old:
        return ("added below", example), ("added above", example)
    if len(example.old) > 1 or len(example.new) > 1:
        return (("replaced", example),)
    (old,), (new,) = example.old, example.new
    rules: Iterator[Rule] = chain(replacements(old, new), renames(old, new), argument_rules(old, new))
    return *((rule.kind, rule) for rule in rules), ("changed alike", example)


def _matches(kind: str, rule: Rule | Example, file: Search) -> Iterator[NextEdit]:
    if not isinstance(rule, Example):
        return _rewritten(rule.rewrite, file.holding(rule.needles), file)
    if kind == "changed alike":
        similar = sorted(
            {*file.similar_to(rule.old[0], _LEAST_SIMILAR), *file.shaped_like(rule.old[0])}, key=file.place
        )
        return _rewritten(partial(changed_alike, rule.old[0], rule.new[0]), similar, file)
    if kind == "deleted alike":
        similar = file.similar_to(rule.old[0], _LEAST_SIMILAR_DELETED) if len(rule.old) == 1 else []
        return (file.edit(index, 1, ()) for index in _short(file, similar))
    return _same_lines(rule, file) if rule.old else _additions(rule, kind == "added below", file)


def _rewritten(rewrite: Callable[[str], str], indexes: list[int], file: Search) -> Iterator[NextEdit]:
    for index in _short(file, indexes):
        if (new := rewrite(file.file.lines[index])) != file.file.lines[index]:
            yield file.edit(index, 1, (new,))


def _same_lines(example: Example, file: Search) -> Iterator[NextEdit]:
    wanted = [line.strip() for line in example.old]
    longest = max(wanted, key=len)
    for index in file.holding([longest.lower()]):
        first = index - wanted.index(longest)
        if first >= 0 and file.stripped[first : first + len(wanted)] == wanted:
            new = tuple(moved_with(example.old[0], file.file.lines[first], line) for line in example.new)
            yield file.edit(first, len(wanted), new)


def _additions(example: Example, is_below: bool, file: Search) -> Iterator[NextEdit]:
    anchor, lines = example.above if is_below else example.below, file.file.lines
    for index in _short(file, file.similar_to(anchor, _LEAST_SIMILAR)):
        added, at = added_alike(anchor, example.new[0], lines[index]), index + is_below
        beside = file.stripped[at : at + 2] if is_below else file.stripped[max(at - 2, 0) : at]
        is_there = any(fuzz.ratio(added.strip(), near) > 90 for near in beside)
        if not is_there:
            yield file.edit(at, 0, (added,), lines[index])


def _short(file: Search, indexes: list[int]) -> Iterator[int]:
    return (index for index in indexes if len(file.file.lines[index]) <= LONGEST_LINE)
