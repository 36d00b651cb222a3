"""Runs a model in this process, on the first device that works."""

import logging
import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from smol_lsp.inference.cancel import CancelledError
from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.query import MOST_ANSWER_TOKENS, ModelConfig
from smol_lsp.inference.runtime import export_session, providers
from smol_lsp.inference.runtime.device import DEVICES, Device, Refusal
from smol_lsp.inference.runtime.kv_cache import KvCache
from smol_lsp.inference.runtime.session import Session
from smol_lsp.inference.runtime.speed import Speed, measure
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models import store
from smol_lsp.models.bundle import TOKENIZER_ONLY, Bundle
from smol_lsp.models.errors import SmolError, describe
from smol_lsp.models.progress import Progress, Report
from smol_lsp.models.sources.locate import export_file

_log = logging.getLogger(__name__)

# The default context, by the least prefill rate in tokens a second that earns it.
_CONTEXT_BY_RATE = ((1500, 2048), (500, 1024), (0, 640))
_SLOT_BUDGET_BYTES = 180 * 2**20
_MOST_SLOTS = 4
# Healing and drafts may run this far past the prompt and the answer.
_SPARE_ROWS = 80
_ASIDE_TOKENS = 432
_TIMED_TEXT = "def area(width, height):"


def load_on_device(config: ModelConfig, report: Report, avoid: Collection[str]) -> tuple[LocalModel, list[Refusal]]:
    """The model, and why the devices before its own were passed over."""
    refusals: list[Refusal] = []
    is_export = export_file(config.model) is not None
    for device in _candidates(config):
        if is_export and not device.runs_exports:
            refusals.append(Refusal(device.name, "Ready-made exports run on CUDA or the CPU.", is_fault=False))
            continue
        if device.name in avoid and config.device == "auto" and not device.is_host:
            refusals.append(Refusal(device.name, "It failed while in use.", is_fault=True))
            continue
        if refusal := check_device(device):
            refusals.append(refusal)
            continue
        precision = TOKENIZER_ONLY if is_export else config.precision or device.precisions[0]
        bundle = store.ensure_bundle(config.model, precision, report)
        try:
            return _open_or_rebuild(bundle, device, config, report), refusals
        except CancelledError:
            raise
        except Exception as error:
            _log.warning("%s failed: %s", device.name, error)
            refusals.append(Refusal(device.name, describe(error), is_fault=True))
    reasons = " ".join(f"{refusal.device}: {refusal.reason}" for refusal in refusals)
    fix = "Run `smol-lsp doctor`." if config.device == "auto" else "Fix that, or set `device` to auto."
    raise SmolError(f"The model could not run. {reasons} {fix}")


def check_device(device: Device) -> Refusal | None:
    try:
        providers.require(device)
    except Exception as error:
        return Refusal(device.name, describe(error), is_fault=not isinstance(error, providers.NoDeviceError))
    return None


def _candidates(config: ModelConfig) -> list[Device]:
    named = [device for device in DEVICES.values() if config.device in ("auto", device.name)]
    able = [device for device in named if config.precision in (None, *device.precisions)]
    if not able:
        offered = ", ".join(named[-1].precisions)
        raise SmolError(f"The precision {config.precision} doesn't run on {config.device}. Choose from: {offered}.")
    return able


def _open_or_rebuild(bundle: Bundle, device: Device, config: ModelConfig, report: Report) -> LocalModel:
    try:
        return _open(bundle, device, config, report)
    except CancelledError:
        raise
    except Exception:
        if not (damaged := bundle.changed_files()):
            raise
    _log.warning("Building %s again: %s is damaged.", bundle.model, damaged[0])
    store.discard(bundle)
    return _open(store.ensure_bundle(config.model, bundle.precision, report), device, config, report)


def _open(bundle: Bundle, device: Device, config: ModelConfig, report: Report) -> LocalModel:
    report(Progress("loading", f"loading {bundle.model} on {device.name}"))
    tokenizer = Tokenizer(bundle.folder, bundle.markup)
    if export := export_file(config.model):
        session, bundle = _open_export(export, bundle, device, config.threads)
    else:
        session = providers.open_session(bundle, device, config.threads)
    shape = bundle.shape
    room = shape.positions - MOST_ANSWER_TOKENS - _SPARE_ROWS - session.padding
    if room < 64:
        raise SmolError(f"The model's context of {shape.positions} tokens is too short. Choose another.")
    # The checks and the timing use the buffer that next edits get afterwards.
    trial = session.allocate(_ASIDE_TOKENS + _SPARE_ROWS + session.padding)
    probe_ids = tokenizer.encode(_TIMED_TEXT) if export else providers.check_output(session, trial, bundle)
    speed = measure(session, trial, probe_ids)
    context = min(config.context_tokens or _default_context(speed), room)
    slot_bytes = 2 * shape.layers * shape.kv_heads * shape.head_size * context * np.dtype(shape.activations).itemsize
    # Each buffer needs its own captured graphs, and CUDA refills one faster than a key is typed.
    slots = 1 if device.captures_graphs else min(max(math.floor(_SLOT_BUDGET_BYTES / slot_bytes), 2), _MOST_SLOTS)
    capacity = context + MOST_ANSWER_TOKENS + _SPARE_ROWS + session.padding
    kv = KvCache(session, [session.allocate(capacity) for _ in range(slots)])
    if device.captures_graphs:
        speed = measure(session, kv.slots[0].buffer, probe_ids)
    aside = LocalModel(bundle, device, tokenizer, KvCache(session, [trial]), speed, _ASIDE_TOKENS)
    return LocalModel(bundle, device, tokenizer, kv, speed, context, aside)


def _open_export(path: Path, bundle: Bundle, device: Device, threads: int | None) -> tuple[Session, Bundle]:
    """The bundle holds only the tokenizer, so the graph's own facts are added to it."""
    session = export_session.open_export(path, device, threads, bundle.shape)
    return session, replace(bundle, precision=f"exported {session.shape.activations}", shape=session.shape)


def _default_context(speed: Speed) -> int:
    return next(context for rate, context in _CONTEXT_BY_RATE if 1 / speed.seconds_a_token >= rate)
