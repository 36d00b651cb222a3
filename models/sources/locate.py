"""What a `model` setting refers to."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from smol_lsp.models import catalog
from smol_lsp.models.errors import SmolError

_GGUF_MAGIC = b"GGUF"


@dataclass(frozen=True)
class HubModel:
    name: str
    repository: str
    revision: str


@dataclass(frozen=True)
class ModelFiles:
    # A folder of safetensors, or else one file.
    path: Path
    kind: Literal["safetensors", "gguf", "onnx"]

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def folder(self) -> Path:
        """Where the tokenizer and the config are. Exports often lie one folder below them."""
        if self.kind == "safetensors":
            return self.path
        return next((up for up in self.path.parents[:2] if (up / "tokenizer.json").exists()), self.path.parent)

    def files(self) -> list[Path]:
        if self.kind == "gguf":
            return [self.path]
        found = set(self.folder.iterdir())
        if self.kind == "onnx":
            # Weights may lie beside the graph, in files named after it.
            found = {path for path in found if path.suffix in (".json", ".jinja")}
            found |= {path for path in self.path.parent.iterdir() if path.name.startswith(self.path.name)}
        return sorted(path for path in found if path.is_file())


Location = HubModel | ModelFiles


def locate(model: str) -> Location:
    if entry := catalog.find(model):
        return HubModel(entry.name, entry.repository, entry.revision)
    try:
        path = Path(model).expanduser()
        if model and path.is_dir():
            return _in_folder(path.resolve())
        if path.is_file():
            # Not resolved itself: in Hugging Face's cache, a file links to a blob far from its tokenizer.
            return _file(path.parent.resolve() / path.name)
    except (OSError, RuntimeError) as error:
        raise SmolError(f"The model {model!r} can't be read: {error}. Check the path and its permissions.") from error
    if model.endswith((".gguf", ".onnx")):
        raise SmolError(f"The model file {model} does not exist. Check the path.")
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model, re.ASCII):
        return HubModel(model, model, "main")
    names = ", ".join(entry.name for entry in catalog.entries())
    raise SmolError(f"The model {model!r} is not a file, a folder, a Hugging Face id (owner/name) or one of: {names}.")


def export_file(model: str) -> Path | None:
    """The graph, where the model is a ready-made ONNX export."""
    location = locate(model)
    return location.path if isinstance(location, ModelFiles) and location.kind == "onnx" else None


def folder_name(location: Location) -> str:
    """Changes when any of the model's files does."""
    if isinstance(location, HubModel):
        return folder_stem(location)
    stats = [(path.name, path.stat()) for path in location.files()]
    return f"{folder_stem(location)}-{_digest(repr([(name, s.st_size, s.st_mtime_ns) for name, s in stats]))}"


def folder_stem(location: Location) -> str:
    """What the folders of all of a model's states start with."""
    readable = re.sub(r"[^\w.-]", "_", Path(location.name).name, flags=re.ASCII)[:48]
    source = f"{location.repository}@{location.revision}" if isinstance(location, HubModel) else location.name
    return f"{readable}-{_digest(source)}"


def _in_folder(folder: Path) -> ModelFiles:
    files = sorted(path for pattern in ("*.gguf", "*.onnx", "onnx/*.onnx") for path in folder.glob(pattern))
    if not files or any(folder.glob("*.safetensors")):
        return ModelFiles(folder, "safetensors")
    if len(files) > 1:
        raise SmolError(f"{folder} holds {len(files)} models. Set `model` to one of them, such as {files[0]}.")
    return _file(files[0])


def _file(path: Path) -> ModelFiles:
    with path.open("rb") as file:
        # Ollama's files have no suffix.
        if file.read(len(_GGUF_MAGIC)) == _GGUF_MAGIC:
            return ModelFiles(path, "gguf")
    if path.suffix == ".onnx":
        return ModelFiles(path, "onnx")
    raise SmolError(f"{path} is neither a GGUF nor an ONNX file. For safetensors, set `model` to their folder.")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
