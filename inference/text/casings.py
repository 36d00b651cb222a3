"""A name's words, and the same words in other casings."""

import re
from collections.abc import Callable

WORD_IN_A_NAME = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")
_CASINGS: tuple[Callable[[list[str]], str], ...] = (
    "_".join,
    lambda words: "_".join(words).upper(),
    lambda words: "".join(map(str.title, words)),
    lambda words: words[0] + "".join(map(str.title, words[1:])),
    "-".join,
    " ".join,
    lambda words: " ".join(words).capitalize(),
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in WORD_IN_A_NAME.findall(name)]


def spellings_of(name: str) -> list[str]:
    """Those that could be a variable's, its own first."""
    spellings = (casing(words) for casing in _CASINGS if (words := words_of(name)))
    return list(dict.fromkeys([name, *filter(str.isidentifier, spellings)]))


def with_name(text: str, old: str, new: str) -> list[str]:
    """The text with one name in place of another, in each casing. One word can be several casings, so several."""
    olds, news = words_of(old), words_of(new)
    if not (olds and news):
        return [text]
    pairs = [(old, new), *((casing(olds), casing(news)) for casing in _CASINGS)]
    pattern = "|".join(rf"(?:(?<![a-zA-Z])|(?<=[a-z])(?=[A-Z])){re.escape(each)}(?![a-z])" for each, _ in pairs)

    def replaced(preferred: tuple[str, str]) -> str:
        table = dict([*reversed(pairs), preferred, (old, new)])
        return re.sub(pattern, lambda found: table[found[0]], text)

    return list(dict.fromkeys(map(replaced, pairs)))


def by_analogy(texts: dict[str, str], name: str) -> str:
    """Where the last two names' texts differ only in those names, as `row.id` and `row.title` do, this name's."""
    if len(texts) < 2:
        return ""
    (first, first_text), (last, last_text) = list(texts.items())[-2:]
    if first_text == last_text or last_text.isidentifier():
        return ""
    shared = (each for each in with_name(last_text, last, name) if each in with_name(first_text, first, name))
    return next(shared, "")
