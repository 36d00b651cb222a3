"""Times a model on this CPU's threads and on WebGPU. It is a process of its own, as a GPU driver can crash or hang."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

import psutil

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.loading.device_timings import DeviceTimings, read_timings, write_timings
from smol_lsp.inference.runtime import providers
from smol_lsp.inference.runtime.device import CPU, WEBGPU, Device
from smol_lsp.inference.runtime.webgpu_probe import seconds_a_byte
from smol_lsp.models import store
from smol_lsp.models.bundle import WEIGHTS_FILE, Bundle
from smol_lsp.models.errors import describe
from smol_lsp.models.sources.locate import locate

_MOST_SECONDS = 600
# A typical request computes a few new tokens after a warm prompt, and writes a few.
_WARM_TOKENS, _NEW_TOKENS, _STEPS = 512, 16, 4
_ROUNDS = 4
_MOST_OTHER_CORES = 0.75
_KNOWN_PROBLEMS = {
    "requires f16": "WebGPU has no float16 on this adapter.",
    "Failed to get a WebGPU adapter": "WebGPU has no driver that it can use.",
}
_NOT_ENDED = "WebGPU crashed or hung in its trial."


def _others_seconds() -> float:
    """The time that other work has had on the cores which this process may use. Niced work gives way by itself."""
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    times = (each for number, each in enumerate(psutil.cpu_times(percpu=True)) if number in cpus)
    return sum(each.user + each.system for each in times) - time.process_time()


def thread_counts() -> list[int]:
    """Past the performance cores, or past what the memory can feed, a thread makes each pass slower."""
    most = providers.default_threads()
    return [most, *(count for count in (6, 4, 2) if count < most)]


def run_trial(model: str, tries_webgpu: bool, cancel: CancelFlag) -> None:
    """Leaves timings, unless the machine was too busy to tell. Of two bundles, a new one that lost goes."""
    home = store.home_of(locate(model))
    had_bundle = store.find_bundle(model, WEBGPU.precisions[0]) is not None
    command = [sys.executable, "-P", "-m", __name__, model, *([WEBGPU.name] if tries_webgpu else [])]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            with cancel.interrupting(process.kill):
                process.wait(_MOST_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
    if cancel.is_set() and read_timings(home).webgpu_problem == _NOT_ENDED:
        write_timings(home, DeviceTimings())
    if not had_bundle:
        _discard_loser(model)


def _discard_loser(model: str) -> None:
    built = store.find_bundle(model, WEBGPU.precisions[0])
    if built and not read_timings(built.folder.parent).prefers_webgpu:
        store.discard(built)


def _measure(model: str, tries_webgpu: bool) -> None:
    bundle = store.ensure_bundle(model, CPU.precisions[0])
    home, started, others = bundle.folder.parent, time.monotonic(), _others_seconds()
    cpu = {str(threads): _request_seconds(bundle, CPU, threads) for threads in thread_counts()}
    if _others_seconds() - others > _MOST_OTHER_CORES * (time.monotonic() - started):
        return
    timings = DeviceTimings(cpu, told=read_timings(home).told)
    if tries_webgpu:
        write_timings(home, replace(timings, webgpu_problem=_NOT_ENDED))
        try:
            timings = _with_webgpu(timings, model, bundle)
        except KeyboardInterrupt:
            # A terminal's Ctrl+C comes here too, and says nothing of the adapter.
            timings = DeviceTimings(told=timings.told)
        except Exception as error:
            timings = replace(timings, webgpu_problem=_problem(error))
    write_timings(home, timings)


def _problem(error: Exception) -> str:
    known = (plain for raw, plain in _KNOWN_PROBLEMS.items() if raw in str(error))
    return next(known, f"WebGPU failed: {describe(error)}")


def _with_webgpu(timings: DeviceTimings, model: str, bundle: Bundle) -> DeviceTimings:
    # An int8 bundle holds each weight twice, so it is as large as what a step reads in float16.
    at_best = seconds_a_byte() * bundle.sizes[WEIGHTS_FILE] * (1 + _STEPS)
    if at_best >= min(timings.cpu.values()):
        return replace(timings, webgpu=at_best)
    return replace(timings, webgpu=_request_seconds(store.ensure_bundle(model, WEBGPU.precisions[0]), WEBGPU, None))


def _request_seconds(bundle: Bundle, device: Device, threads: int | None) -> float:
    session = providers.open_session(bundle, device, threads)
    warm = min(_WARM_TOKENS, bundle.shape.positions // 2)
    buffer = session.allocate(warm + _NEW_TOKENS + _STEPS + session.padding)
    # The times don't depend on what the cache holds, so only the probe's few rows are ever computed.
    token = providers.check_output(session, buffer, bundle)[0]
    if buffer.array is not None:
        buffer.array.fill(0)
    times = []
    for _ in range(_ROUNDS):
        started = time.perf_counter()
        session.run(buffer, warm, [token] * _NEW_TOKENS, rows=1, logits=False, interrupt=None)
        for step in range(_STEPS):
            session.run(buffer, warm + _NEW_TOKENS + step, [token], rows=1, logits=False, interrupt=None)
        times.append(time.perf_counter() - started)
    return min(times)


def _main(arguments: Sequence[str]) -> None:
    model, *devices = arguments
    had_bundle = store.find_bundle(model, WEBGPU.precisions[0]) is not None
    _measure(model, WEBGPU.name in devices)
    # The server does this too, after a crash, but it may have exited meanwhile.
    if not had_bundle:
        _discard_loser(model)
    # Some drivers crash as they unload.
    os._exit(0)


if __name__ == "__main__":
    _main(sys.argv[1:])
