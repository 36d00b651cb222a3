"""Loads the model that a ModelConfig asks for: here, or behind an endpoint."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.runtime.device import Refusal
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models import store
from smol_lsp.models.bundle import Bundle
from smol_lsp.models.progress import Report, ignore_progress


@dataclass(frozen=True)
class Loaded:
    model: Model
    # Where and how it runs.
    description: str
    passed_over: Sequence[Refusal] = ()
    # None behind an endpoint.
    bundle: Bundle | None = None
    # What doesn't work as it should, though the model does.
    caveat: str = ""

    @property
    def why_not_others(self) -> str:
        return " ".join(f"Not {refusal.device}: {refusal.reason}" for refusal in self.passed_over)

    @property
    def explanation(self) -> str:
        return " ".join(filter(None, (self.description, self.why_not_others, self.caveat)))

    @property
    def warning(self) -> str | None:
        """Where there is a caveat, or a better device was passed over for a reason that the user can mend."""
        return self.explanation if self.caveat or any(refusal.is_fault for refusal in self.passed_over) else None


def load(
    config: ModelConfig,
    report: Report = ignore_progress,
    cancel: CancelFlag | None = None,
    avoid: Collection[str] = (),
) -> Loaded:
    """`avoid` names the devices that `auto` should pass over, because they failed in use."""
    # Each branch imports its own libraries, so that neither pays for the other's.
    if config.endpoint:
        from smol_lsp.inference.endpoint.remote_model import RemoteModel

        tokenizer = Tokenizer(*store.ensure_tokenizer(config.model, report))
        remote = RemoteModel(config, tokenizer, cancel or CancelFlag())
        return Loaded(remote, remote.description, caveat=remote.caveat)
    from smol_lsp.inference.loading.on_device import load_on_device

    model, passed_over = load_on_device(config, report, avoid)
    return Loaded(
        model, f"Running on {model.device} in {model.precision}{config.budgets.label}.", passed_over, model.bundle
    )
