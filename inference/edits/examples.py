"""Whole edits become examples: one line changed, one added, or a few deleted or replaced."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

from rapidfuzz import fuzz

from smol_lsp.inference.edit_query import Lines, WholeEdit
from smol_lsp.inference.edits.words import balance, changes_between, has_word

LONGEST_LINE = 240
_LEAST_ALIKE = 50
_MOST_OLD_LINES = 8
_MOST_NEW_LINES = 4
_MOST_PAIRED_LINES = 40
_MOST_FROM_ONE_EDIT = 8
_MOST_EDITS = 24


@dataclass(frozen=True)
class Example(WholeEdit):
    """A whole edit that is small enough to be made again."""

    # Whether its edit did nothing else.
    is_whole: bool = False


def without_undone(edits: Sequence[WholeEdit]) -> list[WholeEdit]:
    """An edit and its undo leave each other out, as do a cut and its paste."""
    kept: list[WholeEdit] = []
    for edit in edits[-_MOST_EDITS:]:
        undone = [each for each in kept if (each.source, each.old, each.new) == (edit.source, edit.new, edit.old)]
        kept = [each for each in kept if each is not undone[-1]] if undone else [*kept, edit]
    return kept


def still_meant(edits: Sequence[WholeEdit], texts: Mapping[str, str]) -> list[Example]:
    """Newest first. One that takes back an earlier change is no example, nor is one whose line is gone."""
    made, meant = set[tuple[str, str]](), []
    for example in (each for edit in without_undone(edits) for each in examples_in(edit)[-_MOST_FROM_ONE_EDIT:]):
        changes = changes_between(example.old, example.new)
        if not any((new, old) in made for old, new in changes):
            made.update(changes)
            meant += [example] * all(line.strip() in texts[example.source] for line in example.new)
    return meant[::-1]


def composed(examples: Iterable[Example]) -> dict[Example, Example]:
    """For a line that was changed again, the change from its first text, by the last one. Oldest first."""
    firsts: dict[tuple[str, Lines], Lines] = {}
    result = {}
    for each in (each for each in examples if len(each.old) == len(each.new) == 1):
        first = firsts[each.source, each.new] = firsts.pop((each.source, each.old), each.old)
        if first not in (each.old, each.new):
            result[each] = replace(each, old=first)
    return result


@lru_cache(maxsize=256)
def examples_in(edit: WholeEdit) -> tuple[Example, ...]:
    parts = (each for each in _parts(edit) if (each.old, each.new) != (edit.old, edit.new))
    return tuple(filter(_teaches, [*parts, Example(**vars(edit), is_whole=True)]))


def _teaches(example: Example) -> bool:
    old, new = "\n".join(example.old), "\n".join(example.new)
    most_new_lines = _MOST_NEW_LINES if example.old else 1
    if len(example.new) > most_new_lines or len(example.old) > _MOST_OLD_LINES:
        return False
    if not has_word(old if example.old else new):
        return False
    if any(len(line) > LONGEST_LINE for line in (*example.old, *example.new)):
        return False
    # Whoever deletes one of two equal lines wants the other.
    if not new and {old.strip()} & {example.above.strip(), example.below.strip()}:
        return False
    return "".join(old.split()) != "".join(new.split()) and balance(old) == balance(new)


def _parts(edit: WholeEdit) -> Iterator[Example]:
    """Lines that were replaced by unlike ones are no part."""
    old, new = edit.old, edit.new
    if max(len(old), len(new)) > _MOST_PAIRED_LINES:
        return
    around = (edit.above, *new, edit.below)
    corners = [(-1, -1), *_paired(old, new), (len(old), len(new))]
    for (old_before, new_before), (old_at, new_at) in pairwise(corners):
        deleted, added = old[old_before + 1 : old_at], new[new_before + 1 : new_at]
        if bool(deleted) != bool(added):
            yield Example(
                edit.source, deleted, added, around[new_before + 1], around[new_at + 1], edit.line + new_before + 1
            )
        if old_at < len(old):
            yield Example(
                edit.source, (old[old_at],), (new[new_at],), around[new_at], around[new_at + 2], edit.line + new_at
            )


def _paired(old: Lines, new: Lines) -> Iterator[tuple[int, int]]:
    matcher = SequenceMatcher(None, [line.strip() for line in old], [line.strip() for line in new], autojunk=False)
    for _, start, end, first, last in matcher.get_opcodes():
        if end - start == last - first == 1:
            yield start, first
        else:
            yield from _most_alike(old, new, range(start, end), range(first, last))


def _most_alike(old: Lines, new: Lines, olds: range, news: range) -> Iterator[tuple[int, int]]:
    """The closest pair, and then those on each side of it."""
    scored = ((fuzz.ratio(old[i].strip(), new[j].strip()), -i, -j) for i in olds for j in news)
    score, minus_i, minus_j = max(scored, default=(0, 0, 0))
    if score < _LEAST_ALIKE:
        return
    i, j = -minus_i, -minus_j
    yield from _most_alike(old, new, range(olds.start, i), range(news.start, j))
    yield i, j
    yield from _most_alike(old, new, range(i + 1, olds.stop), range(j + 1, news.stop))
