"""Which of the two int8 products suits this CPU. Their kernels differ so much between CPUs that only timing tells."""

import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from smol_lsp.models.build.formats import FORMATS, ROTATED_INT8, Format
from smol_lsp.models.build.weights import Linear
from smol_lsp.models.build.writer import GraphWriter
from smol_lsp.models.bundle import GRAPH_FILE, WEIGHTS_FILE

_PRODUCTS = 12
# Narrower products take no time either way, and wider ones would take long to make.
_FEWEST_FEATURES, _MOST_FEATURES = 256, 1024
# What typing asks of the model: about this many single tokens for each chunk of prefill.
_CHUNK_TOKENS, _STEPS_A_CHUNK = 32, 8
_ROUNDS = 5
# The rotated product is the less exact, and these few weights stay in the CPU's cache, which flatters it.
_LEAST_LEAD = 1.25


def fastest_int8(hidden: int) -> Format:
    if hidden < _FEWEST_FEATURES:
        return FORMATS["int8"]
    features = min(hidden, _MOST_FEATURES)
    sessions = [_session(each, features) for each in (FORMATS["int8"], ROTATED_INT8)]
    # Taking turns gives both the same share of a busy machine.
    in_blocks, rotated = np.min([[_seconds(each, features) for each in sessions] for _ in range(_ROUNDS)], axis=0)
    return ROTATED_INT8 if rotated * _LEAST_LEAD < in_blocks else FORMATS["int8"]


def _session(format: Format, features: int) -> onnxruntime.InferenceSession:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with Path(folder, WEIGHTS_FILE).open("wb") as file:
            graph = GraphWriter(file)
            x = graph.input("x", np.float32, [1, "tokens", features])
            for _ in range(_PRODUCTS):
                weight = rng.standard_normal((features, features), np.float32) / np.float32(features**0.5)
                x = format.product(graph, x, Linear(weight), np.float32)
            graph.output(x, np.float32, [1, "tokens", features])
            graph.save(Path(folder, GRAPH_FILE))
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(Path(folder, GRAPH_FILE), options, providers=["CPUExecutionProvider"])


def _seconds(session: onnxruntime.InferenceSession, features: int) -> float:
    started = time.perf_counter()
    for tokens in (_CHUNK_TOKENS, *[1] * _STEPS_A_CHUNK):
        session.run(None, {"x": np.ones((1, tokens, features), np.float32)})
    return time.perf_counter() - started
