"""The server never outlives its editor."""

import os
import threading
import time

import psutil

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 1.5


def exit_with(process_id: int | None) -> None:
    """A killed editor's children can hold the server's input open, so its end is watched for too."""
    if not process_id:
        return
    try:
        editor = psutil.Process(process_id)
    except (psutil.Error, ValueError):
        # An editor in another container has an id that means nothing here.
        return
    threading.Thread(target=_watch, args=(editor,), name="smol-lifetime", daemon=True).start()


def exit_soon() -> None:
    """For the end of input, in case the loop is stuck writing to an editor that no longer reads."""
    threading.Timer(_GRACE_SECONDS, os._exit, [1]).start()


def _watch(editor: psutil.Process) -> None:
    while _is_alive(editor):
        time.sleep(_POLL_SECONDS)
    os._exit(1)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)
