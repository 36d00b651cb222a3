"""What was measured on this machine, kept until its hardware or runtime changes."""

import hashlib
import json
import os
import platform
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path

from smol_lsp.inference.runtime import providers
from smol_lsp.models.home import cache_folder

FORMAT_VERSION = 1
_RUNTIMES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-ep-webgpu")
# A GPU also has to be woken and shared with the screen, so a tie goes to the CPU.
_LEAST_GPU_LEAD = 1.1
# Fewer threads win unless more are this much faster.
_LEAST_THREADS_LEAD = 1.05


@dataclass(frozen=True)
class DeviceTimings:
    """Each time is for a typical request, in seconds."""

    # By the number of threads. Empty until the trial has run.
    cpu: dict[str, float] = field(default_factory=dict)
    # None where it failed, or there is no adapter.
    webgpu: float | None = None
    webgpu_problem: str = ""
    # The last warning that the user was given at a start.
    told: str = ""

    @property
    def threads(self) -> int | None:
        fastest = min(self.cpu.values(), default=0)
        return min(
            (int(n) for n, seconds in self.cpu.items() if seconds <= fastest * _LEAST_THREADS_LEAD), default=None
        )

    @property
    def knows_webgpu(self) -> bool:
        return bool(self.cpu) and (self.webgpu is not None or bool(self.webgpu_problem))

    @property
    def prefers_webgpu(self) -> bool:
        return self.webgpu is not None and self.webgpu * _LEAST_GPU_LEAD < min(self.cpu.values())

    def describe(self) -> str:
        times = [f"{1000 * seconds:.0f} ms on {threads} threads" for threads, seconds in self.cpu.items()]
        times += [] if self.webgpu is None else [f"{1000 * self.webgpu:.0f} ms on WebGPU"]
        return f"A typical request takes {', '.join(times)}. {self.webgpu_problem}".rstrip()


def read_timings(home: Path) -> DeviceTimings:
    """`home` is the model's folder. Timings that can't be read are measured again."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        stored = json.loads(_file(home).read_bytes())
        timings = DeviceTimings(**stored["findings"])
        if stored["format"] == FORMAT_VERSION and timings.describe():
            return timings
    return DeviceTimings()


def write_timings(home: Path, timings: DeviceTimings) -> None:
    with suppress(OSError):
        _file(home).parent.mkdir(parents=True, exist_ok=True)
        _file(home).write_text(json.dumps({"format": FORMAT_VERSION, "findings": asdict(timings)}), encoding="utf-8")


def _file(home: Path) -> Path:
    """Machines that share a home folder each have their own."""
    versions = []
    for name in _RUNTIMES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(metadata.version(name))
    machine = platform.node(), platform.release(), os.cpu_count(), providers.default_threads(), providers.hardware()
    digest = hashlib.sha256(repr((machine, versions)).encode()).hexdigest()[:12]
    return cache_folder() / "findings" / f"{home.name}-{digest}.json"
