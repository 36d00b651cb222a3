"""Runs a model in this process, on the first device that works."""

import logging
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from smol_lsp.inference.cancel import CancelledError
from smol_lsp.inference.loading.device_plan import plan_devices
from smol_lsp.inference.loading.maintenance import discard_if_damaged
from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.query import MOST_ANSWER_TOKENS, ModelConfig
from smol_lsp.inference.runtime import export_session, providers
from smol_lsp.inference.runtime.device import Device, MakeRoom, Refusal
from smol_lsp.inference.runtime.hybrid_cache import HybridCache
from smol_lsp.inference.runtime.hybrid_session import HybridSession
from smol_lsp.inference.runtime.kv_cache import KvCache, spare_rows
from smol_lsp.inference.runtime.session import Buffer, Session
from smol_lsp.inference.runtime.speed import Speed, measure
from smol_lsp.inference.tokens.landmarks import LANDMARKS, landmarks
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models import store
from smol_lsp.models.bundle import TOKENIZER_ONLY, Bundle
from smol_lsp.models.errors import DoesNotFitError, SmolError, describe
from smol_lsp.models.progress import Progress, Report
from smol_lsp.models.sources.locate import export_file

_log = logging.getLogger(__name__)

# The default context, by the least prefill rate in tokens a second that earns it.
_CONTEXT_BY_RATE = ((1500, 2048), (500, 1024), (0, 640))
_SLOT_BUDGET_BYTES = 180 * 2**20
_MOST_SLOTS = 4
_NEXT_EDIT_TOKENS = 432
_TIMED_TEXT = "def area(width, height):"


def load_on_device(
    config: ModelConfig, report: Report, avoid: Collection[str], make_room: MakeRoom
) -> tuple[LocalModel, list[Refusal]]:
    """The model, and why the devices before its own were passed over."""
    plan = plan_devices(config, avoid)
    refusals, config = list(plan.refusals), replace(config, threads=plan.threads)
    export = export_file(config.model)
    for device in plan.devices:
        precision = TOKENIZER_ONLY if export else config.precision or device.precisions[0]
        try:
            bundle = store.ensure_bundle(config.model, precision, report)
        except DoesNotFitError as error:
            refusals.append(Refusal(device.name, describe(error), is_fault=False))
            continue
        weights = sum(each.stat().st_size for each in export.parent.glob(f"{export.name}*")) if export else 0
        make_room(device, weights + sum(bundle.sizes.values()) + device.runtime_bytes)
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


def _open_or_rebuild(bundle: Bundle, device: Device, config: ModelConfig, report: Report) -> LocalModel:
    try:
        return _open(bundle, device, config, report)
    except CancelledError:
        raise
    except Exception:
        if not discard_if_damaged(bundle):
            raise
    return _open(store.ensure_bundle(config.model, bundle.precision, report), device, config, report)


def _open(bundle: Bundle, device: Device, config: ModelConfig, report: Report) -> LocalModel:
    report(Progress("loading", f"loading {bundle.model} on {device.name}"))
    tokenizer = Tokenizer(bundle.folder, bundle.markup)
    if export := export_file(config.model):
        session, bundle = _open_export(export, bundle, device, config.threads)
    else:
        session = providers.open_session(bundle, device, config.threads, config.budgets.spins)
    shape = bundle.shape
    room = shape.positions - MOST_ANSWER_TOKENS - spare_rows(session)
    if room < 64:
        raise SmolError(f"The model's context of {shape.positions} tokens is too short. Choose another.")
    # The checks and the timing use the buffer that next edits get afterwards.
    trial = session.allocate(_NEXT_EDIT_TOKENS + spare_rows(session))
    probe_ids = tokenizer.encode(_TIMED_TEXT) if export else providers.check_output(session, trial, bundle)
    speed = measure(session, trial, probe_ids)
    default_context = (device.is_host and config.budgets.context_tokens) or _default_context(speed)
    context = min(config.context_tokens or default_context, room)
    # Each buffer needs its own captured graphs, so on CUDA a window gets only one.
    captures = device.captures_graphs and not export
    affordable = _SLOT_BUDGET_BYTES // shape.cache_bytes(context, LANDMARKS)
    slots = 1 if captures else min(max(affordable, 2), _MOST_SLOTS)
    capacity = context + MOST_ANSWER_TOKENS + spare_rows(session)
    kv = _cache(session, [session.allocate(capacity) for _ in range(slots)], tokenizer)
    if captures:
        speed = measure(session, kv.slots[0].buffer, probe_ids)
    for_next_edits = LocalModel(
        bundle, device, tokenizer, _cache(session, [trial], tokenizer), speed, _NEXT_EDIT_TOKENS
    )
    return LocalModel(bundle, device, tokenizer, kv, speed, context, for_next_edits)


def _cache(session: Session, buffers: list[Buffer], tokenizer: Tokenizer) -> KvCache:
    least_free = min(len(buffers), 2)
    if isinstance(session, HybridSession):
        return HybridCache(session, buffers, partial(landmarks, tokenizer=tokenizer), least_free)
    return KvCache(session, buffers, least_free)


def _open_export(path: Path, bundle: Bundle, device: Device, threads: int | None) -> tuple[Session, Bundle]:
    """The bundle holds only the tokenizer, so the graph's own facts are added to it."""
    session = export_session.open_export(path, device, threads, bundle.shape)
    return session, replace(bundle, precision=f"exported {session.shape.activations}", shape=session.shape)


def _default_context(speed: Speed) -> int:
    return next(context for rate, context in _CONTEXT_BY_RATE if 1 / speed.seconds_a_token >= rate)
