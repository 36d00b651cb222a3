"""`smol-lsp pull [MODEL]`"""

from argparse import Namespace
from dataclasses import replace

from smol_lsp.models import store
from smol_lsp.models.bundle import TOKENIZER_ONLY
from smol_lsp.models.sources.locate import locate
from smol_lsp.server.commands.models import show
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import load_with_progress, out, printable, settle_devices


def run(arguments: Namespace, settings: Settings) -> int:
    settings = replace(settings, model=arguments.name or settings.model)
    if not settings.model_config().endpoint and not _is_built(settings.model):
        show(settings.model)
    # Only loading shows which device works, and so which bundle the editor will need.
    model = load_with_progress(settings.model_config())
    if not settings.endpoint and settle_devices(settings.model_config()):
        model = load_with_progress(settings.model_config())
    out.print(printable(f"{settings.model} is ready on {model.device} in {model.precision}."))
    return 0


def _is_built(model: str) -> bool:
    return any(bundle.precision != TOKENIZER_ONLY for bundle in store.bundles_in(store.home_of(locate(model))))
