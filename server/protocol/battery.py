"""Whether the machine runs on its battery, for `power: auto`."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

_CHECK_SECONDS = 60
_LINUX_SUPPLIES = Path("/sys/class/power_supply")


class Battery:
    """All windows share one, so that they change to the saver's model together."""

    def __init__(self) -> None:
        # They are called on any window's thread.
        self.listeners: set[Callable[[], object]] = set()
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
            for listener in list(self.listeners):
                listener()


def _is_discharging() -> bool:
    # Containers have no such files, and some systems no such call.
    with suppress(OSError, AttributeError):
        if sys.platform != "linux":
            return getattr(psutil.sensors_battery(), "power_plugged", None) is False
        # There psutil takes any battery, though a keyboard's or a mouse's has the scope "Device".
        supplies = (supply.read_bytes() for supply in _LINUX_SUPPLIES.glob("*/uevent"))
        return any(b"_STATUS=Discharging" in facts and b"_SCOPE=Device" not in facts for facts in supplies)
    return False
