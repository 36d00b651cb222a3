"""How many of the cores that this process may use are busy with other work."""

import os
import time

import psutil


class OtherLoad:
    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
        self.cpu_count = len(self._cpus)
        self.read_at, self._others_seconds = self._read()

    def cores(self) -> float:
        """On average, since the last call."""
        before_at, before = self.read_at, self._others_seconds
        self.read_at, self._others_seconds = self._read()
        return max(self._others_seconds - before, 0) / max(self.read_at - before_at, 1e-3)

    def _read(self) -> tuple[float, float]:
        # Work that is niced gives way to us by itself.
        times = (each for number, each in enumerate(psutil.cpu_times(percpu=True)) if number in self._cpus)
        own = self._process.cpu_times()
        return time.monotonic(), sum(each.user + each.system for each in times) - own.user - own.system
