"""A model's files, read a tensor at a time."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 that safetensors asks it for)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from smol_lsp.models.chat_template import ChatTemplate
from smol_lsp.models.errors import DamagedFileError, SmolError
from smol_lsp.models.tensors import Shapes, decoder_name

Floats = NDArray[np.float32]

SHARD_INDEX_FILE = "model.safetensors.index.json"
SINGLE_SHARD_FILE = "model.safetensors"
FLOAT_TYPES = ("F64", "F32", "F16", "BF16")
_STUB_VERSION = 1
_SHAPES_FILE = "shapes.json"


class Checkpoint(Protocol):
    """Everything under the names and in the layouts that `transformers` uses."""

    def shapes(self) -> Shapes:
        """Read from headers alone."""

    def config(self) -> dict[str, Any]: ...

    def tokenizer(self) -> dict[str, Any]:
        """The contents of `tokenizer.json`."""

    def chat_template(self) -> ChatTemplate | None: ...

    def tensor(self, name: str, rows: slice = ...) -> Floats:
        """A fresh array, which the caller may change."""


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise SmolError(f"The model has no {path.name}: {path} is missing.") from None
    except ValueError as error:
        raise DamagedFileError(f"{path} is not valid JSON ({error}). Fetch the file again.") from error
    if not isinstance(value, dict):
        raise DamagedFileError(f"{path} does not hold a JSON object. Fetch the file again.")
    return value


def shard_index(folder: Path) -> dict[str, str]:
    """Each tensor's file, where the weights are split."""
    files = read_json(folder / SHARD_INDEX_FILE).get("weight_map")
    if not isinstance(files, dict) or not all(isinstance(f, str) and Path(f).name == f for f in files.values()):
        raise DamagedFileError(f"{folder / SHARD_INDEX_FILE} doesn't list the model's files. Fetch it again.")
    return files


class SafetensorsFolder:
    """Headers are read on first need, so that the tokenizer can be had without weights."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def _headers(self) -> dict[str, tuple[Path, str, str, tuple[int, ...]]]:
        """Each tensor's file, name there, type and shape."""
        headers = {}
        for path in self._shards():
            try:
                with safe_open(path, "numpy") as file:
                    for name in file.offset_keys():
                        tensor = file.get_slice(name)
                        headers[decoder_name(name)] = (path, name, tensor.get_dtype(), tuple(tensor.get_shape()))
            except SafetensorError as error:
                raise DamagedFileError(
                    f"{path.name} is cut short or is not a safetensors file ({error}). Fetch it again."
                ) from error
        return headers

    def _shards(self) -> list[Path]:
        if (single := self._folder / SINGLE_SHARD_FILE).exists():
            return [single]
        names = set(shard_index(self._folder).values()) if (self._folder / SHARD_INDEX_FILE).exists() else None
        if shards := [p for p in sorted(self._folder.glob("*.safetensors")) if names is None or p.name in names]:
            return shards
        raise SmolError(
            f"{self._folder} holds no safetensors weights. Set `model` to a folder that does, "
            "or to a GGUF or ONNX file itself."
        )

    def shapes(self) -> Shapes:
        return {name: shape for name, (*_, shape) in self._headers.items()}

    def config(self) -> dict[str, Any]:
        return read_json(self._folder / "config.json")

    def tokenizer(self) -> dict[str, Any]:
        return read_json(self._folder / "tokenizer.json")

    def chat_template(self) -> ChatTemplate | None:
        config_file, own_file = self._folder / "tokenizer_config.json", self._folder / "chat_template.jinja"
        config = read_json(config_file) if config_file.exists() else {}
        text = own_file.read_text(encoding="utf-8") if own_file.exists() else config.get("chat_template")
        if isinstance(text, list):
            text = next((each.get("template") for each in text if each.get("name") == "default"), None)
        # A token is named alone, or in an object with its flags.
        tokens = (config.get(name) or "" for name in ("bos_token", "eos_token"))
        start, end = (each["content"] if isinstance(each, dict) else each for each in tokens)
        return ChatTemplate(text, start, end) if isinstance(text, str) and text else None

    def tensor(self, name: str, rows: slice = slice(None)) -> Floats:
        path, stored, dtype, _ = self._headers[name]
        if dtype not in FLOAT_TYPES:
            raise SmolError(f"The tensor {name} is stored as {dtype}. Take the original model or a GGUF file.")
        # Opened for each tensor, so that mapped pages don't pile up in resident memory.
        with safe_open(path, "numpy") as file:
            return np.array(file.get_slice(stored)[rows], dtype=np.float32)


class ExportFolder(SafetensorsFolder):
    """The files beside a ready-made ONNX export: a tokenizer and perhaps a config, but no tensors."""

    def config(self) -> dict[str, Any]:
        # The builder of onnxruntime-genai writes a config of its own in place of the model's.
        if not (path := self._folder / "genai_config.json").exists():
            return super().config()
        model = read_json(path)["model"]
        return {
            "max_position_embeddings": model["context_length"],
            "num_key_value_heads": model["decoder"]["num_key_value_heads"],
            "head_dim": model["decoder"]["head_size"],
        }


def leave_stub(folder: Path) -> None:
    """Enough to describe the model offline, once its weights are dropped."""
    stub = {"format": _STUB_VERSION, "shapes": SafetensorsFolder(folder).shapes()}
    (folder / _SHAPES_FILE).write_text(json.dumps(stub), encoding="utf-8")


def stub_shapes(folder: Path) -> Shapes | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stub = json.loads((folder / _SHAPES_FILE).read_bytes())
        if stub["format"] == _STUB_VERSION:
            return {name: tuple(shape) for name, shape in stub["shapes"].items()}
    return None
