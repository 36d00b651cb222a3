"""What to pass for a new parameter or field: something that is in scope."""

import re
from collections.abc import Iterator

from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.edits.words import split
from smol_lsp.inference.parsing.names import FILE, Name
from smol_lsp.inference.text.casings import spellings_of

# A type that says nothing of what a variable is for.
_PLAIN_TYPE = re.compile(r"(?:String|Integer|Long|Double|Boolean|Object|Any|Option|Optional|Vec|List|Array|[A-Z])$")


def from_scope(name: str, type_text: str, place: Name, file: Search) -> str:
    """A variable or a field of that name, or else the only variable of that type. Empty where there is none."""
    spellings, names = spellings_of(name), file.names
    if found := next(
        filter(None, (_variable(each, place, file) for each in spellings if each[0].islower() or each == name)), None
    ):
        return _passed(found.text, names.declaration(found), type_text)
    if field := next((each for spelling in spellings for each in _fields(spelling, place, file)), ""):
        return _passed(field, "", type_text)
    types = [word for word in split(type_text) if word[0].isupper()]
    if len(types) != 1 or _PLAIN_TYPE.match(types[0]):
        return ""
    lines = {file.index_of(each.start) for each in names.named(types[0])}
    beside = {word for index in lines for word in split(file.file.lines[index]) if word.isidentifier()}
    visible = filter(None, (_variable(word, place, file) for word in beside - {types[0]}))
    alike = [
        each for each in visible if each.home != FILE and _bare(names.tree.type_at(each.start)) == _bare(type_text)
    ]
    return _passed(alike[0].text, names.declaration(alike[0]), type_text) if len(alike) == 1 else ""


def is_valid_at(text: str, place: Name, file: Search) -> bool:
    """Whether each variable in it is bound there, or is one that this file never defines."""
    code = re.sub(r"""(["']).*?\1|^\w+\s*[=:]""", "", text)
    variables = (word for word in re.findall(r"(?<![\w.])[a-z_]\w*", code) if file.names.definitions(word))
    return all(file.names.seen_from(place, word) for word in variables)


def _variable(spelling: str, place: Name, file: Search) -> Name | None:
    """A module or a function of that name is no value."""
    found = file.names.seen_from(place, spelling)
    is_module = found and "import" in found.marks and "receiver" not in found.marks
    return None if found is None or is_module or "callee" in found.marks else found


def _fields(spelling: str, place: Name, file: Search) -> Iterator[str]:
    """As the file spells it elsewhere, on an object that is at hand here too."""
    names = file.names
    classes, function = _around(place, "class"), _around(place, "function")
    for use in (use for each in (spelling, f"_{spelling}") for use in names.named(each) if "receiver" in use.marks):
        receiver = names.tree.text_of(*use.marks["receiver"])
        if receiver in ("self", "this"):
            header = file.file.text[slice(*function[-1])].partition("{")[0] if function else "static"
            has_self = "static" not in header if receiver == "this" else bool(re.search(r"\bself\b", header))
            is_at_hand = has_self and bool(classes) and classes[:1] == _around(use, "class")[:1]
        else:
            here, there = (
                names.seen_from(each, receiver) if receiver.isidentifier() else None for each in (place, use)
            )
            is_at_hand = bool(here and there and "import" not in here.marks and names.tree.type_at(here.start))
            is_at_hand = is_at_hand and names.declaration(here or use) == names.declaration(there or use)
        if is_at_hand and "member" in use.roles and "callee" not in use.marks:
            yield f"{receiver}.{use.sigil}{use.text}"


def _around(name: Name, capture: str) -> list[tuple[int, int]]:
    return [span for span, marks in name.scopes.items() if capture in marks]


def _passed(value: str, declaration: str, type_text: str) -> str:
    """Rust borrows what is not a reference yet."""
    borrow = re.match(r"&(?:'\w+ )?(mut )?", type_text)
    return f"&{borrow[1] or ''}{value}" if borrow and "&" not in declaration else value


def _bare(type_text: str) -> str:
    return re.sub(r"^&(?:'\w+ )?(?:mut )?", "", type_text)
