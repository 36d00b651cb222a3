"""Output for people at a terminal."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.table import Column, Table

from smol_lsp.inference.query import ModelConfig
from smol_lsp.models.progress import Progress, Report

if TYPE_CHECKING:
    from smol_lsp.inference.model.interface import Model

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPE_COLUMNS = 10_000

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    """Text from a model or a server can't act as escape codes."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def print_rows(columns: Mapping[str, tuple[str, str]], rows: Iterable[Mapping[str, Any]]) -> None:
    """`columns` has a heading and a format for each key. A narrow terminal folds the cells, and nothing is cut off."""
    table = Table(*(Column(heading, overflow="fold") for heading, _ in columns.values()), box=None)
    for row in rows:
        table.add_row(*("" if row.get(key) is None else form.format(row[key]) for key, (_, form) in columns.items()))
    console = out if out.is_terminal else Console(markup=False, highlight=False, emoji=False, width=_PIPE_COLUMNS)
    console.print(table)


def progress_bars() -> Bars:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    return Bars(*columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False)


@contextmanager
def model_progress() -> Iterator[Report]:
    """A bar on a terminal. In a log, one line for each slow stage."""
    stages = {"loading"}
    with progress_bars() as bars:
        task = bars.add_task("", total=None)

        def report(progress: Progress) -> None:
            bars.update(task, description=printable(progress.message), total=1, completed=progress.fraction or 0)
            if not err.is_terminal and progress.stage not in stages:
                stages.add(progress.stage)
                err.print(f"{progress.stage.capitalize()} the model. This happens once.")

        yield report


def load_with_progress(config: ModelConfig) -> "Model":
    # Imported late: most commands need no runtime.
    from smol_lsp.inference.loading.loader import load

    with model_progress() as report:
        loaded = load(config, report)
    if loaded.warning:
        err.print(printable(loaded.warning))
    return loaded.model


def setup_of(name: str, model: "Model") -> dict[str, Any]:
    return {"model": name, "device": model.device, "precision": model.precision, "contextTokens": model.context_tokens}


def settle_devices(config: ModelConfig) -> bool:
    """What a server does once it is idle. Gives whether the model should be loaded again."""
    from smol_lsp.inference.cancel import CancelFlag
    from smol_lsp.inference.loading.device_plan import plan_devices
    from smol_lsp.inference.loading.maintenance import settle

    needs_trial = plan_devices(config).needs_trial
    if needs_trial:
        err.print("Timing this machine's devices. This happens once.")
    return settle(config, CancelFlag()) or needs_trial


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
