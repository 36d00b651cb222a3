"""Whether a word in an open file means a given definition."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.parsing.names import FILE, LEXICAL, Call, Name

# A member is only a "maybe" where the text doesn't show its receiver's type.
Answer = Literal["yes", "maybe", "no"]


@dataclass(frozen=True, eq=False)
class Symbol:
    name: Name
    file: Search
    # Those of its spelling in that file. While a rename is under way, those of both spellings.
    definitions: Sequence[Name]

    @cached_property
    def binding(self) -> object:
        return self.file.names.binding(self.name, self.definitions)

    @cached_property
    def owner(self) -> str:
        """The class of a member's definition."""
        return "".join(self.file.names.owners(self.name)[:1]) if self.name.home and is_member(self.name) else ""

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
        if is_here or name.home != FILE or "import" in name.marks or is_member(name):
            return "no"
        if is_lexical and binding and "import" not in use.marks:
            imports = (each for each in file.names.definitions(use.text) if "import" in each.marks)
            return next((self.is_meant_by(each, file) for each in imports if file.names.binding(each) == binding), "no")
        path, is_shared = PurePosixPath(self.file.file.source), "shared" in name.scopes[FILE]
        if is_lexical and is_shared and not binding:
            return "yes" if path.parent == PurePosixPath(file.file.source).parent else "maybe"
        stem = path.name.partition(".")[0]
        module = path.parent.name if is_shared or stem in ("__init__", "index", "mod") else stem
        return "yes" if "member" in use.roles and module in file.names.owners(use) else "no"

    def _as_a_member(self, use: Name, file: Search) -> Answer:
        owners, has_receiver = file.names.owners(use), "receiver" in use.marks
        if "key" in use.roles and not has_receiver:
            return "maybe" if "key" in self.name.roles else "no"
        if self.owner in owners:
            return "yes"
        others = (Symbol(each, where, ()) for where in {file, self.file} for each in where.names.definitions(use.text))
        is_ambiguous = any(other.owner not in ("", self.owner) for other in others)
        # A variable that is imported, or that the file never defines, is most often a module.
        receivers = [each for word in owners[:1] for each in file.names.named(word) if each.roles]
        is_unbound = bool(receivers) and all(each.roles == {"variable"} and not each.home for each in receivers)
        is_module = is_unbound or any("import" in each.marks and each.home for each in receivers)
        return "maybe" if has_receiver and not (is_ambiguous or is_module) else "no"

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
