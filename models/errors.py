"""Failures, in words meant for users."""

import re

# What Linux and Windows say of a native library that there is no memory for.
_NO_ROOM = re.compile("failed to map segment|(?i:cannot allocate memory)|bad_alloc|paging file is too small")


class SmolError(Exception):
    """A failure whose message names the cause and the fix."""


class DamagedFileError(SmolError):
    """One of a model's files is not what it should be, so it should be fetched again."""


class DoesNotFitError(SmolError):
    """The model's numbers are too large for this precision."""


def describe(error: BaseException) -> str:
    is_unloadable = isinstance(error, (ImportError, OSError)) and _NO_ROOM.search(str(error))
    if isinstance(error, MemoryError) or is_unloadable:
        return "It ran out of memory. Close something, or choose a smaller `model` or `contextTokens`."
    text = " ".join(str(error).split())
    return text if isinstance(error, SmolError) else f"{type(error).__name__}: {text[:300].rstrip('.')}."
