"""What a model is and what it will cost, from its config and its weights' headers alone."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smol_lsp.models import catalog
from smol_lsp.models.build.builder import bundle_shape
from smol_lsp.models.build.formats import FORMATS, Format
from smol_lsp.models.families import Architecture, read_architecture
from smol_lsp.models.progress import ignore_progress
from smol_lsp.models.sources.checkpoint import stub_shapes
from smol_lsp.models.sources.download import Repository
from smol_lsp.models.sources.locate import HubModel, ModelFiles, locate
from smol_lsp.models.store import download_folder, stored_checkpoint
from smol_lsp.models.tensors import Shapes, check_tensors, parameter_count, used_tensors

_CACHED_TOKENS = 2048
# Of a recurrent state: the most that one window's prompts and next edits keep.
MOST_CHECKPOINTS = 17
# Python, ONNX Runtime, the tokenizer and a pass's activations.
_RUNTIME_BYTES = 250 * 2**20


@dataclass(frozen=True)
class Summary:
    name: str
    licence: str | None
    download_bytes: int
    # By precision. An estimate.
    memory_bytes: dict[str, int]
    # The rest is unknown for a ready-made export.
    architecture: Architecture | None = None
    parameters: int | None = None
    unused_tensors: tuple[str, ...] = ()


def summarize(model: str) -> Summary:
    location, entry = locate(model), catalog.find(model)
    licence = entry.licence if entry else None
    if isinstance(location, ModelFiles) and location.kind == "onnx":
        size = sum(path.stat().st_size for path in location.files())
        return Summary(location.name, None, 0, {"exported": size + _RUNTIME_BYTES})
    if checkpoint := stored_checkpoint(location):
        return _summary(location.name, licence, 0, read_architecture(checkpoint.config()), checkpoint.shapes())
    assert isinstance(location, HubModel)
    if shapes := stub_shapes(download_folder(location)):
        config = json.loads((download_folder(location) / "config.json").read_bytes())
        return _summary(location.name, licence, 0, read_architecture(config), shapes)
    with tempfile.TemporaryDirectory() as folder:
        repository = Repository(location, Path(folder), ignore_progress)
        plan = repository.plan()
    size = sum(file.size for file in plan.files)
    return _summary(location.name, licence or repository.licence, size, plan.architecture, plan.shapes)


def _summary(name: str, licence: str | None, download: int, architecture: Architecture, found: Shapes) -> Summary:
    check_tensors(architecture, found)
    memory = {precision: _memory(architecture, format) for precision, format in FORMATS.items()}
    unused = tuple(sorted({*found} - {*used_tensors(architecture)}))
    return Summary(name, licence, download, memory, architecture, parameter_count(architecture), unused)


def _memory(a: Architecture, format: Format) -> int:
    table, (layer_bits, head_bits) = a.vocabulary * a.hidden, format.bits
    in_layers = parameter_count(a) - table * (1 if a.tied_embeddings else 2)
    # A GPU holds the whole embedding table. The CPU maps it, and reads only the rows in use.
    embedding_bits = 16 if format.activations is np.float16 else 0
    cache = bundle_shape(a, format).cache_bytes(_CACHED_TOKENS, MOST_CHECKPOINTS)
    return int((in_layers * layer_bits + table * (head_bits + embedding_bits)) / 8) + cache + _RUNTIME_BYTES
