"""Where an unbound name comes from: what other files import, what the project defines, or the standard library."""

import posixpath
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import islice
from typing import Any

from smol_lsp.inference.edits.modules import QUOTED, Parts, crate_of, imported_from, parts_of, resolved, statement_of
from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.parsing.names import FILE, LEXICAL, Name

STANDARD: dict[str, Any] = tomllib.loads(files(__package__).joinpath("standard_names.toml").read_text("utf-8"))
_MOST_ASKED = 8
_LEAST_SHARE = 0.75
_TEST = re.compile(r"(?i)(?:\b|_)(?:tests?|spec|conftest|fixtures|examples?|playground)(?:\b|_)")
_EXPORTED = {
    "python": r"(?:async def|def|class|type) [^_]|[A-Z]\w*\s*[:=]",
    "javascript": r"export ",
    "rust": r"pub\b",
    "java": r"public ",
}


@dataclass(frozen=True)
class Import:
    name: str
    module: str
    # For any but a name in a list, what stands for it in the statement, such as `numpy as np` or `* as path`.
    whole: str = ""
    is_type: bool = False


def family_of(file: Search) -> str:
    return file.file.language.family or file.file.language.id


def import_for(name: Name, file: Search, is_reported: bool) -> Import | None:
    """None where it may need none, or could come from two places. `is_reported` says that it does need one."""
    family, follows = family_of(file), file.file.text[name.start + len(name.text) :][:2]
    is_lower = name.text[0].islower()
    # In Rust, any other such name may be a word in a macro's or an attribute's own language.
    starts = {"go": ".", "java": "\0" * is_lower, "rust": ("::", "(") if is_lower else ""}
    if not follows.startswith(starts.get(family, "")) or file.stripped[file.index_of(name.start)].startswith("#[cfg"):
        return None
    others = [each for each in islice(file.project.holding(name.text), 4 * _MOST_ASKED) if each is not file]
    beside = (each for each in others if family in ("go", "java") and _package(each) == _package(file))
    if any(it.home == FILE for each in beside for it in each.names.definitions(name.text)):
        return None
    votes = Counter(islice((vote for each in others for vote in _as_used_in(each, name.text, file)), _MOST_ASKED))
    if not any(votes):
        defined: Counter[Import | None] = Counter(it for each in others for it in _as_defined_in(each, name.text, file))
        votes = votes if votes and not is_reported else defined or Counter(_standard(name.text, follows, family))
    found, count = votes.most_common(1)[0] if votes else (None, 0)
    has_wildcard = found and re.search(rf"{re.escape(found.module)}(?:\.|::| import )\*|prelude::\*", file.file.text)
    return found if (count >= _LEAST_SHARE * votes.total() or is_reported) and not has_wildcard else None


def _as_used_in(other: Search, name: str, file: Search) -> Iterator[Import | None]:
    """None is a vote too: that file uses it with no import, as tests use `describe`."""
    if family_of(file) == "go":
        found = re.search(rf'(?m)^(?:import )?\s*(?:({name}) "(.+)"|"((?:.*/)?{name}(?:[./]v\d+)?)")$', other.file.text)
        if found:
            yield Import(name, found[2] or found[3], found[1] or "")
        return
    definitions = other.names.definitions(name)
    imported = next((each for each in definitions if "import" in each.marks), None)
    if imported is None:
        is_global = not definitions and family_of(file) == "javascript"
        yield from [None] * (is_global and any(each.roles & LEXICAL for each in other.names.named(name)))
        return
    statement, module = statement_of(imported, other.names), imported_from(imported, other.names)
    if (parts := resolved(module, other.path)) is not None:
        module = _spelt(parts, module, other, file)
    is_local = family_of(file) == "rust" and parts is None and other.names.definitions(module.partition(":")[0])
    alias = re.search(rf"(?:[\w.]+|\*)\s+as\s+{name}\b", statement)
    is_listed = "receiver" in imported.marks or (family_of(file) != "javascript" and module)
    is_listed = is_listed or bool(alias and alias[0][0] != "*" and family_of(file) == "javascript")
    is_type = bool(re.search(rf"^import type |\btype {name}\b", statement))
    if (
        not is_local
        and (module or parts is None)
        and parts != parts_of(file.path)
        and "static" not in statement.split()
    ):
        item = alias[0] if alias else name
        yield Import(item, module, is_type=is_type) if is_listed else Import(name, module, item, is_type)


def _as_defined_in(other: Search, name: str, file: Search) -> Iterator[Import]:
    family = family_of(file)
    if _TEST.search(other.file.label) and not _TEST.search(file.file.label):
        return
    if family == "go":
        closed = file.project.closed
        if closed and _package(other)[1] == name and (module := closed.go_module(str(other.path.parent))):
            yield Import(name, module)
        return
    for each in [each for each in other.names.definitions(name) if each.home == FILE and "import" not in each.marks][
        :1
    ]:
        line = other.file.lines[other.index_of(each.start)]
        module = _package(other)[1] if family == "java" else _spelt(parts_of(other.path), "", other, file)
        is_required = "require(" in file.file.text and re.search(
            rf"module\.exports = \{{[^}}]*\b{name}\b", other.file.text
        )
        if module and (is_required or re.match(_EXPORTED[family], line)):
            is_type = bool(re.match(r"export (?:interface|type) ", line)) and "import type" in file.file.text
            found = Import(name, module, is_type=is_type)
            yield replace(found, whole=name) if line.startswith("export default") else found


def _standard(name: str, follows: str, family: str) -> Iterator[Import]:
    table = STANDARD[family]
    yield from (Import(name, module) for module, names in table.get("modules", {}).items() if name in names.split())
    yield from (Import(name, path) for path in table.get("packages", "").split() if posixpath.basename(path) == name)
    if family == "python" and follows[:1] == "." and name in sys.stdlib_module_names:
        yield Import(name, "", name)


def _spelt(parts: Parts, spelling: str, other: Search, file: Search) -> str:
    """A module of the project, as `file` would name it. Empty where it can't."""
    family, folder = family_of(file), file.path.parent.parts
    if family == "rust":
        crate = crate_of(file.path)
        return "::".join(["crate", *parts[len(crate) :]]) if crate == crate_of(other.path) else ""
    if family == "python":
        shared = len(posixpath.commonprefix([parts, folder]))
        if shared and re.search(r"(?m)^from \.", file.file.text):
            return "." * (len(folder) - shared + 1) + ".".join(parts[shared:])
        return ".".join(parts[max((at for at, part in enumerate(parts, 1) if part in ("src", "lib")), default=0) :])
    path = posixpath.relpath("/" + "/".join(parts), "/" + "/".join(folder))
    relative = (each[1] for each in QUOTED.finditer(file.file.text) if each[1].startswith(("./", "../")))
    ending = re.search(r"\.[cm]?[jt]sx?$", next(relative, spelling))
    is_folder = other.path.stem == "index" if not spelling else "index" in spelling
    return "./" * (not path.startswith(".")) + path + ("/index" * is_folder + ending[0] if ending else "")


def _package(file: Search) -> tuple[object, str]:
    """Java's is the same under another source folder."""
    found = re.search(r"(?m)^package ([\w.]+)", file.file.text)
    return family_of(file) == "go" and file.path.parent, found[1] if found else ""
