"""What is left of a download once its weights are dropped: enough to describe the model offline."""

import json
from contextlib import suppress
from pathlib import Path

from smol_lsp.models.sources.checkpoint import SafetensorsFolder
from smol_lsp.models.tensors import Shapes

FORMAT_VERSION = 1
_SHAPES_FILE = "shapes.json"


def leave_stub(folder: Path) -> None:
    stub = {"format": FORMAT_VERSION, "shapes": SafetensorsFolder(folder).shapes()}
    (folder / _SHAPES_FILE).write_text(json.dumps(stub), encoding="utf-8")


def stub_shapes(folder: Path) -> Shapes | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stub = json.loads((folder / _SHAPES_FILE).read_bytes())
        if stub["format"] == FORMAT_VERSION:
            return {name: tuple(shape) for name, shape in stub["shapes"].items()}
    return None
