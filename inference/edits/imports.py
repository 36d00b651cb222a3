"""Where an unbound name comes from: what other files import, what the project defines, or the standard library."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import PurePosixPath

from rapidfuzz.distance import Prefix

from smol_lsp.inference.edits.modules import (
    QUOTED,
    Parts,
    crate_of,
    go_import,
    imported_from,
    package_of,
    parts_of,
    resolved,
    statement_of,
    wildcards_in,
)
from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.edits.standard_names import StandardNames
from smol_lsp.inference.parsing.names import FILE, LEXICAL, Name

_MOST_READ = 32
_MOST_VOTES = 5
_LEAST_SHARE = 0.75
_TEST = re.compile(r"(?i)(?:\b|_)(?:tests?|spec|conftest|fixtures|examples?|playground)(?:\b|_)")
_TYPE_IMPORT = re.compile(r"(?m)^import (?:type |\{(?:[^}]*,)?\s*type )")
_EXPORTED = {
    "python": r"(?:async def|def|class|type) |[A-Z]\w*\s*[:=]",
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
    # Another file's text, whose style serves where this one has no import yet.
    like: str = field(default="", compare=False, repr=False)


def family_of(file: Search) -> str:
    return file.file.language.family or file.file.language.id


def import_for(name: Name, file: Search, standard: StandardNames, is_reported: bool) -> Import | None:
    """None where it may need none, or could be one of two things. `is_reported` says that it does need one."""
    family, follows = family_of(file), file.file.text[name.start + len(name.text) :][:40]
    is_lower = name.text[0].islower()
    # In Rust, any other such name may be a word in a macro's or an attribute's own language.
    starts = {"go": ".", "java": "\0" * is_lower, "rust": ("::", "(") if is_lower else ""}
    if not follows.startswith(starts.get(family, "")) or file.stripped[file.index_of(name.start)].startswith("#[cfg"):
        return None
    dotted = name.text + re.split(r"(?<=\w)\W", follows)[0]
    if family == "python" and dotted != name.text and dotted in standard.packages:
        return Import(name.text, "", dotted)
    # In a large project, the modules that this file names come before the nearest.
    named = file.project.holding(name.text, lambda label: PurePosixPath(label).stem in file.word_counts)
    holding = chain(islice(named, _MOST_READ // 2), file.project.holding(name.text))
    others = sorted({each for each in islice(holding, _MOST_READ) if each is not file}, key=partial(_distance, file))
    beside = (each for each in others if family == "go" and each.path.parent == file.path.parent)
    if any(it.home == FILE for each in beside for it in each.names.definitions(name.text)):
        return None
    votes = list(islice((vote for each in others for vote in _as_used_in(each, name.text, file)), _MOST_VOTES))
    if votes and not any(votes) and not is_reported:
        return None
    defining = (each for each in others if re.search(rf"(?m)^\S.*\b{name.text}\b", each.file.text))
    defined = [it for each in defining for it in _as_defined_in(each, name.text, file)]
    found = _chosen(votes, defined, file, is_reported)
    if not (any(votes) or defined):
        found = _from_the_library(name.text, follows, family, standard)
    return None if found is None or _may_be_bound(found, file) else found


def _distance(file: Search, other: Search) -> tuple[int, int]:
    return -Prefix.similarity(file.file.label, other.file.label), other.number


def _chosen(votes: list[Import | None], defined: list[Import], file: Search, is_reported: bool) -> Import | None:
    """One thing can be exported by several modules, and then one that the file imports from already is the best."""
    used = [each for each in votes if each]
    # A package doesn't import itself by its name.
    if len(defined) == 1 and family_of(file) == "javascript":
        used = [it for it in used if it.module[0] == "." or posixpath.basename(it.module) not in file.path.parts]
    imported = [each for each in (*used, *defined) if each.module and _imports_from(each.module, file)]
    choices = imported if len({each.module for each in imported}) == 1 else used or defined
    if not choices:
        return None
    ((module, count),) = Counter(each.module for each in choices).most_common(1)
    is_clear = choices is imported or count >= _LEAST_SHARE * len(votes if used else defined)
    is_one_thing = len(defined) == 1 and None not in votes
    best = [each for each in choices if each.module == module]
    return min(best, key=lambda each: each.is_type) if is_clear or is_one_thing or is_reported else None


def _imports_from(module: str, file: Search) -> bool:
    return bool(
        re.search(rf"(?m)(?:^(?:from|use) |from [\"']){re.escape(module)}(?:[\"' ]|::\w+;|::{{)", file.file.text)
    )


def _may_be_bound(found: Import, file: Search) -> bool:
    """By its package, or by a wildcard."""
    is_wild = any(found.module.startswith(it) or it.endswith(("prelude", "super")) for it in wildcards_in(file))
    return is_wild or (family_of(file) == "java" and found.module == package_of(file))


def _as_used_in(other: Search, name: str, file: Search) -> Iterator[Import | None]:
    """None is a vote too: that file uses it with no import, as tests use `describe`."""
    if family_of(file) == "go":
        if found := go_import(name, other.file.text):
            yield Import(name, found["path"], found["alias"] or "")
        return
    definitions = other.names.definitions(name)
    imported = next((each for each in definitions if "import" in each.marks and each.home == FILE), None)
    if imported is None:
        is_global = not definitions and family_of(file) == "javascript"
        yield from [None] * (is_global and any(each.roles & LEXICAL for each in other.names.named(name)))
        return
    statement, module = statement_of(imported, other.names), imported_from(imported, other.names)
    if (parts := resolved(module, other.path)) is not None:
        module = _spelt(parts, module, other, file)
    is_local = family_of(file) == "rust" and parts is None and other.names.definitions(module.partition(":")[0])
    alias = re.search(rf"(?<![\w.])(?!{name} )(?:[\w.]+|\*)\s+as\s+{name}\b", statement)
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
        yield (
            Import(item, module, "", is_type, statement)
            if is_listed
            else Import(name, module, item, is_type, statement)
        )


def _as_defined_in(other: Search, name: str, file: Search) -> Iterator[Import]:
    family = family_of(file)
    if _TEST.search(other.file.label) and not _TEST.search(file.file.label):
        return
    if family == "go":
        closed = file.project.closed
        if closed and package_of(other) == name and (module := closed.go_module(str(other.path.parent))):
            yield Import(name, module)
        return
    own = (each for each in other.names.definitions(name) if each.home == FILE and "import" not in each.marks)
    for each in islice(own, 1):
        line = other.file.lines[other.index_of(each.start)]
        module = package_of(other) if family == "java" else _spelt(parts_of(other.path), "", other, file)
        is_required = "require(" in file.file.text and re.search(
            rf"module\.exports = \{{[^}}]*\b{name}\b", other.file.text
        )
        is_private = name.startswith("_") and other.path.parent != file.path.parent
        if module and not is_private and (is_required or re.match(_EXPORTED[family], line)):
            is_type = bool(re.match(r"export (?:interface|type) ", line)) and bool(
                _TYPE_IMPORT.search(file.file.text + other.file.text)
            )
            found = Import(name, module, "", is_type, other.file.text)
            yield replace(found, whole=name) if line.startswith("export default") else found


def _from_the_library(name: str, follows: str, family: str, standard: StandardNames) -> Import | None:
    if name in standard.modules:
        return Import(name, standard.modules[name])
    if family == "python":
        return Import(name, "", name) if follows[:1] == "." and name in standard.packages else None
    return next((Import(name, path) for path in standard.packages if posixpath.basename(path) == name), None)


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
