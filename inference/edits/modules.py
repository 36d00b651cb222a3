"""How an import names a file."""

import posixpath
import re
from pathlib import PurePosixPath
from typing import Literal

from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.edits.standard_names import standard_names
from smol_lsp.inference.parsing.names import Name, Names

Parts = tuple[str, ...]
# Such a file stands for its folder.
_FOLDERS_OWN = {"__init__", "index", "mod", "lib", "main"}
_SCRIPT_SUFFIX = re.compile(r"\.[cm]?[jt]sx?$")
_WORD = re.compile(r"[\w-]+")
QUOTED = re.compile(r"""["']([^"']+)["']""")


def parts_of(path: PurePosixPath) -> Parts:
    """Those of the module that a file is."""
    stem = path.name.removesuffix(path.suffix).removesuffix(".d")
    is_folder = stem in _FOLDERS_OWN and (stem not in ("lib", "main") or path.suffix == ".rs")
    return path.parent.parts if is_folder else (*path.parent.parts, stem)


def package_of(file: Search) -> str:
    return found[1] if (found := re.search(r"(?m)^package ([\w.]+)", file.file.text)) else ""


def crate_of(path: PurePosixPath) -> Parts:
    folders = path.parent.parts
    return folders[: max((at for at, name in enumerate(folders, 1) if name == "src"), default=len(folders))]


def resolved(module: str, importer: PurePosixPath) -> Parts | None:
    """None where it doesn't start from the importer."""
    words = _WORD.findall(module)
    if re.match(r"\.\.?(?:/|$)", module) and importer.suffix not in (".py", ".pyi"):
        path = posixpath.normpath(f"{importer.parent}/{_SCRIPT_SUFFIX.sub('', module)}")
        return parts_of(PurePosixPath(f"{path}.js")) if path != "." else ()
    if dots := len(module) - len(module.lstrip(".")):
        return *importer.parts[:-dots], *words
    if importer.suffix != ".rs" or words[:1] not in (["crate"], ["self"], ["super"]):
        return None
    start = crate_of(importer) if words[0] == "crate" else parts_of(importer)
    return *start[: len(start) - words.count("super")], *(it for it in words if it not in ("crate", "self", "super"))


def names_file(module: str, importer: Search, file: Search, is_shared: bool) -> Literal["yes", "perhaps", "no"]:
    """`is_shared` is for languages in which a folder is one module. A package above may export the file's names."""
    parts = file.path.parent.parts if is_shared else parts_of(file.path)
    if (exact := resolved(module, importer.path)) is not None:
        return "yes" if exact == parts else "perhaps" if exact == parts[: len(exact)] else "no"
    # Rust spells a crate's hyphens as underscores.
    words = tuple(_WORD.findall(re.sub(r"/v\d+$", "", module).replace("-", "_")))
    is_in_root = parts[:1] == ("src",)
    parts = tuple(each.replace("-", "_") for each in parts if each != "src" or "src" in words)
    if file.path.suffix == ".java":
        return "yes" if module == package_of(file) else "no"
    # A folder of the project may be called as a standard package is.
    standard = standard_names(file.file.language)
    if not words or (standard and module in standard.packages and (is_shared or len(parts) > 1)):
        return "no"
    shared = min(len(words), len(parts))
    is_near = shared > 1 or len(parts) == 1 or importer.path.parent == file.path.parent
    if shared and is_near and words[-shared:] == parts[-shared:]:
        return "yes"
    is_root_package = is_shared and not parts and "/" in module and package_of(file)
    is_outside = {"tests", "examples", "benches", "bin", "main.rs"} & set(importer.path.parts)
    is_crate = is_outside and file.path.suffix == ".rs" and is_in_root and words[0] not in ("std", "core")
    # Other languages may put a package's name, or an alias, in front of the folders.
    is_above = set(words) <= set(parts) if file.path.suffix == ".py" else words[-1] in parts
    return "perhaps" if is_above or is_root_package or is_crate else "no"


def statement_of(name: Name, names: Names) -> str:
    return names.tree.text_of(*name.marks["import"])


def imported_from(name: Name, names: Names) -> str:
    """The module, for a name in an import. Empty where the name is the module."""
    statement = name.marks["import"][0]
    if quoted := QUOTED.search(text := statement_of(name, names)):
        return quoted[1]
    if found := re.match(r"from\s+(\S+)", text):
        return found[1]
    # Rust's lists nest.
    paths = [""]
    for token in re.findall(r"[\w:.]+|[{},]", re.sub(r"\s+as\s+$", "", text[: name.start - statement.start_byte])):
        if token == "{":
            paths.append("")
        elif token == "}":
            paths.pop()
        else:
            paths[-1] = "" if token in (",", "use", "import", "static") else token
    return re.sub(r"(?:::|\.)?\w*$", "", "".join(paths))


def wildcards_in(file: Search) -> list[str]:
    """The modules whose every name it imports."""
    return re.findall(r"(?m)^(?:from|(?:pub )?use|import) ([\w.:]+?)(?:\.|::| import )\*", file.file.text)


def module_behind(member: Name, names: Names) -> str:
    """The module that its import or its receiver names."""
    if "import" in member.marks:
        return imported_from(member, names)
    receiver = names.tree.text_of(*member.marks.get("receiver", []))
    if quoted := QUOTED.match(receiver):
        return quoted[1]
    head = re.split(r"\W", receiver)[0]
    first = names.within(start := member.marks["receiver"][0].start_byte, start + len(head)) if head else []
    if first and (bound := names.seen_from(first[0], head)):
        if "import" not in bound.marks:
            return f"self::{receiver}" if re.match(r"(?:pub\S* )?mod ", names.declaration(bound)) else ""
        statement, module = statement_of(bound, names), imported_from(bound, names)
        if QUOTED.search(statement):
            return module
        alias = re.search(rf"([\w.]+)\s+as\s+{head}\b", statement)
        return f"{module}{'.' * bool(module.strip('.'))}{alias[1] if alias else head}{receiver[len(head) :]}"
    in_go = go_import(head, names.tree.text) if head else None
    return in_go["path"] if in_go else receiver


def go_import(name: str, text: str) -> re.Match[str] | None:
    """Its `alias` and `path`. Go's imports name no package, but a path ends in it: `go-isatty`, `yaml.v3`, `chi/v5`."""
    path = rf'(?(alias)[^"\n]+|(?:[^"\n]*[/-])?{name}(?:[-.][\w.-]+)?(?:/v\d+)?)'
    return re.search(rf'(?m)^(?:import )?[ \t]*(?:(?P<alias>{name}) )?"(?P<path>{path})"[ \t]*(?://.*)?$', text)
