"""What a language has without an import, and what its standard library has."""

import builtins
import sys
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from smol_lsp.inference.text.languages import Language


@dataclass(frozen=True)
class StandardNames:
    builtin: frozenset[str]
    # Methods of several words that many types have.
    methods: frozenset[str]
    packages: frozenset[str]
    # For each name, the module that it is imported from.
    modules: dict[str, str]


@cache
def standard_names(language: Language) -> StandardNames | None:
    """None for a language whose imports are not known."""
    family = language.family or language.id
    table = tomllib.loads(files(__package__).joinpath("standard_names.toml").read_text("utf-8")).get(family)
    if table is None:
        return None
    builtin, methods, packages = (frozenset(table.get(key, "").split()) for key in ("builtin", "methods", "packages"))
    if family == "python":
        builtin, packages = builtin.union(dir(builtins)), packages | sys.stdlib_module_names
    modules = {name: module for module, names in table.get("modules", {}).items() for name in names.split()}
    return StandardNames(builtin, methods, packages, modules)
