"""The models known by a short name."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import cattrs

DEFAULT_MODEL = "granite-4.0-350m"


@dataclass(frozen=True)
class Figures:
    """On the results set's commits: the share of keys saved, and wrong suggestions for each 100 characters."""

    saved: float
    wrong: float


@dataclass(frozen=True)
class Entry:
    name: str
    repository: str
    revision: str
    licence: str
    parameters: int
    # Whether it was tuned to follow instructions, which a name doesn't always say.
    is_instruct: bool = False
    # Its figures in docs/quality.md.
    measured: Figures | None = None


@cache
def entries() -> tuple[Entry, ...]:
    table = tomllib.loads(files("smol_lsp.models").joinpath("catalog.toml").read_text(encoding="utf-8"))
    return tuple(cattrs.structure({"name": name, **fields}, Entry) for name, fields in table.items())


def find(model: str) -> Entry | None:
    wanted = model.casefold()
    return next((e for e in entries() if wanted in (e.name.casefold(), e.repository.casefold())), None)
