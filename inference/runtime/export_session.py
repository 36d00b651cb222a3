"""Runs someone else's ONNX export, whose inputs are discovered from the session."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.runtime.device import Device
from smol_lsp.inference.runtime.providers import check_provider, session_options
from smol_lsp.inference.runtime.session import MOST_HOST_ROWS, Buffer, Prediction, read_logits, run_options
from smol_lsp.models.bundle import Shape
from smol_lsp.models.errors import SmolError

_TYPES = {"float": "float32", "float16": "float16", "int64": "int64", "int32": "int32", "bool": "bool"}
_PAST = re.compile(r"past_key_values\.\d+\.(key|value)")
_KNOWN_INPUTS = ("input_ids", "attention_mask", "position_ids", "use_cache_branch", "num_logits_to_keep")
_FIX = "Export it for text generation with a KV cache, or use the model's safetensors."


def open_export(path: Path, device: Device, threads: int | None, stated: Shape) -> "ExportSession":
    options = session_options(threads)
    options.enable_mem_pattern = False
    try:
        # The session copies them, so they need to last only until it is made.
        files = _linked_data(path)
        if files:
            sizes = [len(data) for data in files.values()]
            options.add_external_initializers_from_files_in_memory(list(files), list(files.values()), sizes)
        session = onnxruntime.InferenceSession(path, options, providers=[device.provider], enable_fallback=False)
    except Exception as error:
        raise SmolError(
            f"ONNX Runtime can't load {path}: {str(error)[:300].rstrip('.')}. Check that it and its data are whole."
        ) from error
    check_provider(session, device)
    return ExportSession(session, stated)


def _linked_data(graph: Path) -> dict[str, NDArray[np.uint8]]:
    """ONNX Runtime follows no link out of the graph's folder, and in Hugging Face's cache each file is one."""
    files = [path for path in graph.parent.iterdir() if path != graph and path.name.startswith(graph.name)]
    if not any(path.is_symlink() for path in files):
        return {}
    return {path.name: np.memmap(path, mode="r") for path in files if path.is_file() and path.stat().st_size}


class ExportSession:
    """Keys and values stay on the host, and each pass is given the valid rows. Rolling back is giving fewer."""

    padding = 0
    most_rows = MOST_HOST_ROWS

    def __init__(self, session: onnxruntime.InferenceSession, stated: Shape) -> None:
        """`stated` is what the files beside the graph say."""
        self._session = session
        inputs = {found.name: found for found in session.get_inputs()}
        self._past = [name for name in inputs if _PAST.fullmatch(name)]
        self._outputs = ["logits", *(name.replace("past_key_values", "present") for name in self._past)]
        _check_names(list(inputs), self._past, set(self._outputs) - {found.name for found in session.get_outputs()})
        self._types = {name: _element_type(found) for name, found in inputs.items()}
        _, heads, _, size = inputs[self._past[0]].shape
        # Some exporters leave these two open.
        heads, size = (n if isinstance(n, int) else s for n, s in ((heads, stated.kv_heads), (size, stated.head_size)))
        if not heads or not size:
            raise SmolError(
                "The export doesn't state the shape of its KV cache. Put the model's config.json beside it."
            )
        dtype = self._types[self._past[0]]
        self.shape = Shape(len(self._past) // 2, heads, size, stated.vocabulary, stated.positions, dtype)

    def allocate(self, capacity: int) -> Buffer:
        shape = self.shape
        return Buffer(
            capacity, [], np.zeros((len(self._past), shape.kv_heads, capacity, shape.head_size), shape.activations)
        )

    def run(
        self,
        buffer: Buffer,
        past: int,
        ids: Sequence[int],
        rows: int,
        logits: bool,
        interrupt: CancelFlag | None,
    ) -> list[Prediction]:
        cache, total = buffer.array, past + len(ids)
        assert cache is not None
        offered: dict[str, Any] = {
            "input_ids": [ids],
            "attention_mask": np.ones((1, total)),
            "position_ids": np.arange(past, total)[None],
            "use_cache_branch": [past > 0],
            "num_logits_to_keep": max(rows, 1),
            **{name: cache[index, None, :, :past] for index, name in enumerate(self._past)},
        }
        inputs = {name: np.asarray(offered[name], dtype, order="C") for name, dtype in self._types.items()}
        with run_options(interrupt) as options:
            output, *presents = self._session.run(self._outputs, inputs, options)
        for index, present in enumerate(presents):
            cache[index, :, past:total] = present[0, :, past:total]
        return [read_logits(row) for row in self._last_rows(output[0], rows)]

    def _last_rows(self, logits: NDArray[Any], rows: int) -> NDArray[Any]:
        if len(logits) < rows:
            raise SmolError(f"The export gives logits for its last token only. {_FIX}")
        # Logits past the tokenizer's last token are padding. A copy lets the other rows go.
        return logits[len(logits) - rows :, : self.shape.vocabulary].copy()


def _check_names(inputs: list[str], past: list[str], missing_outputs: set[str]) -> None:
    if not past or "input_ids" not in inputs:
        raise SmolError(f"The export has no `input_ids` with `past_key_values.*` inputs. {_FIX}")
    if unknown := [name for name in inputs if name not in past and name not in _KNOWN_INPUTS]:
        raise SmolError(f"The export needs the input `{unknown[0]}`, which smol-lsp can't give. {_FIX}")
    if missing_outputs:
        raise SmolError(f"The export has no output `{min(missing_outputs)}`. {_FIX}")


def _element_type(found: Any) -> str:
    name = found.type.removeprefix("tensor(").removesuffix(")")
    if name not in _TYPES:
        raise SmolError(f"The export's input `{found.name}` is {name}. Take a float16 or float32 export.")
    return _TYPES[name]
