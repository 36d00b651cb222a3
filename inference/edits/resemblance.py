"""Rules that make an edit again where the text looks the same. They need no parse."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

from smol_lsp.inference.edit_query import NextEdit
from smol_lsp.inference.edits.analogy import added_alike, changed_alike, moved_with
from smol_lsp.inference.edits.examples import LONGEST_LINE, Example
from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.edits.words import differences, has_word, split, whole_words
from smol_lsp.inference.text.lexer import STRING, lex

_LEAST_SIMILAR = 55
Pairs = tuple[tuple[str, str], ...]
Rule = Callable[[Search], Iterator[NextEdit]]


@lru_cache(maxsize=64)
def rules(example: Example) -> list[tuple[str, object, Rule]]:
    """Each with its kind, and a key that is equal for rules that find the same."""
    if not example.old:
        return [("added", example, partial(_additions, example))]
    if len(example.old) != 1 or len(example.new) != 1:
        return [("replaced" if example.new else "deleted", (example.old, example.new), partial(_same_lines, example))]
    (old,), (new,) = example.old, example.new
    found = [(kind, pairs, partial(_replacements, pairs, old)) for kind, pairs in _changed_words(old, new)]
    return [*found, ("changed alike", (old, new), partial(_changed_alike, old, new))]


def _changed_words(old: str, new: str) -> Iterator[tuple[str, Pairs]]:
    """The changed words alone, and then with the word before or after them."""
    tokens = split(old.strip())
    words = [index for index, token in enumerate(tokens) if has_word(token)]
    pairs: dict[str, dict[tuple[str, str], None]] = {"words": {}, "after a word": {}, "before a word": {}}
    for start, end, text in differences(tokens, split(new.strip())):
        # An added item needs the mark that ends its list. A suffix, such as `.value`, needs none.
        after_word = max((at for at in words if at < start), default=0), end + text.startswith((",", " "))
        before_word = max(start - text.endswith(", "), 0), min((at + 1 for at in words if at >= end), default=None)
        for kind, (first, last) in zip(pairs, [(start, end), after_word, before_word], strict=True):
            pairs[kind]["".join(tokens[first:last]), "".join([*tokens[first:start], text, *tokens[end:last]])] = None
    return ((kind, tuple(each)) for kind, each in pairs.items() if all(has_word(text) for text, _ in each))


def _replacements(pairs: Pairs, example: str, file: Search) -> Iterator[NextEdit]:
    # Text that is wrapped already stays as it is, and so does a string where the example changed code.
    table = {new: new for old, new in pairs if old in new} | dict(pairs)
    pattern = "|".join(map(whole_words, sorted(table, key=len, reverse=True)))
    is_code = lex(file.file.language, "", example).kinds[example.find(pairs[0][0])] != STRING

    def replaced(found: re.Match[str]) -> str:
        kinds = lex(file.file.language, "", found.string).kinds[max(found.start() - 1, 0) : found.end() + 1]
        return found[0] if is_code and set(kinds) == {STRING} else table[found[0]]

    return _rewritten(partial(re.sub, pattern, replaced), file.holding([old for old, _ in pairs]), file)


def _changed_alike(old: str, new: str, file: Search) -> Iterator[NextEdit]:
    similar = sorted({*file.similar_to(old, _LEAST_SIMILAR), *file.shaped_like(old)}, key=file.place)
    return _rewritten(partial(changed_alike, old, new), similar, file)


def _rewritten(rewrite: Callable[[str], str], indexes: Iterable[int], file: Search) -> Iterator[NextEdit]:
    for index in indexes:
        if len(line := file.file.lines[index]) <= LONGEST_LINE and (new := rewrite(line)) != line:
            yield file.edit(index, 1, (new,))


def _same_lines(example: Example, file: Search) -> Iterator[NextEdit]:
    wanted = [line.strip() for line in example.old]
    longest = max(wanted, key=len)
    for first in (index - wanted.index(longest) for index in file.holding([longest])):
        if first >= 0 and file.stripped[first : first + len(wanted)] == wanted:
            new = tuple(moved_with(example.old[0], file.file.lines[first], line) for line in example.new)
            yield file.edit(first, len(wanted), new)


def _additions(example: Example, file: Search) -> Iterator[NextEdit]:
    for index in file.similar_to(example.above, _LEAST_SIMILAR):
        line = file.file.lines[index]
        added = added_alike(example.above, example.new[0], line) if len(line) <= LONGEST_LINE else ""
        if added and added.strip() not in file.stripped[index + 1 : index + 3]:
            yield file.edit(index + 1, 0, (added,), line)
