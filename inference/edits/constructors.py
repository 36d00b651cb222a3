"""A constructor's parameter, its field and the line that stores one in the other come together."""

import re
from collections.abc import Iterator

from smol_lsp.inference.edit_query import NextEdit
from smol_lsp.inference.edits.arguments import OPTIONAL, ListChange, items_of, spliced
from smol_lsp.inference.edits.members import NewMember, initialiser
from smol_lsp.inference.edits.search import Found, Search
from smol_lsp.inference.edits.words import whole_words
from smol_lsp.inference.parsing.entries import Entry, entries_in, siblings_of
from smol_lsp.inference.parsing.names import Name
from smol_lsp.inference.parsing.tree import Span
from smol_lsp.inference.text.casings import with_name, words_of

_CONSTRUCTOR = re.compile(r"__init__|constructor|initialize|__construct|new(?:_\w+)?|[nN]ew[A-Z]\w*|New")
# In TypeScript, whose entries end before the semicolon, that is any field that can't be undefined.
_MUST_BE_SET = re.compile(r"\b(?:final|readonly)\b|^(?!.*(?:;|!|undefined|static|declare)).*:")
_ASSIGNMENT = re.compile(r"(?P<object>(?:self|this)\.|@|\$this->)?[_#]?(?P<field>\w+)\s*=\s*(?P<value>[^=].*?);?")


def after_a_parameter(change: ListChange) -> Iterator[Found]:
    """It is stored, and its field is declared, as the nearest other parameter's are."""
    file, parameter = change.function.file, change.parameter
    is_constructor = _CONSTRUCTOR.fullmatch(change.callee) or change.callee in file.names.owners(change.function.name)
    if not (is_constructor and change.is_added and parameter and parameter.home) or "member" in parameter.roles:
        return
    uses = _uses(parameter, file)
    nearest = [*reversed(change.others[: change.index]), *change.others[change.index :]]
    stores = ((other, use) for other in nearest if other for use in _uses(other, file) if _field_at(use, file))
    other, store = next(stores, (None, None))
    if not (other and store):
        yield from (Found("stored", file, each, [change.example], True) for each in _first_store(parameter, file))
        return
    field = _field_at(store, file)
    if not uses:
        yield Found("stored", file, _stored_like(store, parameter.text, file), [change.example], True)
    declared = _declaration(field, store, file)
    if declared and all(_field_at(each, file) for each in uses):
        key = with_name(declared.key, other.text, parameter.text)[0]
        # Fields that are exported start with a capital, however many words they have.
        key = key[0].upper() + key[1:] if declared.key[0].isupper() else key
        type_text = file.names.tree.type_at(parameter.start)
        is_missing = all(words_of(each.key) != words_of(key) for each in siblings_of(declared, file.names.tree))
        # A field may own what the parameter only borrows.
        if is_missing and type_text[:1] != "&" and not OPTIONAL.search(declared.text):
            text = _retyped(declared.text, declared.key_start, declared.key, key, type_text, file)
            separator = "," * file.file.text.startswith(",", declared.span[1])
            yield Found("stored", file, file.added_after(declared.span, text, separator), [change.example], True)


def after_a_field(member: NewMember) -> Iterator[Found]:
    """Where the one constructor takes each of the other fields that have no value, it takes this one too."""
    file, names, entry = member.file, member.file.names, member.entry
    if "declared" not in entry.captures or "record" in entry.captures or OPTIONAL.search(entry.text):
        return
    others = [each.key for each in member.others if not OPTIONAL.search(each.text)]
    callees = (each for each in names.named(member.owner) if "callee" in each.marks)
    calls = {it.span: it for each in callees for it in names.calls(each.start, each.start + 1) if it.is_signature}
    signatures = [each for each in calls.values() if each.callee.text == member.owner]
    if len(signatures) != 1 or not others or not _MUST_BE_SET.search(entry.text):
        return
    items = items_of(signatures[0])
    defined = {span: each for span in items for each in names.within(*span) if each.home}
    stored = {_field_at(use, file): span for span, each in defined.items() for use in _uses(each, file)}
    name, body = entry.key.lstrip("_#"), next((each.home for each in defined.values()), None)
    if not body or any(each.lstrip("_#") not in stored for each in others):
        return
    if not re.search(whole_words(name) + "|" + whole_words(entry.key), file.file.text[slice(*body)]):
        span = stored[others[-1].lstrip("_#")]
        like = defined[span]
        text = _retyped(items[span], like.start, like.text, name, names.tree.type_at(entry.key_start), file)
        index = list(items).index(span) + 1
        edit = file.replaced(*spliced(file, signatures[0].span, list(items), index, text))
        yield Found("stored", file, edit, [member.example], not OPTIONAL.search(items[span]))


