"""Whether the machine runs on its battery, for `power: auto`."""

import asyncio
import time
from collections.abc import Callable

import psutil

_CHECK_SECONDS = 60


class Battery:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self.is_in_use = _is_discharging()
        self._checked_at = time.monotonic()
        self._checking: asyncio.Task[None] | None = None

    def check_if_due(self) -> None:
        """Keys call this, so that an idle editor wakes nothing."""
        if time.monotonic() - self._checked_at >= _CHECK_SECONDS:
            self._checked_at = time.monotonic()
            self._checking = asyncio.ensure_future(self._check())

    async def _check(self) -> None:
        is_in_use = await asyncio.to_thread(_is_discharging)
        if is_in_use != self.is_in_use:
            self.is_in_use = is_in_use
            self._on_change()


def _is_discharging() -> bool:
    try:
        battery = psutil.sensors_battery()
    except (OSError, AttributeError):
        # Containers have no such files, and some systems no such call.
        return False
    return battery is not None and battery.power_plugged is False
