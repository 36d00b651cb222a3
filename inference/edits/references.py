"""Whether a word means a given definition, and which files might have such a word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from smol_lsp.inference.edits.modules import module_behind, names_file, package_of, parts_of, wildcards_in
from smol_lsp.inference.edits.project import MOST_CLOSED_FILES
from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.edits.standard_names import standard_names
from smol_lsp.inference.edits.words import split
from smol_lsp.inference.parsing.names import FILE, LEXICAL, Call, Name
from smol_lsp.inference.text.casings import words_of

# A member is only a "maybe" where the text doesn't show its receiver's type.
Answer = Literal["yes", "maybe", "no"]


@dataclass(frozen=True, eq=False)
class Symbol:
    name: Name
    file: Search
    # Those of its spelling in that file. While a rename is under way, those of both spellings.
    definitions: Sequence[Name]
    _known_rivals: dict[str, list["Symbol"]] = field(default_factory=dict)

    @cached_property
    def binding(self) -> object:
        return self.file.names.binding(self.name, self.definitions)

    @cached_property
    def owner(self) -> str:
        """The class of a member's definition."""
        return "".join(self.file.names.owners(self.name)[:1]) if self.name.home and is_member(self.name) else ""

    @cached_property
    def _class(self) -> "Symbol | None":
        """Where that is at the top of this file, or in Go of this folder."""
        own = [each for each in self.file.names.named(self.owner) if each.roles & LEXICAL]
        definition = next((each for each in own if each.home), replace(own[0], home=FILE) if own else None)
        is_known = definition and definition.home == FILE and "import" not in definition.marks
        return Symbol(definition, self.file, [definition]) if definition and is_known else None

    @property
    def _is_shared(self) -> bool:
        return "shared" in self.name.scopes[FILE]

    def files_using(self, spelling: str) -> Iterator[Search]:
        """The open files with that word, and the closed ones in which it could mean this."""
        name, path, project = self.name, self.file.path, self.file.project
        is_seen_elsewhere = self.owner or (name.home == FILE and "import" not in name.marks)
        if is_seen_elsewhere and len(project.labels_with(spelling)) <= MOST_CLOSED_FILES:
            return project.holding(spelling)
        if self.owner:
            return project.holding_both(spelling, self.owner)
        if is_seen_elsewhere:
            words = (re.split(r"\W", part)[-1] for part in (*parts_of(path)[-1:], path.parent.name))
            naming = {label for word in words if word for label in project.labels_with(word)}
            folder = "".join(f"{part}/" for part in path.parent.parts)
            return project.holding(spelling, lambda label: label in naming or label.startswith(folder))
        # A parameter is a keyword in its function's calls.
        signatures = [each for each in _enclosing(name, self.file) if each.is_signature and name.home]
        if signatures and self.file.names.tree.has_capture("keyword"):
            return project.holding_both(spelling, signatures[-1].callee.text)
        return project.holding(spelling, lambda _: False)

    def is_meant_by(self, use: Name, file: Search) -> Answer:
        name, is_here = self.name, file is self.file
        if "keyword" in use.roles:
            return "yes" if self._is_passed_to(_enclosing(use, file), file) else "no"
        if use.sigil != name.sigil or (is_member(use) and self.owner and use.is_field != name.is_field):
            return "no"
        is_lexical = bool(use.roles & name.roles & LEXICAL)
        binding = file.names.binding(use, self.definitions if is_here else None)
        if is_lexical and is_here and binding == self.binding:
            return "yes"
        is_inherited = is_lexical and not binding and not any("hidden" in marks for marks in use.scopes.values())
        if self.owner and (is_member(use) or is_inherited):
            return self._as_a_member(use, file)
        if name.home != FILE or "import" in name.marks or is_member(name):
            return "no"
        if is_lexical and binding and "import" not in use.marks:
            imports = (each for each in file.names.definitions(use.text) if "import" in each.marks)
            return next((self.is_meant_by(each, file) for each in imports if file.names.binding(each) == binding), "no")
        if is_lexical and self._is_shared and not (binding or is_here):
            return "yes" if self.file.path.parent == file.path.parent else self._from_another_folder(use, file)
        modules = [module_behind(use, file.names)] if "member" in use.roles else wildcards_in(file) * (not binding)
        if is_here:
            # Rust's tests are a module within the file.
            return "yes" if "member" in use.roles and modules in (["super"], ["self"]) and len(use.scopes) > 1 else "no"
        answers = {names_file(each, file, self.file, self._is_shared) for each in modules if each and use.roles}
        return "yes" if "yes" in answers or ("perhaps" in answers and not self._rivals(use.text)) else "no"

    def _from_another_folder(self, use: Name, file: Search) -> Answer:
        """Java's tests are in their code's package, and a wildcard imports it. C and Ruby have no folders' names."""
        own, other = (package_of(each) for each in (self.file, file))
        if own:
            is_seen = file.path.suffix == ".java" and (own == other or f"import {own}.*;" in file.file.text)
            return "yes" if is_seen else "no"
        return "no" if self._rivals(use.text) else "maybe"

    def _rivals(self, spelling: str) -> list["Symbol"]:
        """The other things of that name, and of its kind, that the project defines."""
        if spelling not in self._known_rivals:
            project = self.file.project
            files = {
                self.file,
                *(self.files_using(spelling) if self.owner else project.holding(spelling, is_urgent=True)),
            }
            others = (Symbol(each, file, ()) for file in files for each in file.names.definitions(spelling))
            self._known_rivals[spelling] = [each for each in others if self._is_a_rival(each)]
        return self._known_rivals[spelling]

    def _is_a_rival(self, other: "Symbol") -> bool:
        if self.owner:
            return other.owner not in ("", self.owner)
        is_top_level = other.name.home == FILE and not other.owner and "import" not in other.name.marks
        return is_top_level and other.file is not self.file

    def _as_a_member(self, use: Name, file: Search) -> Answer:
        owners, has_receiver = file.names.owners(use), "receiver" in use.marks
        if "key" in use.roles and not has_receiver:
            return "maybe" if "key" in self.name.roles and self.owner in file.file.text else "no"
        if self.owner in owners:
            return "yes" if self._has_its_class(use, file) else "no"
        receivers = file.names.receivers(use)
        types = {word for each in receivers for word in split(file.names.tree.type_at(each.start))}
        if types := {word for word in types if word[0].isupper() and word != "Any"}:
            return "maybe" if any(map(self._is_extended_by, types)) else "no"
        # A variable that is imported, or that the file never defines, is most often a module. Rust has `::` for those.
        is_plain = [file.names.tree.text_of(*use.marks.get("receiver", []))] == owners[:1]
        is_module = is_plain and file.path.suffix != ".rs" and all("import" in each.marks for each in receivers)
        if not has_receiver or is_module or self._rivals(use.text):
            return "no"
        # An object is often called after its class. But many a library has a `close` or a `name`.
        is_called_so = words_of(owners[0])[-1:] == words_of(self.owner)[-1:] if owners else False
        standard = standard_names(file.file.language)
        is_telling = len(words_of(use.text)) > 1 and not (standard and use.text in standard.methods)
        return "yes" if is_called_so and is_telling else "maybe" if is_called_so or is_telling else "no"

    def _has_its_class(self, use: Name, file: Search) -> bool:
        """Another module, or a library, may have a class of that name too."""
        if self._class is None:
            return True
        lines = {file.index_of(each.start) for each in (use, *file.names.receivers(use))}
        mentions = [each for each in file.names.named(self.owner) if each.roles]
        mentions = [each for each in mentions if file.index_of(each.start) in lines] or mentions[:1]
        is_beside = file is self.file or (self._is_shared and file.path.parent == self.file.path.parent)
        is_here = is_beside and all(each.roles & LEXICAL for each in mentions)
        return is_here or any(self._class.is_meant_by(each, file) != "no" for each in mentions)

    def _is_extended_by(self, other: str) -> bool:
        """Or aliased, or embedded: its definition names this one's class at once."""
        pattern = rf"\b(?:class|interface|type) {other}\b[^\n]*(?:\n\s*\*?)?\b{self.owner}\b"
        return any(re.search(pattern, each.file.text) for each in self.file.project.holding_both(other, self.owner))

    def _is_passed_to(self, calls: list[Call], file: Search) -> bool:
        """A field is a keyword of its class, and a parameter of its function."""
        functions = [each.callee for each in _enclosing(self.name, self.file) if each.is_signature and self.name.home]
        for callee in (call.callee for call in calls if not call.is_signature):
            called = "".join(file.names.owners(callee)[:1]) if callee.text == "cls" else callee.text
            named = (
                Symbol(it, self.file, self.file.names.definitions(called)) for it in functions if it.text == called
            )
            is_field = called == self.owner and "receiver" not in self.name.marks
            if is_field or any(callee.text == "cls" or each.is_meant_by(callee, file) != "no" for each in named):
                return True
        return False


def is_own_definition(symbol: Symbol) -> bool:
    """To import another name may be to import another thing."""
    return not ("import" in symbol.name.marks and "member" in symbol.name.roles)


def is_member(name: Name) -> bool:
    is_bound_too = "import" in name.marks or bool(name.shorthand and name.home and "receiver" not in name.marks)
    return ("member" in name.roles and not is_bound_too) or "class" in name.scopes.get(name.home or FILE, {})


def _enclosing(name: Name, file: Search) -> list[Call]:
    """The innermost. A constructor's signature is both its own and its class's."""
    calls = [each for each in file.names.calls(name.start, name.start + 1) if each.span[0] <= name.start < each.span[1]]
    return [each for each in calls if each.span == calls[0].span]
