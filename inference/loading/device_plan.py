"""The devices to try for a model, in order, by what this machine has and what was measured on it."""

from collections.abc import Collection
from dataclasses import dataclass

from smol_lsp.inference.loading.device_timings import DeviceTimings, read_timings
from smol_lsp.inference.loading.trial import thread_counts
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.runtime import providers
from smol_lsp.inference.runtime.device import CPU, DEVICES, WEBGPU, Device, Refusal
from smol_lsp.models import store
from smol_lsp.models.errors import SmolError, describe
from smol_lsp.models.sources.locate import export_file, locate

_NOT_YET_TIMED = "It is timed against the CPU once you are idle."


@dataclass(frozen=True)
class DevicePlan:
    devices: tuple[Device, ...]
    refusals: tuple[Refusal, ...]
    # For the CPU.
    threads: int
    needs_trial: bool
    tries_webgpu: bool
    # Whether another bundle may yet have to be built from it.
    may_need_download: bool


def plan_devices(config: ModelConfig, avoid: Collection[str] = ()) -> DevicePlan:
    """`avoid` names the devices that failed in use."""
    timings = read_timings(store.home_of(locate(config.model)))
    candidates = _candidates(config)
    refusals = {device: refusal for device in candidates if (refusal := _refusal(device, config, avoid))}
    usable = [device for device in candidates if device not in refusals]
    # A named precision or an export is the user's own choice, and no trial second-guesses it.
    is_default = config.precision is None and export_file(config.model) is None
    tries_webgpu = is_default and usable == [WEBGPU, CPU]
    if tries_webgpu and (refusal := _against_the_cpu(config.model, timings)):
        refusals[WEBGPU] = refusal
        usable = [CPU]
    has_choice = tries_webgpu or (usable == [CPU] and config.threads is None and len(thread_counts()) > 1)
    is_measured = bool(timings.cpu) and (not tries_webgpu or timings.knows_webgpu)
    needs_trial = is_default and has_choice and not is_measured
    threads = timings.threads or providers.default_threads()
    threads = config.threads or min(threads, config.budgets.threads or threads)
    may_be_mended = any(refusal.is_fault for refusal in refusals.values())
    may_need_download = not is_default or usable != [CPU] or may_be_mended or (needs_trial and tries_webgpu)
    return DevicePlan(tuple(usable), tuple(refusals.values()), threads, needs_trial, tries_webgpu, may_need_download)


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


def _refusal(device: Device, config: ModelConfig, avoid: Collection[str]) -> Refusal | None:
    if export_file(config.model) and not device.runs_exports:
        return Refusal(device.name, "Ready-made exports run on CUDA or the CPU.", is_fault=False)
    if device.name in avoid and config.device == "auto" and not device.is_host:
        return Refusal(device.name, "It failed while in use.", is_fault=True)
    return check_device(device)


def _against_the_cpu(model: str, timings: DeviceTimings) -> Refusal | None:
    if timings.knows_webgpu:
        return None if timings.prefers_webgpu else Refusal(WEBGPU.name, timings.describe(), is_fault=False)
    # Until the trial, whichever is built already gives the first suggestion soonest.
    has_bundle = {device: store.find_bundle(model, device.precisions[0]) is not None for device in (WEBGPU, CPU)}
    return None if has_bundle[WEBGPU] and not has_bundle[CPU] else Refusal(WEBGPU.name, _NOT_YET_TIMED, is_fault=False)
