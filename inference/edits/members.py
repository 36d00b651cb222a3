"""A new field is wanted in each initialiser of its type, and a new variant in each match that lists the others."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.edit_query import BLANK
from smol_lsp.inference.edits.arguments import OPTIONAL, ListChange
from smol_lsp.inference.edits.examples import Example
from smol_lsp.inference.edits.references import Symbol
from smol_lsp.inference.edits.search import Found, Search
from smol_lsp.inference.edits.values import from_scope
from smol_lsp.inference.edits.words import balance, exchanged, split, whole_words
from smol_lsp.inference.parsing.entries import Entry, entries_in, siblings_of
from smol_lsp.inference.parsing.names import Name
from smol_lsp.inference.text.casings import by_analogy, with_name

# More is a whole type, or a rewrite.
_MOST_LINES = 16
_DECLARING = frozenset({"declared", "variant"})
_RECORD = re.compile(r"@.*(?:dataclass|attrs?\.|define|frozen)|NamedTuple|BaseModel")
# Such a case goes on into the next, so nothing may come between them.
_FALLS_THROUGH = re.compile(r"(?s)case\b(?!.*(?:->|\b(?:break|return|throw|continue|yield)\b)).*:")
_PAYLOAD = re.compile(r"[({]")


@dataclass(frozen=True)
class NewMember:
    example: Example
    file: Search
    entry: Entry
    # Those that it joins, but for any that are as new.
    others: Sequence[Entry]

    @property
    def owner(self) -> str:
        return self.file.file.text[slice(*span)] if (span := self.entry.owner) else ""

    @property
    def follows(self) -> str:
        return next((each.key for each in reversed(self.others) if each.key_start < self.entry.key_start), "")


def added_by(examples: Sequence[Example], files: dict[str, Search]) -> list[NewMember]:
    """An edit that also takes a word away may be a rename, or a rewrite."""
    added: list[NewMember] = []
    for example in (each for each in examples if len(each.new) <= _MOST_LINES):
        file, (gone, come) = files[example.source], exchanged(example.old, example.new)
        start = None if not file.grammar or any(map(str.isidentifier, gone)) else file.locate(example)
        end = len("\n".join(example.new))
        for entry in () if start is None else entries_in(file.names.tree, start, start + end):
            is_new = (
                split(entry.key)[:1] and split(entry.key)[0] in come and entry.key not in split("".join(example.old))
            )
            if is_new and entry.captures & _DECLARING:
                added.append(NewMember(example, file, entry, ()))
    new = {(each.file, each.entry.key_start) for each in added}
    members = []
    for each in added:
        siblings = siblings_of(each.entry, each.file.names.tree)
        alike = [it for it in siblings if it.captures & each.entry.captures & _DECLARING]
        members.append(replace(each, others=[it for it in alike if (each.file, it.key_start) not in new]))
    return [each for each in members if each.others]


def as_a_parameter(member: NewMember) -> ListChange | None:
    """The fields of a record, such as a dataclass, are its constructor's parameters."""
    names, entry = member.file.names, member.entry
    if "record" not in entry.captures or not entry.owner:
        return None
    owner, field = names.at(*entry.owner), _key_of(entry, member.file)
    line = member.file.index_of(owner.start)
    is_a_record = _RECORD.search("\n".join(member.file.file.lines[max(line - 1, 0) : line + 1]))
    if (
        not is_a_record
        or "callee" in owner.marks
        or "ClassVar" in entry.text
        or len(field.scopes) > len(owner.scopes) + 1
    ):
        return None
    function, before = Symbol(owner, member.file, names.definitions(owner.text)), [it.text for it in member.others]
    index = sum(each.key_start < entry.key_start for each in member.others)
    others = [_key_of(each, member.file) for each in member.others]
    return ListChange(member.example, owner.text, function, True, before, index, entry.text, True, others, field)


def follow(member: NewMember) -> Iterator[Found]:
    is_variant, project = "variant" in member.entry.captures, member.file.project
    required = [each.key for each in member.others if is_variant or not OPTIONAL.search(each.text)]
    if not required or not (is_variant or member.owner) or (OPTIONAL.search(member.entry.text) and not is_variant):
        return
    word = (re.findall(r"\w+", required[-1]) or ["_"])[0]
    for file in project.holding_both(word, member.owner or word):
        touching = (entries_in(file.names.tree, it.start, it.start + 1) for it in file.names.named(word))
        uses = {each.group: each for found in touching for each in found if not each.captures & _DECLARING}
        for use in uses.values():
            listed = siblings_of(use, file.names.tree)
            found = (_arm if "arm" in use.captures else _initialiser)(member, required, listed, file)
            if found and (is_variant or "arm" not in use.captures):
                yield found


