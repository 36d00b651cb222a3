"""What no offer may do, however likely it is."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from smol_lsp.inference.edit_query import EditQuery, Lines, NextEdit
from smol_lsp.inference.edits.examples import Example
from smol_lsp.inference.edits.search import Found, Search
from smol_lsp.inference.edits.words import balance, changes_between, differences, has_word, shape, split, swapped_names
from smol_lsp.inference.text.indentation import indent_width
from smol_lsp.inference.text.languages import Language
from smol_lsp.inference.text.lexer import COMMENT, INERT, STRING, WORDS, lex
from smol_lsp.inference.text.siblings import is_only_statement, key_of, siblings

_VALUE = re.compile(r"(?i)v?\d[\w.]*|true|false")
_FUNCTION = re.compile(r"\b(?:defp?|defn|fn|func?|function|proc|sub)\b")
_NO_BRACE = re.compile(r"\b(?:else|(?:if|for|while) ?\(.*\))\s*$")


class Guard:
    """Keeps out what would take back the user's own edits, was declined, or leaves a pair open."""

    def __init__(self, query: EditQuery) -> None:
        self._declined = query.declined
        self._dismissed = [each for each in query.declined if any(each.source == file.source for file in query.files)]
        # A place that was declined stays so, whatever the model would write there.
        self._declined_places = {replace(each, new=()) for each in query.declined}
        # How many edits ago each line was last written, or removed.
        self._written: dict[tuple[str, str], int] = {}
        self._removed: dict[tuple[str, str], int] = {}
        for number, edit in enumerate(query.edits, 1):
            old, new = _telling(edit.source, edit.old), _telling(edit.source, edit.new)
            self._written |= dict.fromkeys(new - old, len(query.edits) - number)
            self._removed |= dict.fromkeys(old - new, len(query.edits) - number)

    def dismissals(self, edit: NextEdit) -> int:
        changes = changes_between(edit.old, edit.new)
        return sum(not changes.isdisjoint(changes_between(each.old, each.new)) for each in self._dismissed)

    def is_declined(self, edit: NextEdit) -> bool:
        is_place_declined = edit.has_blank and replace(edit.identity, new=()) in self._declined_places
        return is_place_declined or edit.identity in self._declined

    def allows(self, found: Found, age: int) -> bool:
        """`age` is that of its first example."""
        edit = found.edit
        if self.is_declined(edit) or balance("\n".join(edit.old)) != balance("\n".join(edit.new)):
            return False
        old, new = _telling(edit.source, (*edit.old, edit.anchor)), _telling(edit.source, edit.new)
        removed = [self._removed[line] for line in new - old if line in self._removed]
        if found.renames_a_definition:
            # It keeps its name if the user has written it since, or if they renamed its copy.
            taught = _telling(edit.source, tuple(line for each in found.examples for line in each.new))
            is_anew = any(self._written.get(line, age + 1) <= age for line in old - taught)
            if is_anew or (found.kind == "same binding" and new <= taught):
                return False
        if found.is_sure or found.kind == "use":
            # It may be taken back, and holds for the user's own lines too.
            return all(each > age for each in removed)
        return not removed and (found.kind in ("words", "same binding") or self._written.keys().isdisjoint(old))


def is_a_pattern(edit: NextEdit, kinds: set[str], examples: Collection[Example], file: Search) -> bool:
    """One cut, or one changed value, is none yet. Nor does a change to code say anything of a string."""
    if len(examples) < 2 and not edit.new and "parameter" not in kinds:
        return False
    if kinds & {"use", "member", "same binding", "same name", "parameter", "argument"}:
        return True
    touched = _touched(edit.old, edit.new, file.file.language)
    taught = {kind for each in examples for kind in _touched(each.old, each.new, file.file.language)}
    if not touched <= taught | {"comment"} or (len(examples) < 2 and touched == {"value"}):
        return False
    old, new = "".join(edit.old), "".join(edit.new)
    names = [] if file.grammar or shape(old) != shape(new) else swapped_names(old, new)
    if "code" not in touched or all(f"{name}(" in old for name, *_ in names):
        return True
    # With no parse, a variable is followed to the end of its function.
    at = file.starts[edit.line - file.file.first_line + 1]
    starts = (start for each in examples if each.source == edit.source and (start := file.locate(each)) is not None)
    return not all(
        _FUNCTION.search(file.file.text[min(start, at) : max(start, at)].partition("\n")[2]) for start in starts
    )


@lru_cache(maxsize=256)
def _touched(old: Lines, new: Lines, language: Language) -> set[str]:
    """What a change within one line changes."""
    if len(old) != 1 or len(new) != 1:
        return set()
    tokens, kinds, touched = split(old[0]), lex(language, "", old[0]).kinds, set()
    for start, end, _ in differences(tokens, split(new[0])):
        first, gone = len("".join(tokens[:start])), "".join(tokens[start:end])
        inside = set(kinds[first : first + len(gone)] or kinds[max(first - 1, 0) : first + 1])
        is_value = inside <= {STRING, WORDS, INERT} or _VALUE.fullmatch(gone)
        touched.add("comment" if inside == {COMMENT} else "value" if is_value else "code")
    return touched


def is_safe(edit: NextEdit, file: Search) -> bool:
    """The file parses no worse, no block is emptied, no key or line is doubled, and no use loses its definition."""
    lines, first = file.file.lines, edit.line - file.file.first_line
    above, below = lines[:first], lines[first + len(edit.old) :]
    if not edit.new and is_only_statement(above, edit.old, below):
        return False
    if not edit.old and edit.new[0].strip() and _is_out_of_place(edit.new[0], above, below, file):
        return False
    if not file.grammar:
        return True
    start, end = file.starts[first], file.starts[first + len(edit.old)]
    before, after = file.names, file.parse("\n".join([*above, *edit.new, *below]))
    doubled = set(after.tree.doubled_keys(start, start + len("\n".join(edit.new))))
    if after.tree.errors() > before.tree.errors() or (doubled and doubled - set(before.tree.doubled_keys(start, end))):
        return False
    for name in () if edit.new else (each for each in before.within(start, end) if each.home and before.binding(each)):
        alike = [each for each in before.named(name.text) if before.binding(each) == before.binding(name)]
        if (left := [each for each in alike if not start <= each.start < end]) and not any(each.home for each in left):
            return False
    return True


def _is_out_of_place(added: str, above: list[str], below: list[str], file: Search) -> bool:
    """Beside the one statement of an `if` with no braces, a new line would put one of them outside it."""
    headers = (line for line in above[-2:] if indent_width(line) < indent_width(added))
    beside = [each.strip() for each in siblings(reversed(above), added, below)]
    is_doubled = added.strip() in beside or (not file.grammar and key_of(added) in set(map(key_of, beside)) - {""})
    return is_doubled or (file.file.language.line_comment == "//" and any(map(_NO_BRACE.search, headers)))


def _telling(source: str, lines: Lines) -> set[tuple[str, str]]:
    """A lone bracket is in nearly every edit."""
    return {(source, line.strip()) for line in lines if has_word(line)}
