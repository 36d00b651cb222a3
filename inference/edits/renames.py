"""Follows a name that gave way to another. Where its definition was renamed, its uses are certain."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from smol_lsp.inference.edit_query import NextEdit, WholeEdit
from smol_lsp.inference.edits.examples import Example
from smol_lsp.inference.edits.project import Project
from smol_lsp.inference.edits.references import Symbol, is_member
from smol_lsp.inference.edits.search import Found, Search
from smol_lsp.inference.edits.words import swapped_names, whole_words
from smol_lsp.inference.parsing.names import FILE, Name


@dataclass(eq=False)
class Rename:
    old: str
    new: str
    # Where the user has made it, and the newest example first.
    made: dict[Name, Search] = field(default_factory=dict)
    examples: list[Example] = field(default_factory=list)

    def written_at(self, use: Name, file: Search) -> str:
        """A shorthand keeps the half that isn't renamed."""
        is_value = use.shorthand and any(not it.owner and it.is_meant_by(use, file) == "yes" for it in self._symbols)
        key, value = (self.old, self.new) if is_value else (self.new, self.old)
        return (use.shorthand or self.new).format(key=key, value=value)

    def reason_for(self, use: Name, file: Search) -> str:
        """Why this word may be the next to change. Empty where it is not."""
        answers, names = {each: each.is_meant_by(use, file) for each in self._symbols}, file.names
        if symbol := next((each for each in self.definitions if answers[each] == "yes"), None):
            # An inner variable that has the new name would capture it.
            inner = names.binding(use, [*symbol.definitions, *names.definitions(self.new)])
            is_imported = any("import" in it.marks and names.binding(it) == inner for it in names.definitions(self.old))
            is_free = inner in (None, symbol.binding) or is_imported
            return "use" if is_free or is_member(use) or file is not symbol.file else ""
        if any(answers[each] == "maybe" for each in self.definitions):
            return "member"
        may_define = not use.home or (self._is_novel and "import" not in use.marks)
        if "yes" in answers.values():
            return "same binding" if may_define else ""
        changed = [each.name for each in self._independent]
        is_alike = any(use.roles & name.roles and "key" not in use.roles - name.roles for name in changed)
        is_one_thing = self._independent[0] in self.definitions and "import" not in changed[0].marks
        may_spread = len(changed) > 1 or not (is_one_thing or (names.binding(use) or (FILE, 0))[0] != FILE)
        return "same name" if is_alike and may_spread and (may_define or changed[0].home) else ""

    @cached_property
    def _symbols(self) -> list[Symbol]:
        """One for each binding, by its definition where that was changed."""
        symbols: dict[object, Symbol] = {}
        for name, file in sorted(self.made.items(), key=lambda each: not each[0].home):
            renamed = [each for each, where in self.made.items() if each.home and where is file]
            symbol = Symbol(name, file, [*file.names.definitions(self.old), *renamed])
            symbols.setdefault((file, symbol.binding, symbol.owner, "keyword" in name.roles), symbol)
        return list(symbols.values())

    @cached_property
    def _independent(self) -> list[Symbol]:
        """An import, an override or a keyword had to change with its definition, so it shows no wider pattern."""
        earlier = ((it, self._symbols[:at]) for at, it in enumerate(self._symbols))
        return [it for it, others in earlier if all(each.is_meant_by(it.name, it.file) == "no" for each in others)]

    @cached_property
    def definitions(self) -> list[Symbol]:
        """Those that were renamed."""
        return [each for each in self._symbols if each.name.home and not self._has_a_rival(each)]

    def _has_a_rival(self, symbol: Symbol) -> bool:
        """To change a later assignment or a copy, or to take a name that the scope has already, is no rename."""
        name, file = symbol.name, symbol.file
        was = file.stripped[file.index_of(name.start)].replace(self.new, self.old) if name.home == FILE else None
        old, new = (file.names.definitions(text) for text in (self.old, self.new))
        rivals = [(symbol, it) for it in old if it.start < name.start or file.stripped[file.index_of(it.start)] == was]
        rivals += [(Symbol(name, file, new), it) for it in new if it not in self.made]
        return any(meant.is_meant_by(it, file) == "yes" for meant, it in rivals)

    @cached_property
    def _is_novel(self) -> bool:
        names = (name for file in set(self.made.values()) for name in file.names.named(self.new))
        return all(name in self.made for name in names if name.roles)


def renames_in(examples: Sequence[Example], files: dict[str, Search]) -> list[Rename]:
    """`examples` are oldest first. A line that was changed again counts from each text that it had."""
    lines: dict[object, list[Example]] = {}
    for each in (each for each in examples if len(each.old) == len(each.new) == 1 and files[each.source].grammar):
        lines[each.source, each.line, each.new] = [*lines.pop((each.source, each.line, each.old), []), each]
    renames: dict[tuple[str, str], Rename] = {}
    for example, last in ((each, versions[-1]) for versions in lines.values() for each in versions):
        for old, new, column, is_swap in swapped_names(example.old[0], last.new[0]):
            if (start := (file := files[last.source]).locate(last)) is not None:
                name = file.names.at(start + column, start + column + len(new))
                if name.roles and (is_swap or name.home):
                    renames.setdefault((old, new), Rename(old, new)).made[name] = file
                    renames[old, new].examples.insert(0, example)
    return list(renames.values())


def explain(renames: Sequence[Rename], edit: WholeEdit | NextEdit) -> bool:
    """Whether the edit does nothing but these renames."""
    texts = ["\n".join(edit.old), "\n".join(edit.new)]
    for each in (each for each in renames if each.old in texts[0] and each.new in texts[1]):
        old, new = whole_words(each.old), whole_words(each.new)
        # A shorthand that was written out is joined again.
        texts = [re.sub(f"{old}(?:(?::| as| =) {old}|:)", each.old, re.sub(new, each.old, text)) for text in texts]
    return texts[0] == texts[1]


def files_to_follow(renames: Sequence[Rename], project: Project) -> Iterator[Search]:
    """The open ones first. Only a renamed definition leads into closed ones."""
    seen = set(project.open.values())
    yield from project.open.values()
    for file in (file for each in renames for it in each.definitions for file in it.files_using(each.old)):
        if file not in seen:
            seen.add(file)
            yield file


def follow(renames: Sequence[Rename], certain: set[str], file: Search) -> Iterator[Found]:
    """A line gets all its certain changes at once, and the others one name at a time. `certain` has new names."""
    uses = ((use, each) for each in renames if each.old in file.file.text for use in file.names.named(each.old))
    lines: dict[tuple[int, object], list[tuple[Name, Rename, str]]] = {}
    for use, rename in uses if file.grammar else ():
        if (kind := rename.reason_for(use, file)) and (kind in ("use", "member") or not file.file.is_closed):
            group: object = rename.new in certain if kind == "use" else rename
            lines.setdefault((file.index_of(use.start), group), []).append((use, rename, kind))
    for (index, group), changes in sorted(lines.items(), key=lambda each: file.place(each[0][0])):
        line = file.file.lines[index]
        for use, rename, _ in sorted(changes, key=lambda each: -each[0].start):
            start = use.start - file.starts[index]
            # In Ruby, a shorthand has its colon already.
            rest = line[start + len(use.text) :].removeprefix(":" * bool(use.shorthand))
            line = line[:start] + rename.written_at(use, file) + rest
        (_, rename, kind), defines = changes[0], any(use.home for use, *_ in changes)
        yield Found(kind, file, file.edit(index, 1, (line,)), rename.examples, group is True, defines)