def _uses(parameter: Name, file: Search) -> list[Name]:
    alike = (each for each in file.names.named(parameter.text) if each is not parameter and "variable" in each.roles)
    return [each for each in alike if file.names.binding(each) == file.names.binding(parameter)]


def _field_at(use: Name, file: Search) -> str:
    """The field of that name which this use is stored in, by an assignment or an initialiser."""
    entry, found = _initialiser_at(use, file), _ASSIGNMENT.fullmatch(file.stripped[file.index_of(use.start)])
    is_assigned = found and found["value"] == use.text and (found["object"] or found["field"] != use.text)
    field = entry.key if entry else found["field"].lstrip("_") if found and is_assigned else ""
    return field if words_of(field) == words_of(use.text) else ""


def _initialiser_at(use: Name, file: Search) -> Entry | None:
    start, end = file.starts[file.index_of(use.start)], use.start + len(use.text)
    entries = (each for each in entries_in(file.names.tree, start, end) if "initialiser" in each.captures)
    return next((it for it in entries if it.span[1] == end and it.text.rpartition(":")[2].strip() == use.text), None)


def _stored_like(store: Name, name: str, file: Search) -> NextEdit:
    if entry := _initialiser_at(store, file):
        key = name[0].upper() + name[1:] if entry.key[0].isupper() else name
        return file.added_after(entry.span, initialiser(key, name, siblings_of(entry, file.names.tree), file), ",")
    span = _statement(file.index_of(store.start), file)
    return file.added_after(span, with_name(file.file.text[slice(*span)], store.text, name)[0])


def _first_store(parameter: Name, file: Search) -> Iterator[NextEdit]:
    """With no other to follow, it goes above the first field that is set, where fields need no declaration."""
    assert parameter.home
    first, last = map(file.index_of, parameter.home)
    for index in () if _uses(parameter, file) else range(first + 1, last + 1):
        found, line = _ASSIGNMENT.match(file.stripped[index]), file.file.lines[index]
        if found and found["object"]:
            start = file.starts[index] + line.index(found["object"])
            field = file.names.within(start + len(found["object"]), file.starts[index + 1])[0]
            if not _declaration(field.text, field, file) and "super" not in file.file.text[start : parameter.home[1]]:
                lead, end = line[: line.index(found["field"], start - file.starts[index])], ";" * line.endswith(";")
                yield file.edit(index, 0, (f"{lead}{parameter.text} = {parameter.text}{end}",), line)
            return


def _declaration(field: str, store: Name, file: Search) -> Entry | None:
    """Of the field that is set there."""
    entry = _initialiser_at(store, file)
    place = file.names.at(entry.key_start, entry.key_start + len(entry.key)) if entry else None
    around = next((marks for marks in store.scopes.values() if "class" in marks), {})
    owners = file.names.owners(place) if place else [file.names.tree.text_of(*around.get("class.name", []))]
    for definition in (each for spelling in (field, f"_{field}") for each in file.names.definitions(spelling)):
        for each in entries_in(file.names.tree, definition.start, definition.start + 1):
            if "declared" in each.captures and each.owner and file.file.text[slice(*each.owner)] in owners:
                return each
    return None


def _retyped(text: str, start: int, old: str, new: str, type_text: str, file: Search) -> str:
    """A declaration of `old`, which is at `start`, becomes one of `new`. Its annotations are its own."""
    old_type = file.names.tree.type_at(start)
    text = re.sub(r"@\w+(?:\([^)]*\))?\s+|\s*`.*`", "", text)
    table = {old: new} | ({old_type: type_text} if old_type and type_text else {})
    return re.sub("|".join(map(whole_words, sorted(table, key=len, reverse=True))), lambda it: table[it[0]], text)


def _statement(index: int, file: Search) -> Span:
    start = file.starts[index] + file.file.lines[index].index(file.stripped[index])
    return start, start + len(file.stripped[index])
