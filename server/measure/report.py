"""What the reports of `eval` and `bench` have in common."""

from collections.abc import Iterable, Mapping
from typing import Any

from smol_lsp.inference.model.interface import Model
from smol_lsp.server.terminal import print_table

# By a row's key: the heading, and the format of its cells.
Columns = Mapping[str, tuple[str, str]]


def setup_of(name: str, model: Model) -> dict[str, Any]:
    return {"model": name, "device": model.device, "precision": model.precision, "contextTokens": model.context_tokens}


def print_rows(columns: Columns, rows: Iterable[Mapping[str, Any]]) -> None:
    def cells(row: Mapping[str, Any]) -> list[str]:
        return ["" if row.get(key) is None else form.format(row[key]) for key, (_, form) in columns.items()]

    print_table([heading for heading, _ in columns.values()], map(cells, rows))
