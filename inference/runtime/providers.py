"""Opens a bundle on a device, and makes sure that it really runs there."""

import contextlib
import ctypes
import io
import os
import sys
from contextlib import nullcontext
from functools import cache

import numpy as np
import onnxruntime
import psutil

from smol_lsp.inference.runtime import cuda_driver
from smol_lsp.inference.runtime.cuda_session import ONE_AT_A_TIME, CudaSession
from smol_lsp.inference.runtime.device import CUDA, WEBGPU, Device
from smol_lsp.inference.runtime.hybrid_session import HybridSession
from smol_lsp.inference.runtime.session import QUIET, Buffer, PlainSession, Session
from smol_lsp.models.bundle import GRAPH_FILE, GREEDY_GRAPH_FILE, PROBE_FILE, Bundle
from smol_lsp.models.errors import SmolError

CUDA_FIX = (
    'The `cuda` extra brings CUDA\'s libraries: install ".[cuda]" in a clone, '
    "or remove the editor's own server and install it with CUDA."
)
# Past this, a small model's pass is bound by memory and by waking threads.
_MOST_THREADS = 8
# Enough to bridge two operators. A longer wait means that other work has a core, and spinning would only cost time.
_SPIN_MICROSECONDS = 50
_LEAST_PROBE_CORRELATION = 0.8
_SOFTWARE_VENDORS = {0x10005: "Mesa", 0x1414: "Microsoft", 0x1AE0: "Google"}


class NoDeviceError(SmolError):
    """The machine has no such hardware, which is nobody's fault."""


def require(device: Device) -> None:
    """The cheap checks, made before a bundle is built for the device."""
    onnxruntime.set_default_logger_severity(QUIET)
    if device is CUDA:
        _require_cuda_driver()
        _require_cuda_libraries()
    elif device is WEBGPU:
        webgpu_adapter()


def open_session(bundle: Bundle, device: Device, threads: int | None, may_spin: bool = True) -> Session:
    for name, value in device.tuning.items():
        os.environ.setdefault(name, value)
    options = session_options(threads if device.is_host else 1, may_spin)
    providers: list[object] | None = [device.provider]
    is_hybrid = bool(bundle.shape.states)
    options.add_session_config_entry("session.record_ep_graph_assignment_info", str(int(is_hybrid)))
    if device is CUDA:
        providers = [(device.provider, {"enable_cuda_graph": "1"})]
    elif device is WEBGPU:
        # A plug-in is chosen through the options.
        options.add_provider_for_devices([webgpu_adapter()], {})
        providers = None
    else:
        # Plans for each input length would each keep memory.
        options.enable_mem_pattern = False
    graph = bundle.folder / (GREEDY_GRAPH_FILE if device.captures_graphs else GRAPH_FILE)
    with ONE_AT_A_TIME if device is CUDA else nullcontext():
        session = onnxruntime.InferenceSession(graph, options, providers=providers, enable_fallback=False)
    check_provider(session, device)
    if is_hybrid:
        return HybridSession(session, bundle, device)
    return CudaSession(session, bundle.shape) if device.captures_graphs else PlainSession(session, bundle, device)


def session_options(threads: int | None, may_spin: bool = True) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = QUIET
    options.intra_op_num_threads = threads or default_threads()
    # Threads spin between a pass's operators, and must sleep when it ends.
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(may_spin)))
    options.add_session_config_entry("session.intra_op.spin_duration_us", str(_SPIN_MICROSECONDS))
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def check_provider(session: onnxruntime.InferenceSession, device: Device) -> None:
    running = session.get_providers()[0]
    if running != device.provider:
        raise SmolError(f"ONNX Runtime fell back to {running}.")


def check_output(session: Session, buffer: Buffer, bundle: Bundle) -> list[int]:
    """Compares a prefill and a decoding step with float32, and returns the tokens that it used."""
    with np.load(bundle.folder / PROBE_FILE) as probe:
        ids: list[int] = probe["ids"].tolist()
        expected = probe["logits"]
    session.run(buffer, 0, ids[:-1], rows=0, logits=False, interrupt=None)
    logits = session.run(buffer, len(ids) - 1, ids[-1:], rows=1, logits=True, interrupt=None)[0].logits
    assert logits is not None
    with np.errstate(all="ignore"):
        correlation = np.corrcoef(logits[: len(expected)], expected)[0, 1]
    if not correlation >= _LEAST_PROBE_CORRELATION:
        raise SmolError(f"Its output is wrong (correlation {correlation:.2f} with the float32 reference).")
    return ids


def default_threads() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(psutil.cpu_count(logical=False) or allowed, allowed, _MOST_THREADS)


def hardware() -> list[tuple[int, int]]:
    """The vendor and model of each processor that ONNX Runtime can see."""
    with contextlib.suppress(NoDeviceError):
        _register_webgpu()
    return sorted({(found.device.vendor_id, found.device.device_id) for found in onnxruntime.get_ep_devices()})


def _require_cuda_driver() -> None:
    if reason := cuda_driver.why_unusable():
        raise NoDeviceError(reason)


def _require_cuda_libraries() -> None:
    if CUDA.provider not in onnxruntime.get_available_providers():
        raise SmolError("This ONNX Runtime has no CUDA. Uninstall `onnxruntime` and reinstall `onnxruntime-gpu`.")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        onnxruntime.preload_dlls()
    if missing := [line for line in printed.getvalue().splitlines() if line.startswith("Failed to load")]:
        raise SmolError(f"{missing[0].partition(':')[0]}. {CUDA_FIX}")


@cache
def _register_webgpu() -> None:
    try:
        import onnxruntime_ep_webgpu
    except ImportError:
        raise NoDeviceError("There is no WebGPU plug-in for this platform.") from None
    onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())


def webgpu_adapter() -> onnxruntime.OrtEpDevice:
    _register_webgpu()
    adapters = [found for found in onnxruntime.get_ep_devices() if found.ep_name == WEBGPU.provider]
    if not adapters:
        raise NoDeviceError("No GPU was found.")
    for adapter in adapters:
        is_gpu = adapter.device.type == onnxruntime.OrtHardwareDeviceType.GPU
        if is_gpu and adapter.device.vendor_id not in _SOFTWARE_VENDORS:
            if sys.platform == "linux":
                _require_vulkan()
            return adapter
    raise NoDeviceError("The only adapter is a software renderer, which is slower than the CPU.")


def _require_vulkan() -> None:
    try:
        ctypes.CDLL("libvulkan.so.1")
    except OSError:
        raise NoDeviceError("The Vulkan loader is missing (libvulkan1 on Debian).") from None
