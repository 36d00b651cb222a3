"""Opens the model that a ModelConfig asks for: here, or behind an endpoint."""

from collections.abc import Collection
from dataclasses import dataclass

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models import store
from smol_lsp.models.progress import Report


@dataclass(frozen=True)
class Opened:
    model: Model
    explanation: str
    # Whether a better device was passed over for a reason that the user can mend.
    deserves_warning: bool = False


def open_model(config: ModelConfig, report: Report, cancel: CancelFlag, avoid: Collection[str] = ()) -> Opened:
    # Each branch imports its own libraries, so that neither pays for the other's.
    if config.endpoint:
        from smol_lsp.inference.endpoint.remote_model import RemoteModel

        remote = RemoteModel(config, Tokenizer(*store.ensure_tokenizer(config.model, report)), cancel)
        return Opened(remote, remote.description)
    from smol_lsp.inference.loading.on_device import load

    loaded = load(config, report, avoid)
    return Opened(loaded.model, loaded.explanation(), any(refusal.is_fault for refusal in loaded.passed_over))
