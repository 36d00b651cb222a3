"""Gives freed memory back to the system."""

import ctypes
import sys
from contextlib import suppress


def return_free_memory() -> None:
    if sys.platform == "linux":
        # glibc keeps it unless asked. Other C libraries have no such call.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
