"""The server never outlives its editor."""

import os
import threading
import time
from contextlib import suppress
from typing import NoReturn

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 1.5


def exit_now(status: int) -> NoReturn:
    """A normal exit would wait for native threads. All that is on disk is safe to stop in the middle."""
    os._exit(status)


def exit_with(process_id: int | None) -> None:
    """A killed editor's children can hold the server's input open, so its end is watched for too."""
    if process_id:
        threading.Thread(target=_watch, args=(process_id,), name="smol-lifetime", daemon=True).start()


def exit_soon() -> None:
    """For the end of input, in case the loop is stuck writing to an editor that no longer reads."""
    threading.Timer(_GRACE_SECONDS, exit_now, [1]).start()


def _watch(process_id: int) -> None:
    # Imported here, so that a relay's first message doesn't wait for it.
    import psutil

    try:
        editor = psutil.Process(process_id)
    except (psutil.Error, ValueError, TypeError):
        # An editor in another container has an id that means nothing here.
        return
    with suppress(psutil.NoSuchProcess):
        while editor.is_running():
            with suppress(psutil.AccessDenied):
                if editor.status() == psutil.STATUS_ZOMBIE:
                    break
            time.sleep(_POLL_SECONDS)
    exit_now(1)
