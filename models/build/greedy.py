"""The graph that CUDA runs. It picks the likeliest tokens on the device, so that logits need not be copied back."""

import math
from pathlib import Path

import numpy as np
import onnx

from smol_lsp.models.build.recurrent import adapt_to_cuda
from smol_lsp.models.build.writer import GraphWriter
from smol_lsp.models.bundle import MOST_LISTED, Shape

_LARGEST_GROUP = 256
_FLOAT = onnx.TensorProto.FLOAT


def write_greedy_graph(plain: Path, shape: Shape, target: Path) -> None:
    """Adds three outputs to the plain graph, whose weights it shares.

    `likeliest` [rows, 2, tokens] has the ids and the logits of the likeliest tokens. `summary` [rows, groups, 2] has
    each group's best logit and its share of the group, from which the host works out their probabilities.
    `first_logits` is the one row that token healing reads in full.
    """
    graph = GraphWriter(start=onnx.load(plain, load_external_data=False).graph)
    # CUDA has one kernel for the whole gate.
    graph.fuse(("Split", "QuickGelu", "Mul"), "SwiGLU")
    if shape.states:
        adapt_to_cuda(graph, shape)
    first = graph.output("first_logits", shape.activations, [1, shape.vocabulary])
    graph.node("Gather", ["logits", graph.constant(np.array(0, np.int64))], [first], axis=1)

    # A GPU reduces one long row on a single multiprocessor. Groups keep all of them busy.
    size = math.gcd(shape.vocabulary, _LARGEST_GROUP)
    groups = shape.vocabulary // size
    grouped = graph.op("Cast", graph.op("Reshape", "logits", graph.integers(-1, groups, size)), to=_FLOAT)
    best = graph.op("ArgMax", grouped, axis=-1, keepdims=1)
    peaks = graph.op("GatherElements", grouped, best, axis=-1)
    shares = graph.op("GatherElements", graph.op("Softmax", grouped, axis=-1), best, axis=-1)
    graph.node("Concat", [peaks, shares], [graph.output("summary", np.float32, ["rows", groups, 2])], axis=-1)

    def top(values: str, count: int) -> list[str]:
        rows = graph.op("Reshape", values, graph.integers(0, -1))
        return graph.node("TopK", [rows, graph.integers(count)], [graph.name("values"), graph.name("places")])

    # The likeliest tokens all lie in the groups with the highest peaks, so only those groups are searched.
    _, searched = top(peaks, min(groups, MOST_LISTED))
    spread = graph.op("Expand", graph.op("Unsqueeze", searched, graph.integers(2)), graph.integers(1, 1, size))
    scores, places = top(graph.op("GatherElements", grouped, spread, axis=1), MOST_LISTED)
    slots = graph.op("Div", places, graph.integers(size))
    shifts = graph.op("Sub", graph.op("GatherElements", searched, slots, axis=1), slots)
    ids = graph.op("Cast", graph.op("Add", places, graph.op("Mul", shifts, graph.integers(size))), to=_FLOAT)
    both = [graph.op("Unsqueeze", each, graph.integers(1)) for each in (ids, scores)]
    graph.node("Concat", both, [graph.output("likeliest", np.float32, ["rows", 2, MOST_LISTED])], axis=1)
    graph.save(target)
