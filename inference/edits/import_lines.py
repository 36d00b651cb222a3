"""Writes an import as the file writes its others: into a list that is there, or on a line among its like."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from smol_lsp.inference.edit_query import NextEdit
from smol_lsp.inference.edits.arguments import spliced
from smol_lsp.inference.edits.imports import Import, family_of
from smol_lsp.inference.edits.modules import QUOTED, imported_from, resolved, statement_of
from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.parsing.names import Name
from smol_lsp.inference.parsing.tree import Span

# What must stay above the first import: a package clause, directives, a docstring, and a comment that stands apart.
_HEADER = re.compile(
    r"""(?ms) \A.*?^package\ [^\n]*\n
    | \A(?: \s* (?: (?:\#!|//!|from\ __future__|["']use\ ) [^\n]*\n | r?(["']{3}).*?\1\n
                  | (?:(?:\#|//)[^\n]*\n)+(?=\n) | /\*(?:(?!\*/).)*\*/\n(?=\n) ) )*""",
    re.VERBOSE,
)
_STARTS_AN_IMPORT = re.compile(r"""(?m)^(?:import\b|from\s|use\s|const\s.*require\(|const\s\{$|\t(?:\S+\s)?"[^"]+"$)""")

_SCRIPT_IMPORT = re.compile(r"(?m)^(?:import |\} from |const .*require\().*")
# How a list may be sorted: constants, classes and then the rest, as isort does; by letter; and capitals first.
_SORTINGS: tuple[Callable[[str], Any], ...] = (
    lambda name: (not name.isupper(), not name[0].isupper(), name.casefold()),
    str.casefold,
    str,
)


@dataclass(frozen=True)
class _Statement:
    span: Span
    text: str


def with_import(wanted: Import, file: Search) -> NextEdit:
    statements = _statements(file)
    return _merged(wanted, statements, file) or _on_its_own_line(wanted, statements, file)


def _statements(file: Search) -> list[_Statement]:
    """Those at the top level."""
    starts = (each.end() - 1 for each in _STARTS_AN_IMPORT.finditer(file.file.text))
    matches = (match for at in starts for _, match in file.names.tree.matches(at, at + 1) if "import" in match)
    spans = {match["import"][0].byte_range for match in matches}
    if family_of(file) == "go":
        single = re.finditer(r"(?m)^import (?=[^(])", file.file.text)
        spans |= {
            (each.end(), file.file.text.index("\n", each.end()))
            for each in single
            if "\n" in file.file.text[each.end() :]
        }
    return [_Statement(span, file.file.text[slice(*span)]) for span in sorted(spans)]


def _merged(wanted: Import, statements: list[_Statement], file: Search) -> NextEdit | None:
    def is_beside(name: Name) -> bool:
        if not (name.home and "member" in name.roles and "import" in name.marks) or file.file.text.startswith(
            "::", name.start + len(name.text)
        ):
            return False
        module, is_type = imported_from(name, file.names), statement_of(name, file.names).startswith("import type")
        place = resolved(module, file.path)
        is_same = module == wanted.module or (place is not None and place == resolved(wanted.module, file.path))
        return is_same and (is_type == wanted.is_type or (wanted.is_type and _has_inline_types(name, file)))

    # Some projects give each name a line.
    modules = re.findall(r"(?m)^from (\S+) import \w+$", file.file.text)
    if wanted.whole or family_of(file) in ("go", "java") or len(set(modules)) < len(modules):
        return None
    for statement in statements:
        last_word = re.findall(r"\w+|$", wanted.module.removesuffix(".js"))[-2:][0]
        if last_word in statement.text and (listed := list(filter(is_beside, file.names.within(*statement.span)))):
            text, first = file.file.text, listed[0]
            # `type` belongs to the name after it.
            spans = [(it.start - 5 * text.endswith("type ", 0, it.start), it.start + len(it.text)) for it in listed]
            names = [each.text for each in listed]
            sortings = _SORTINGS[family_of(file) == "javascript" :]
            order = next((each for each in sortings if names == sorted(names, key=each)), lambda _: 0)
            index = sum(order(each) <= order(wanted.name) for each in names)
            if text.endswith("::", 0, first.start):
                return file.replaced(*spans[0], "{" + ", ".join(sorted([first.text, wanted.name])) + "}")
            item = "type " * (wanted.is_type and _has_inline_types(first, file)) + wanted.name
            return file.replaced(*spliced(file, statement.span, spans, index, item))
    return None


def _has_inline_types(imported: Name, file: Search) -> bool:
    return bool(re.search(r"[{,]\s*type \w", statement_of(imported, file.names)))


def _on_its_own_line(wanted: Import, statements: list[_Statement], file: Search) -> NextEdit:
    family, line = family_of(file), _line(wanted, statements, file)
    if not statements:
        found = _HEADER.match(file.file.text)
        index = file.index_of(found.end() if found else 0)
        below = [""] * bool("".join(file.file.lines[index : index + 1]).strip())
        return file.edit(index, 0, (*[""] * bool(index), f"import {line}" if family == "go" else line, *below))
    order = _order(line, file)
    alike = [each for each in statements if _order(each.text, file)[0] == order[0]]
    above = [each for each in alike or statements if _order(each.text, file) <= order]
    beside = above[-1] if above else (alike or statements)[0]
    first, last = map(file.index_of, beside.span)
    lead = file.file.text[file.starts[first] : beside.span[0]]
    # Python and Go leave a line between the standard library's imports and the others.
    gap = [""] * (not alike and family in ("python", "go"))
    # An attribute or a comment belongs to the statement below it.
    if above or (first and file.stripped[first - 1].startswith(("#[", "// @"))):
        return file.edit(last + 1, 0, (*gap, lead + line), file.file.lines[last])
    return file.edit(first, 0, (lead + line, *gap), file.file.lines[first])


def _line(wanted: Import, statements: list[_Statement], file: Search) -> str:
    name, module, whole = wanted.name, wanted.module, wanted.whole
    lines = {
        "python": f"import {whole}" if whole else f"from {module} import {name}",
        "rust": f"use {module}::{name};",
        "java": f"import {module}.{name};",
        "go": f'{whole} "{module}"'.lstrip(),
    }
    if family_of(file) in lines:
        return lines[family_of(file)]
    like = (
        "\n".join(each.text for each in statements) or "\n".join(_SCRIPT_IMPORT.findall(wanted.like)) or file.file.text
    )
    quote, end = (found[0][0] if (found := QUOTED.search(like)) else '"'), ";" * bool(re.search(r"(?m);$", like))
    listed = whole or (f"{{{name}}}" if re.search(r"(?:import|const|type) \{\w", like) else f"{{ {name} }}")
    if "require(" in like and not re.search(r"(?m)^import ", like):
        return f"const {name if whole else listed} = require({quote}{module}{quote}){end}"
    return f"import {'type ' * wanted.is_type}{listed} from {quote}{module}{quote}{end}"


def _order(statement: str, file: Search) -> tuple[int, bool, str]:
    """The standard library, then other packages, then the project's own. Scripts are not sorted within those."""
    family, quoted = family_of(file), QUOTED.search(statement)
    module = quoted[1] if quoted else re.sub(r"^(?:from|import|use) ", "", statement)
    first = re.split(r"[\s:/;]|\b\.", module)[0]
    is_standard = {
        "python": first in sys.stdlib_module_names,
        "rust": first in ("std", "core", "alloc"),
        "go": "." not in module.partition("/")[0],
    }.get(family, first == "node")
    is_own = module.startswith(".") or first in ("crate", "super", "self") or first in file.path.parent.parts
    if family == "java":
        return int(not module.startswith("static ")), False, module
    return 0 if is_standard else 1 + is_own, statement.startswith("from "), "" if family == "javascript" else module
