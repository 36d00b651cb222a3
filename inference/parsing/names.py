"""What a word is, where it is bound, and whose call it is in. docs/development.md lists the queries' captures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING

from smol_lsp.inference.parsing.tree import Match, Span, Tree

if TYPE_CHECKING:
    from tree_sitter import Node

FILE: Span = (-1, -1)
LEXICAL = {"variable", "method"}
_ROLES = {*LEXICAL, "member", "keyword", "key", "none"}
# These captures tell of another in their pattern.
_BESIDE = {"receiver", "after", "class.name", "class.base"}
_SELF = {"", "self", "this", "cls", "Self", "super", "base"}
_MOST_USES = 200
_WORD = re.compile(r"\w+(?:-\w+)*")


@dataclass(eq=False)
class Name:
    text: str
    start: int
    roles: set[str] = field(default_factory=set)
    # The captures on it, and on what lies between it and its scope.
    marks: Match = field(default_factory=dict)
    # The scopes that it sees, innermost first, with their captures.
    scopes: dict[Span, Match] = field(default_factory=dict)
    # The scope in which it defines the name, if it does.
    home: Span | None = None
    # In a language where a field and a method may share a name.
    is_field: bool = False
    # Such as `$` or `?`.
    sigil: str = ""
    # For a word that is both a key and its value, how the two are written apart.
    shorthand: str = ""


@dataclass(frozen=True)
class Call:
    names: "Names"
    callee_span: Span
    span: Span
    items: list[Span]
    is_signature: bool

    @property
    def callee(self) -> Name:
        """Looked up late, as most calls that are found only lie around the one that is wanted."""
        return self.names.at(*self.callee_span)


class Names:
    def __init__(self, tree: Tree, cursor: int) -> None:
        self.tree, self.cursor, self.at, self.named = tree, cursor, cache(self._at), cache(self._named)
        # These are looked for further, so that the furthest use has its own too.
        self.definitions = cache(lambda text: [each for each in self._named(text, 2 * _MOST_USES) if each.home])

    def within(self, start: int, end: int) -> list[Name]:
        return [self.at(*found.span()) for found in re.compile(r"\w+").finditer(self.tree.text, start, end)]

    def binding(self, name: Name, definitions: Sequence[Name] | None = None) -> tuple[Span, int] | None:
        """Its scope, and where its definition starts if a later one can shadow that. None where it is unbound."""
        known = self.definitions(name.text) if definitions is None else definitions
        known, weak = [each for each in known if each.home in name.scopes and _is_visible(each, name)], None
        for scope, captures in name.scopes.items():
            here = [each for each in known if each.home == scope]
            marks = {mark for each in here for mark in each.marks}
            if "global" in marks:
                return FILE, 0
            if "nonlocal" in marks:
                continue
            if any("weak" not in each.marks for each in here):
                return scope, max(each.start for each in here) * ("shadows" in marks)
            # Such an assignment makes a variable only where no scope further out has one.
            weak = (scope, 0) if here else weak
            known = [each for each in known if not ("sealed" in captures and "method" not in each.roles)]
        return weak

    def seen_from(self, place: Name, text: str) -> Name | None:
        """The definition that a variable spelt so would have in that place. A local counts from the line after it."""
        for each in sorted(self.definitions(text), key=lambda each: (each.start > place.start, -each.start)):
            variable = replace(place, text=text, roles=LEXICAL, sigil=each.sigil)
            binding = self.binding(variable)
            if binding and binding[0] == each.home and each.roles & LEXICAL:
                is_local = each.home != FILE and "class" not in each.scopes[each.home]
                is_assigned = re.match(r"[^\n(){]*=(?!>)[^\n;{]*\Z", self.tree.text[each.start : place.start])
                if not is_assigned and (each.start < place.start or not is_local):
                    return each
        return None

    def declaration(self, definition: Name) -> str:
        """A type stands beside the definition, as in `a: Mail`, `Mail a` and `a = Mail()`."""
        start, text = definition.start, self.tree.text
        before = re.split(r"[\n,(;{]", text[max(start - 80, 0) : start])[-1]
        return before + re.split(r"[\n,();{]", text[start : start + 200])[0]

    def owners(self, name: Name) -> list[str]:
        """Words that may name its class or module: first its receiver or the class that it is in."""
        nodes = name.marks.get("receiver", []) if "member" in name.roles else []
        if "import" in name.marks:
            return _WORD.findall(self.tree.text_of(*nodes))
        if (last := _last_word(self.tree.text_of(*nodes))) is None or last[1] in _SELF:
            around = next((each for each in name.scopes.values() if "class" in each), {})
            return _WORD.findall(self.tree.text_of(*around.get("class.name", []), *around.get("class.base", [])))
        definitions = self.receivers(name)
        return [last[1], *(word for each in definitions for word in _WORD.findall(self.declaration(each)))]

    def receivers(self, member: Name) -> list[Name]:
        """The definitions of the last name in its receiver."""
        nodes = member.marks.get("receiver", [])
        if (last := _last_word(self.tree.text_of(*nodes))) is None:
            return []
        receiver = self.at(*(nodes[0].start_byte + at for at in last.span(1)))
        alike = (each for each in self.definitions(receiver.text) if each.roles & receiver.roles or each.is_field)
        return [each for each in alike if "member" in receiver.roles or self.binding(each) == self.binding(receiver)]

    def calls(self, start: int, end: int) -> Iterator[Call]:
        """The calls and signatures that touch the span, innermost first."""
        matches = (match for _, match in self.tree.matches(start, end) if "callee" in match)
        lists = [(match, (match.get("parameters") or match["arguments"])[0]) for match in matches]
        for match, node in sorted(lists, key=lambda each: each[1].end_byte - each[1].start_byte):
            items = [span for each in node.named_children if "comment" not in each.type for span in _items(each)]
            if callee := re.compile(r"\w+").search(self.tree.text, *match["callee"][0].byte_range):
                yield Call(self, callee.span(), node.byte_range, items, "parameters" in match)

    def _named(self, text: str, most: int = _MOST_USES) -> list[Name]:
        """The nearest to the cursor."""
        found = re.finditer(rf"{re.escape(text)}(?<!\w{re.escape(text)})(?!\w)", self.tree.text)
        return [self.at(*each.span()) for each in sorted(found, key=lambda it: abs(it.start() - self.cursor))[:most]]

    def _at(self, start: int, end: int) -> Name:
        name, text, around = Name(self.tree.text[start:end], start), self.tree.text, dict[Span, Match]()
        for pattern, match in self.tree.matches(start, end):
            for capture, node in ((capture, nodes[0]) for capture, nodes in match.items() if capture not in _BESIDE):
                if not node.start_byte <= start < node.end_byte:
                    continue
                marks = {key: nodes for key, nodes in match.items() if node in nodes or key in _BESIDE}
                around.setdefault(node.byte_range, {}).update(marks)
                if capture in _ROLES:
                    settings, before = self.tree.grammar[1].pattern_settings(pattern), text[node.start_byte : start]
                    is_code = "after" not in settings or re.search(f"{settings['after']}$", before)
                    name.roles, name.shorthand = (
                        (_ROLES - {"none"}) & marks.keys() if is_code else set(),
                        settings.get("shorthand") or "",
                    )
                    name.sigil = "" if settings else before + text[end : node.end_byte]
        _place(name, sorted(around.items(), key=lambda each: each[0][1] - each[0][0]))
        name.is_field = "field" in name.marks and not text.startswith(("(", "::<"), end)
        return name


def _items(node: "Node") -> list[Span]:
    """Go's `a, b int` is two parameters."""
    *others, last = node.children_by_field_name("name") or [node]
    is_several = others and node.child_by_field_name("type")
    return (
        [*(each.byte_range for each in others), (last.start_byte, node.end_byte)] if is_several else [node.byte_range]
    )


