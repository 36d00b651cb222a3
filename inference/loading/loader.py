"""Loads the model that a ModelConfig asks for: here, or behind an endpoint."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.loading.calibration import Calibration, calibrate
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.runtime.device import CPU, MakeRoom, Refusal
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models import store
from smol_lsp.models.bundle import Bundle
from smol_lsp.models.errors import DeviceError, SmolError, UnavailableError
from smol_lsp.models.progress import Report, ignore_progress
from smol_lsp.models.sources.locate import locate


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
    # None where the model was not tried on the sample.
    calibration: Calibration | None = None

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
    make_room: MakeRoom = lambda device, needed: None,
) -> Loaded:
    """`avoid` names the devices that `auto` should pass over, because they failed in use."""
    cancel, location = cancel or CancelFlag(), locate(config.model)
    # Each branch imports its own libraries, so that neither pays for the other's.
    if config.endpoint:
        from smol_lsp.inference.endpoint.remote_model import RemoteModel

        remote = RemoteModel(config, Tokenizer(*store.ensure_tokenizer(config.model, report)), cancel)
        loaded = Loaded(remote, remote.description, caveat=remote.caveat)
    else:
        from smol_lsp.inference.loading.on_device import load_on_device

        model, passed_over = load_on_device(config, report, avoid, make_room)
        description = f"Running on {model.device} in {model.precision}{config.budgets.label}."
        loaded = Loaded(model, description, passed_over, model.bundle)
    try:
        calibration = calibrate(loaded.model, location.name, store.home_of(location), report, cancel)
    except DeviceError:
        if config.device != "auto" or loaded.model.device == CPU.name:
            raise
        return load(config, report, cancel, {*avoid, loaded.model.device}, make_room)
    except SmolError as error:
        # A server may limit our requests, and without its probabilities the loss is only a guess.
        if not (isinstance(error, UnavailableError) or loaded.caveat):
            raise
        return replace(loaded, caveat=f"{loaded.caveat} Its prompt layout is unchecked. {error}".lstrip())
    return replace(loaded, calibration=calibration)
