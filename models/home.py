"""The folders in which the program stores things."""

import os
import shutil
import sys
import uuid
from pathlib import Path

import platformdirs

from smol_lsp.models.errors import SmolError

_APP = "smol-lsp"
_REMOVING = ".removing-"


def cache_folder() -> Path:
    home = os.environ.get("SMOL_LSP_HOME")
    return Path(home).expanduser().absolute() if home else platformdirs.user_cache_path(_APP, appauthor=False)


def config_file() -> Path:
    moved = os.environ.get("SMOL_LSP_HOME")
    return (cache_folder() if moved else platformdirs.user_config_path(_APP, appauthor=False)) / "config.toml"


def size_on_disk(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())


def remove_folder(folder: Path) -> None:
    """Whole or not at all. Windows won't rename a folder that holds an open file, so a rename comes first."""
    try:
        folder.rename(folder.with_name(f"{_REMOVING}{uuid.uuid4().hex}"))
    except FileNotFoundError:
        pass
    except OSError as error:
        is_in_use = sys.platform == "win32" and isinstance(error, PermissionError)
        fix = (
            "Close the editors that run smol-lsp, run `smol-lsp stop`, and try again."
            if is_in_use
            else "Check its permissions."
        )
        raise SmolError(
            f"Could not remove {folder}: {'it is in use' if is_in_use else error.strerror}. {fix}"
        ) from error
    for doomed in folder.parent.glob(f"{_REMOVING}*"):
        shutil.rmtree(doomed, ignore_errors=True)
