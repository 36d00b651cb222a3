"""Removes a folder whole or not at all."""

import shutil
import sys
import uuid
from pathlib import Path

from smol_lsp.models.errors import SmolError

_REMOVING = ".removing-"


def remove_folder(folder: Path) -> None:
    """Windows won't delete a file that is open, nor rename a folder that holds one. So the rename comes first."""
    try:
        folder.rename(folder.with_name(f"{_REMOVING}{uuid.uuid4().hex}"))
    except FileNotFoundError:
        pass
    except OSError as error:
        is_in_use = sys.platform == "win32" and isinstance(error, PermissionError)
        fix = "Close the editors that run smol-lsp, and try again." if is_in_use else "Check its permissions."
        raise SmolError(
            f"Could not remove {folder}: {'it is in use' if is_in_use else error.strerror}. {fix}"
        ) from error
    for doomed in folder.parent.glob(f"{_REMOVING}*"):
        shutil.rmtree(doomed, ignore_errors=True)