def _last_word(receiver: str) -> re.Match[str] | None:
    bare = re.sub(r"(?s)[(<{\[].*[)>}\]]", lambda inside: " " * len(inside[0]), receiver)
    return re.search(r"(\w+)\W*$", bare)


def _place(name: Name, around: list[tuple[Span, Match]]) -> None:
    is_outside = False
    for span, marks in around:
        is_scope = bool(marks.keys() & {"scope", "function", "class"}) and "transparent" not in marks
        if is_scope and not is_outside:
            name.scopes[span] = marks
        name.marks = name.marks if name.scopes else marks | name.marks
        is_outside = "outer" in marks or (is_outside and not is_scope)
    name.scopes[FILE] = {"shared": []} if any("shared" in marks for _, marks in around) else {}
    if "define" in name.marks and "assigned" not in name.marks:
        homes = (span for span, marks in name.scopes.items() if "hoisted" not in name.marks or "scope" not in marks)
        name.home = FILE if "toplevel" in name.marks and "local" not in name.marks else next(homes)


def _is_visible(definition: Name, use: Name) -> bool:
    after, home = definition.marks.get("after"), definition.home or FILE
    is_hidden = "hidden" in use.scopes[home] and home != next(iter(use.scopes))
    is_alike = definition.sigil == use.sigil and bool(definition.roles & use.roles & LEXICAL)
    return is_alike and not is_hidden and (definition is use or not after or after[0].end_byte <= use.start)
