"""What a sample of code shows of a model: which prompt suits it, and how far to trust its probabilities."""

import hashlib
import json
import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.query import Query
from smol_lsp.inference.ranking.ranker import sharpened
from smol_lsp.inference.text.layout import Layout
from smol_lsp.inference.text.prompt import make_frame, whole_prompt
from smol_lsp.models.errors import SmolError
from smol_lsp.models.progress import Progress, Report

FORMAT_VERSION = 1
SWITCH = "SMOL_LSP_CHECK_MODEL"
# The ranker, the gate and the next edits' bar were fitted on this model, and this is its `best_power`.
REFERENCE_MODEL, REFERENCE_POWER = "granite-4.0-350m", 0.905

_FOLDER = "calibration"
_BUDGET = 1024
# Enough to see that the likeliest layout works. All are read before another takes its place.
_QUICK_PASSAGES = 3
# Sound layouts differ by this much from one sample to the next.
_TIE = 1.05
# Real models are under 2. An even guess among single bytes is 5.5.
_NOISE_LOSS = 4.0
# Tokens that a model can't predict, as they come before it knows the language.
_OPENING_TOKENS = 8
_POWERS = np.geomspace(0.25, 4, 141)


@dataclass(frozen=True)
class Calibration:
    # The device and the precision.
    where: str
    # Each layout's loss in nats a token. The chosen one is first, and the others follow by their loss.
    losses: dict[str, float]
    # The power to which its probabilities are raised, to be as sure as the reference model's.
    sharpness: float

    @property
    def layout(self) -> str:
        return next(iter(self.losses))

    def describe(self) -> str:
        losses = ", ".join(f"{name} {loss:.2f}" for name, loss in self.losses.items())
        return f"{self.layout}. Loss on sample code, lower is better: {losses}. Sharpness {self.sharpness:.2f}."


def calibrate(model: Model, name: str, home: Path, report: Report, cancel: CancelFlag) -> Calibration | None:
    """Sets the model up by what was measured, which happens once. `home` is the model's folder."""
    if os.environ.get(SWITCH) == "0":
        return None
    layouts = {layout.name: layout for layout in model.layouts}
    facts = model.identity, model.layouts, _passages(), REFERENCE_POWER
    file = home / _FOLDER / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.json"
    calibration = _read(file)
    if calibration is None or calibration.losses.keys() != layouts.keys():
        report(Progress("loading", f"trying {name} on sample code"))
        calibration = _measure(model, name, cancel)
        with suppress(OSError):
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps({"format": FORMAT_VERSION, **asdict(calibration)}), encoding="utf-8")
    model.layouts = [layouts[name] for name in calibration.losses]
    model.sharpness = model.for_next_edits.sharpness = calibration.sharpness
    return calibration


def stored_calibrations(home: Path) -> list[Calibration]:
    """The latest for each device and precision."""
    found = filter(None, map(_read, sorted(home.glob(f"{_FOLDER}/*.json"), key=os.path.getmtime)))
    return list({each.where: each for each in found}.values())


def best_power(model: LocalModel, cancel: CancelFlag) -> float:
    """The power of the model's probabilities that predicts the sample best. Under 1, the model is too sure."""
    losses = np.zeros(len(_POWERS))
    for passage in _passages():
        tokens = (*model.tokenizer.markup.start_ids, *model.tokenizer.encode("".join(passage)))
        prompt, answer = tokens[:_OPENING_TOKENS], tokens[_OPENING_TOKENS:]
        for token, prediction in zip(answer, model.predictions_of(prompt, answer, cancel), strict=True):
            shares = sharpened(prediction.probabilities, _POWERS[:, None])
            # A token that isn't listed has the last share, which is that of all such tokens.
            losses -= np.log(shares[:, [*prediction.tokens.tolist(), token].index(token)])
    return float(_POWERS[losses.argmin()])


def _measure(model: Model, name: str, cancel: CancelFlag) -> Calibration:
    totals, count = {layout.name: 0.0 for layout in model.layouts}, 0
    for number, passage in enumerate(_passages(), 1):
        losses, tokens = _losses(model, model.layouts, passage, cancel)
        totals, count = {layout: total + losses[layout] for layout, total in totals.items()}, count + tokens
        if number == _QUICK_PASSAGES and _chosen(totals) == model.layouts[0].name:
            break
    chosen = _chosen(totals)
    if (loss := totals[chosen] / count) > _NOISE_LOSS:
        raise SmolError(
            f"{name} predicts code little better than noise, whatever its prompt: its loss is {loss:.1f}, where a "
            "working model's is under 2. Its weights may be damaged or untrained, or belong to another tokenizer. "
            "Choose another `model`."
        )
    ranked = sorted(totals, key=lambda layout: (layout != chosen, totals[layout]))
    sharpness = 1.0
    if isinstance(model, LocalModel) and name != REFERENCE_MODEL:
        sharpness = round(best_power(model, cancel) / REFERENCE_POWER, 2)
    rounded = {layout: round(totals[layout] / count, 3) for layout in ranked}
    return Calibration(f"{model.device}, {model.precision}", rounded, sharpness)


def _losses(
    model: Model, layouts: Sequence[Layout], passage: Sequence[str], cancel: CancelFlag
) -> tuple[dict[str, float], int]:
    """Each layout's loss for the passage's middle, and how many tokens that has."""
    (above, middle, below), tokenizer = passage, model.tokenizer
    # A line's edges are split differently in each layout, so the cursor starts and stops a little inside them.
    tokens = tokenizer.encode(middle)
    query = Query(above + tokenizer.spell(tokens[:2]).decode(), f"\n{below}", "sample")
    answer, losses = tuple(tokens[2:-1]), {}
    for layout in layouts:
        frame = make_frame(query, layout, tokenizer.markup, tokenizer.encode, _BUDGET)
        losses[layout.name] = model.loss(tuple(whole_prompt(frame, query, tokenizer.encode)), answer, cancel)
    return losses, len(answer)


def _chosen(losses: dict[str, float]) -> str:
    """The first that is about as good as any, and no worse than the plain prefix."""
    most = min(min(losses.values()) * _TIE, losses["plain"])
    return next(layout for layout, loss in losses.items() if loss <= most)


def _passages() -> list[list[str]]:
    """Each one's text above, in and below its middle."""
    text = files("smol_lsp.inference.loading").joinpath("calibration_sample.toml").read_text(encoding="utf-8")
    return [passage.split("‸") for passage in tomllib.loads(text)["passages"]]


def _read(file: Path) -> Calibration | None:
    """What can't be read is measured again."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError, StopIteration):
        stored = json.loads(file.read_bytes())
        if stored.pop("format") == FORMAT_VERSION and (found := Calibration(**stored)).describe():
            return found
    return None