def _arm(member: NewMember, required: Collection[str], listed: list[Entry], file: Search) -> Found | None:
    """It is modelled on the last arms that have one variant each."""
    name, patterns = member.entry.key, " ".join(each.key for each in listed)
    arms = {key: each for each in listed for key in required if re.search(whole_words(key), each.key)}
    if len(arms) < len(required) or re.search(whole_words(name), patterns):
        return None
    key, last = max(arms.items(), key=lambda each: each[1].key_start)
    use = file.names.within(last.key_start + last.key.find(key), last.key_start + len(last.key))[:1]
    is_qualified = bool(use and "receiver" in use[0].marks and member.owner)
    if member.owner not in file.names.owners(use[0]) if is_qualified else len(required) < 2:
        return None
    single = [it for it, each in arms.items() if sum(each.span == other.span for other in arms.values()) == 1]
    texts = {each: arms[each].text for each in single}
    text = _like_the_others(texts, name, last.key_start - last.span[0] + len(last.key))
    has_payload = _PAYLOAD.search(last.key) or (
        _PAYLOAD.search(member.entry.text) and not all(_PAYLOAD.search(each.text) for each in member.others)
    )
    if has_payload or not text:
        text = last.text[: last.key_start - last.span[0] + last.key.find(key)].partition("\n")[0] + name + BLANK
    has_commas = any(file.file.text.startswith(",", each.span[1]) for each in listed)
    above = arms.get(member.follows, last)
    if file.file.language.id not in ("python", "go") and _FALLS_THROUGH.match(above.text):
        text = text.partition(name)[0] + name + BLANK
    edit = file.added_after(above.span, text, "," * (has_commas and not above.text.endswith("}")))
    return Found("variant", file, edit, [member.example], not edit.has_blank)


def _like_the_others(texts: dict[str, str], name: str, head_length: int) -> str:
    """What the last two have in common, with a blank for the rest. Arms that do the same say nothing of a third."""
    if len(texts) < 2:
        return ""
    first, last = (with_name(text, key, name)[0] for key, text in list(texts.items())[-2:])
    whole, key = by_analogy(texts, name), list(texts)[-1]
    if whole and with_name(texts[key][head_length:], key, name)[0] != texts[key][head_length:]:
        return whole
    before, after = split(first), split(last)
    head = Prefix.similarity(before, after)
    tail = Postfix.similarity(before[head:], after[head:])
    start, end = "".join(after[:head]), "".join(after[len(after) - tail :])
    is_one_line = first.count("\n") == last.count("\n") == (start + end).count("\n")
    return start + BLANK + end if first != last and is_one_line and not any(balance(start + end)) else ""


def _initialiser(member: NewMember, required: Collection[str], listed: list[Entry], file: Search) -> Found | None:
    name, keys, last = member.entry.key, {each.key for each in listed}, listed[-1]
    # Anything else in the list, such as `..base`, may bring the field.
    is_plain = len(listed) == sum("comment" not in each.type for each in last.group.named_children)
    if not (is_plain and set(required) <= keys <= {each.key for each in member.others}):
        return None
    place = _key_of(last, file)
    is_typed = "receiver" in place.marks
    if member.owner not in (file.names.owners(place) if is_typed else split(file.file.text) * (len(keys) > 1)):
        return None
    values = {each.key: each.text.partition(":")[2].strip() or each.key for each in listed}
    type_text = member.file.names.tree.type_at(member.entry.key_start)
    value = from_scope(name, type_text, place, file) or by_analogy(values, name) or BLANK
    if value == BLANK and "optional" in member.entry.captures:
        return None
    above = next((each for each in listed if each.key == member.follows), last)
    edit = file.added_after(above.span, initialiser(name, value, listed, file), ",")
    return Found("field", file, edit, [member.example], value != BLANK)


def initialiser(key: str, value: str, listed: Sequence[Entry], file: Search) -> str:
    """With the quotes of the others, and as a shorthand where the language has one and the others don't avoid it."""
    quote = re.match(r"""["']?""", listed[-1].text)
    is_spelt_out = any(re.fullmatch(r"(\w+):\s*\1", each.text) for each in listed)
    if key == value and file.names.tree.has_setting("shorthand") and not is_spelt_out:
        return key
    return f"{quote[0]}{key}{quote[0]}: {value}" if quote else ""


def _key_of(entry: Entry, file: Search) -> Name:
    return file.names.within(entry.key_start, entry.span[1] + 1)[0]
