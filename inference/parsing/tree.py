"""Parses a text, and says what its language's query captures there."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.cancel import CancelFlag

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

Span = tuple[int, int]
Match = dict[str, list["Node"]]
_QUERIES = {file.name.removesuffix(".scm"): file for file in files(__package__).joinpath("queries").iterdir()}
# Between two chunks the parser is back in Python, so the other threads get their turn.
_CHUNK_BYTES = 4096


@cache
def grammar_of(language: str) -> "tuple[Language, Query] | None":
    """None where the language has no query, or this platform has no wheel."""
    source = _QUERIES[language].read_text("utf-8") if language in _QUERIES else ""
    header = re.match(r"; grammar: (\w+)\.(\w+)\n(?:; inherits: (.*))?", source)
    if not (header and find_spec("tree_sitter") and find_spec(f"tree_sitter_{header[1]}")):
        return None
    from tree_sitter import Language, Query

    grammar = Language(getattr(import_module(f"tree_sitter_{header[1]}"), header[2])())
    inherited = "".join(_QUERIES[name].read_text("utf-8") for name in (header[3] or "").split())
    return grammar, Query(grammar, inherited + source)


class Tree:
    def __init__(self, grammar: "tuple[Language, Query]", text: str, cancel: CancelFlag, like: "Tree | None") -> None:
        """Only what differs from the tree of a `like` text is parsed."""
        from tree_sitter import Parser, QueryCursor

        self.grammar, self.text, self._cursor = grammar, text, QueryCursor(grammar[1])
        # With a letter for each character beyond ASCII, bytes count as characters do.
        code = self._code = (text if text.isascii() else re.sub(r"[^\0-\x7f]", "x", text)).encode()
        old = {"old_tree": like._edited_into(code)} if like and like.grammar is grammar else {}
        with cancel.interrupting(object):
            self._tree = Parser(grammar[0]).parse(
                lambda at, _: code[at : at + _CHUNK_BYTES], progress_callback=lambda *_: cancel.is_set(), **old
            )

    def matches(self, start: int, end: int) -> list[tuple[int, Match]]:
        """Those that touch the span, each with its pattern's number."""
        self._cursor.set_byte_range(start, end)
        return sorted(self._cursor.matches(self._tree.root_node), key=lambda each: each[0])

    def has_capture(self, name: str) -> bool:
        query = self.grammar[1]
        return name in map(query.capture_name, range(query.capture_count))

    def has_setting(self, name: str) -> bool:
        query = self.grammar[1]
        return any(name in query.pattern_settings(each) for each in range(query.pattern_count))

    def text_of(self, *nodes: "Node") -> str:
        return " ".join(self.text[node.start_byte : node.end_byte] for node in nodes)

    def type_at(self, start: int) -> str:
        """The type that is written for the definition there. Every grammar gives that field one name."""
        node = self._tree.root_node.descendant_for_byte_range(start, start + 1)
        holders = [node.parent, node.parent.parent] if node and node.parent else []
        types = (each.child_by_field_name("type") for each in holders if each and not each.type.endswith("pattern"))
        return next((self.text_of(each).lstrip(": ") for each in types if each and each != node), "")

    def is_unparsed(self, start: int) -> bool:
        node = self._tree.root_node.descendant_for_byte_range(start, start + 1)
        while node and not node.is_error:
            node = node.parent
        return node is not None

    def errors(self) -> int:
        waiting, count = [self._tree.root_node], 0
        for node in waiting:
            count += node.is_error or node.is_missing
            waiting += (child for child in node.children if child.has_error)
        return count

    def doubled_keys(self, start: int, end: int) -> Iterator[str]:
        """The keys and cases in the span that their object, call or switch has twice."""
        for parent, key in self._keys(start, end):
            if parent and Counter(self._keys(*parent.byte_range))[parent, key] > 1:
                yield key

    def _keys(self, start: int, end: int) -> Iterator[tuple["Node | None", str]]:
        for _, match in self.matches(start, end):
            if "entry" in match and start <= match["entry.key"][0].start_byte < end:
                yield match["entry"][0].parent, self.text_of(*match["entry.key"]).strip("\"'")

    def _edited_into(self, code: bytes) -> Any:
        head, tree = Prefix.similarity(self._code, code), self._tree.copy()
        tail = Postfix.similarity(self._code[head:], code[head:])
        places = [(code, head), (self._code, len(self._code) - tail), (code, len(code) - tail)]
        points = [(text.count(b"\n", 0, at), at - text.rfind(b"\n", 0, at) - 1) for text, at in places]
        tree.edit(head, places[1][1], places[2][1], *points)
        return tree
