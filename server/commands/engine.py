"""The engine, for commands that run it on their own thread."""

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading.loader import open_model
from smol_lsp.server.settings import Settings
from smol_lsp.server.terminal import err, model_progress, printable


def open_engine(settings: Settings, disk_cache: bool) -> Engine:
    with model_progress() as report:
        opened = open_model(settings.model_config(), report, CancelFlag())
    if opened.deserves_warning:
        err.print(printable(opened.explanation))
    return Engine(opened.model, disk_cache)
