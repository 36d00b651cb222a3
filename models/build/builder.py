"""A checkpoint becomes the files of a bundle."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime

from smol_lsp.models.build.blocks import BLOCK
from smol_lsp.models.build.formats import FORMATS, Format
from smol_lsp.models.build.forward import ForwardPass
from smol_lsp.models.build.graph import write_graph
from smol_lsp.models.build.greedy import write_greedy_graph
from smol_lsp.models.build.headroom import Divisors, float16_divisors
from smol_lsp.models.build.int8_choice import fastest_int8
from smol_lsp.models.build.prompts import Prompts
from smol_lsp.models.build.quantize import quantize_blocks
from smol_lsp.models.build.vocabulary import token_count, write_tokenizer
from smol_lsp.models.build.weights import Layer, ModelWeights
from smol_lsp.models.bundle import (
    EMBEDDING_FILE,
    GRAPH_FILE,
    GREEDY_GRAPH_FILE,
    HEAD_FILE,
    PROBE_FILE,
    TOKENIZER_ONLY,
    WEIGHTS_FILE,
    Shape,
    seal,
)
from smol_lsp.models.errors import SmolError
from smol_lsp.models.families import Architecture, decoder_config, read_architecture
from smol_lsp.models.progress import Progress, Report
from smol_lsp.models.sources.checkpoint import Checkpoint
from smol_lsp.models.tensors import parameter_count
from smol_lsp.models.token_rows import write_rows

_MOST_POSITIONS = 16_384
_UNSTATED_POSITIONS = 2048


def build(checkpoint: Checkpoint, model: str, precision: str, folder: Path, report: Report) -> None:
    architecture, format = read_architecture(checkpoint.config()), FORMATS[precision]
    if precision == "int8":
        format = fastest_int8(architecture.hidden)
    markup = write_tokenizer(checkpoint.tokenizer(), checkpoint.chat_template(), architecture.vocabulary, folder)
    weights, prompts = ModelWeights(checkpoint, architecture), Prompts(folder, markup)
    shape = bundle_shape(architecture, format)
    report(Progress("building", "building the ONNX graph", 0))
    divisors = float16_divisors(weights, prompts.probe()) if format.activations is np.float16 else Divisors()
    probe = ForwardPass(weights, [prompts.probe()])
    calibration = (
        ForwardPass(weights, prompts.calibration(parameter_count(architecture))) if format.calibrated else None
    )

    def observe(layer: Layer) -> None:
        probe.pass_through(layer)
        if calibration:
            calibration.pass_through(layer)

    if format.prepacked:
        with tempfile.TemporaryDirectory(dir=folder) as plain:
            write_graph(weights, format, divisors, shape.positions, observe, Path(plain), report)
            report(Progress("building", "packing the weights for this CPU", 0.97))
            _prepack(Path(plain), folder)
    else:
        write_graph(weights, format, divisors, shape.positions, observe, folder, report)
    if format.rough_head:
        write_rows(folder / EMBEDDING_FILE, *quantize_blocks(weights.embedding(), BLOCK)[:2])
        if not architecture.tied_embeddings:
            write_rows(folder / HEAD_FILE, *quantize_blocks(weights.head(), BLOCK)[:2])
    # Every device is checked against these float32 logits, for the first block of the vocabulary.
    np.savez(folder / PROBE_FILE, ids=prompts.probe(), logits=next(weights.head()) @ probe.last_hidden())
    if not format.prepacked:
        write_greedy_graph(folder / GRAPH_FILE, shape, folder / GREEDY_GRAPH_FILE)
    seal(folder, model, precision, shape, markup)


def bundle_shape(a: Architecture, format: Format) -> Shape:
    positions, activations = min(a.max_positions, _MOST_POSITIONS), np.dtype(format.activations).name
    return Shape(a.attention_layers, a.kv_heads, a.head_size, a.vocabulary, positions, activations, a.states)


def build_tokenizer(checkpoint: Checkpoint, model: str, folder: Path) -> None:
    """For a model that runs elsewhere, so it may be of any architecture, or have no config at all."""
    definition = checkpoint.tokenizer()
    size = token_count(definition)
    markup = write_tokenizer(definition, checkpoint.chat_template(), size, folder)
    kv_heads, head_size, positions = 0, 0, _UNSTATED_POSITIONS
    with suppress(SmolError, KeyError, TypeError, ValueError, ZeroDivisionError):
        config = decoder_config(checkpoint.config())
        positions = int(config.get("max_position_embeddings") or config.get("n_positions") or positions)
        kv_heads = int(config.get("num_key_value_heads") or config["num_attention_heads"])
        head_size = int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])
    seal(folder, model, TOKENIZER_ONLY, Shape(0, kv_heads, head_size, size, positions, "float32"), markup)


def _prepack(source: Path, target: Path) -> None:
    """Stores weights as this CPU's kernels want them, so that every process maps one copy.

    The plain weights stay too: ONNX Runtime packs them afresh on a CPU that wants another layout.
    """
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(target / GRAPH_FILE)
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", WEIGHTS_FILE)
    options.add_session_config_entry("session.optimized_model_external_initializers_min_size_in_bytes", "32768")
    try:
        onnxruntime.InferenceSession(source / GRAPH_FILE, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise OSError(f"ONNX Runtime could not write the packed weights: {error}") from error
