"""Names that nothing defines: one that is misspelt is replaced, and one that is defined elsewhere is imported."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence

from rapidfuzz import process
from rapidfuzz.distance import OSA

from smol_lsp.inference.edit_query import BLANK, Diagnostic, EditQuery
from smol_lsp.inference.edits.examples import LONGEST_LINE, Example
from smol_lsp.inference.edits.import_lines import with_import
from smol_lsp.inference.edits.imports import import_for
from smol_lsp.inference.edits.modules import go_import
from smol_lsp.inference.edits.references import is_member
from smol_lsp.inference.edits.search import Found, Search
from smol_lsp.inference.edits.standard_names import standard_names
from smol_lsp.inference.edits.words import exchanged, whole_words
from smol_lsp.inference.parsing.names import FILE, LEXICAL, Name
from smol_lsp.inference.text.indentation import indentation

_SHORTEST_MENDED = 4
# From this length, two letters may be wrong.
_LONG_NAME = 8
# In a long paste, only this many new words are looked at.
_MOST_WORDS = 30
_MOST_MENTIONS = 6


def is_unbound(name: Name, file: Search) -> bool:
    """As far as this file shows."""
    is_qualified = "receiver" in name.marks and not name.shorthand
    if not name.roles & LEXICAL or name.home or name.sigil or "import" in name.marks or is_qualified:
        return False
    standard = standard_names(file.file.language)
    is_imported = file.file.language.id == "go" and go_import(name.text, file.file.text)
    return not ((standard and name.text in standard.builtin) or is_imported or file.names.binding(name))


def mend(examples: Sequence[Example], spared: Container[str], query: EditQuery, file: Search) -> Iterator[Found]:
    """For names that those edits wrote, that a diagnostic points at, or by hand that are in the cursor's line."""
    standard = standard_names(file.file.language)
    # Further up, or in another cell, anything may be defined.
    if (
        standard is None
        or not file.grammar
        or file.file.first_line
        or file.path.name.endswith((".ipynb", ".d.ts", ".pyi"))
    ):
        return
    own = Example(file.file.source, (), tuple(file.file.lines[file.start : file.start + 1]), line=query.line)
    suspects = {name: example for example in reversed(examples) for name in _written_by(example, file)}
    suspects = {name: by for name, by in suspects.items() if name.text not in spared and _is_new(name, suspects, file)}
    pointed = [it for each in query.diagnostics if (it := _pointed_at(each, file))]
    in_line = file.names.within(file.starts[file.start], file.starts[file.start + 1]) if query.invoked else []
    for name, example in (dict.fromkeys([*pointed, *in_line], own) | suspects).items():
        if name.text in spared or file.names.tree.is_unparsed(name.start):
            continue
        is_free = is_unbound(name, file)
        if is_free and (found := import_for(name, file, standard, is_reported=name in pointed or query.invoked)):
            summary = f"import {found.whole or found.name}" + f" from {found.module}" * (
                found.module not in ("", name.text)
            )
            yield Found("import", file, with_import(found, file), [example], True, summary=summary)
        elif (is_free or _is_unknown_member(name, file)) and (meant := _meant_by(name, query, file, name in pointed)):
            yield Found("fix", file, file.replaced(name.start, name.start + len(name.text), meant), [example], True)


def rewrites(query: EditQuery, file: Search) -> Iterator[Found]:
    """A line with an error is the model's to write again, but not while the user is typing in it."""
    for each in query.diagnostics:
        index = each.line - file.file.first_line
        line = "".join(file.file.lines[max(index, 0) : index + 1])
        if line.strip() and len(line) <= LONGEST_LINE and not (query.typed is not None and each.line == query.line):
            example = Example(file.file.source, (), (line,), line=each.line)
            yield Found("diagnostic", file, file.edit(index, 1, (indentation(line) + BLANK,)), [example])


def _written_by(example: Example, file: Search) -> list[Name]:
    """The names that the file has seldom, but for that edit. To look up a common one takes long."""
    come = exchanged(example.old, example.new)[1] if example.source == file.file.source else Counter()
    words = [it for it in come if it.isidentifier() and file.word_counts[it] <= come[it] + _MOST_MENTIONS][:_MOST_WORDS]
    if not words or (start := file.locate(example)) is None:
        return []
    found = re.compile(r"\w+").finditer(file.file.text, start, start + len("\n".join(example.new)))
    return [file.names.at(*each.span()) for each in found if each[0] in words][: 2 * _MOST_WORDS]


def _is_new(name: Name, written: Container[Name], file: Search) -> bool:
    """One that was there before is bound in some way that the parse doesn't show."""
    alike = (each for each in file.names.named(name.text) if each.roles == name.roles and not file.names.binding(each))
    return all(each in written for each in alike)


def _pointed_at(diagnostic: Diagnostic, file: Search) -> Name | None:
    if not 0 <= diagnostic.line < len(file.file.lines):
        return None
    start = file.starts[diagnostic.line] + diagnostic.column
    return next(iter(file.names.within(start, file.starts[diagnostic.line + 1])), None)


def _is_unknown_member(name: Name, file: Search) -> bool:
    is_own = file.names.tree.text_of(*name.marks.get("receiver", [])) in ("self", "this") and "member" in name.roles
    return is_own and not name.home and not file.names.definitions(name.text)


def _meant_by(name: Name, query: EditQuery, file: Search, is_reported: bool) -> str:
    """The one closest name that is bound there. Another capital at the start makes another thing, such as its class."""
    text, project = name.text, file.project
    others = (each for each in project.open.values() if each is not file)
    is_known = project.labels_with(text) or any(re.search(whole_words(text), each.file.text) for each in others)
    if len(text) < _SHORTEST_MENDED or (is_known and not (is_reported or query.invoked)):
        return ""
    words = {word for word in file.word_counts if word[0].isupper() == text[0].isupper()} - {text}
    close = process.extract(text, words, scorer=OSA.distance, score_cutoff=1 + (len(text) >= _LONG_NAME), limit=None)
    bound = [(distance, word) for word, distance, _ in close if _is_bound_there(word, name, file)]
    best = [word for distance, word in bound if distance == min(bound)[0]]
    is_at_cursor = query.typed is not None and file.index_of(name.start) == file.start and query.typed.endswith(text)
    # `row2` beside `row1` is a new name, and the start of a name may yet become all of it.
    is_meant = len(best) == 1 and re.sub(r"\d", "", best[0]) != re.sub(r"\d", "", text)
    return best[0] if is_meant and not (is_at_cursor and any(word.startswith(text) for word in words)) else ""


def _is_bound_there(word: str, name: Name, file: Search) -> bool:
    if name.roles & LEXICAL:
        found = file.names.seen_from(name, word)
        # To call the function that is being written is seldom what was meant.
        return found is not None and not (
            found.home == FILE and any(span[0] <= found.start < span[1] for span in name.scopes)
        )
    owner = file.names.owners(name)[:1]
    return any(is_member(each) and file.names.owners(each)[:1] == owner for each in file.names.definitions(word))
