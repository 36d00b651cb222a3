"""The fields, variants, initialisers and arms of a file, each with the list that it is in."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from smol_lsp.inference.parsing.tree import Span, Tree

if TYPE_CHECKING:
    from tree_sitter import Node

_KINDS = ("declared", "variant", "initialiser", "arm")


@dataclass(frozen=True)
class Entry:
    # Both without a comma after them, and the key without quotes.
    key: str
    text: str
    key_start: int
    span: Span
    captures: frozenset[str]
    group: "Node"

    @property
    def owner(self) -> Span | None:
        """The name of the type, or of the constant, that lists it."""
        node: Node | None = self.group
        while node and not (node.child_by_field_name("name") and node != self.group):
            node = node.parent
        name = node.child_by_field_name("name") if node else None
        return name.byte_range if name else None


def entries_in(tree: Tree, start: int, end: int) -> list[Entry]:
    """Those whose key touches the span."""
    found: dict[int, Entry] = {}
    for _, match in tree.matches(start, end):
        node, key = next((match[kind][0] for kind in _KINDS if kind in match), None), match.get("entry.key")
        if node and key and (group := node.parent) and key[0].start_byte < end and start < key[0].end_byte:
            # A union of three types is a union of two, and a type.
            while group.parent and group.parent.type == group.type:
                group = group.parent
            at, text = key[0].start_byte, tree.text_of(node).rstrip().removesuffix(",")
            captures = frozenset(match) | (found[at].captures if at in found else frozenset())
            span = node.start_byte, node.start_byte + len(text)
            found[at] = Entry(tree.text_of(*key).strip("\"'"), text, at, span, captures, group)
    return [found[at] for at in sorted(found)]


def siblings_of(entry: Entry, tree: Tree) -> list[Entry]:
    """With the entry itself."""
    return [each for each in entries_in(tree, *entry.group.byte_range) if each.group == entry.group]
