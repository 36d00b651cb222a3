"""Failures, in words meant for users."""

import re

# What Linux and Windows say of a native library that there is no memory for.
_NO_ROOM = re.compile("failed to map segment|(?i:cannot allocate memory)|bad_alloc|paging file is too small")
# Python says this on Windows, in English whatever the system's language.
_NO_WINDOWS_LIBRARY = "DLL load failed"


class SmolError(Exception):
    """A failure whose message names the cause and the fix."""


class DamagedFileError(SmolError):
    """One of a model's files is not what it should be, so it should be fetched again."""


class DoesNotFitError(SmolError):
    """The model's numbers are too large for this precision."""


class DeviceError(SmolError):
    """A pass failed, so the session's state is unknown. Passes see only token ids, so this quotes no document."""


class UnavailableError(SmolError):
    """The model is out of reach for now. Asking again at once would not help."""

    def __init__(self, message: str, retry_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds


def known_cause(error: BaseException) -> str | None:
    """The cause and the fix, where a library's own words would not tell them."""
    text = str(error) if isinstance(error, (ImportError, OSError)) else ""
    if isinstance(error, MemoryError) or _NO_ROOM.search(text):
        return "It ran out of memory. Close something, or choose a smaller `model` or `contextTokens`."
    if _NO_WINDOWS_LIBRARY in text:
        return "A native library did not load. Install Microsoft's latest Visual C++ Redistributable, and try again."
    return None


def describe(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if isinstance(error, SmolError):
        return text
    return known_cause(error) or f"{type(error).__name__}: {text[:300].rstrip('.')}."
