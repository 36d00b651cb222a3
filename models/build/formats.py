"""How each precision stores and multiplies a weight matrix."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from smol_lsp.models.build import four_bit
from smol_lsp.models.build.blocks import BLOCK, block_product
from smol_lsp.models.build.quantize import hadamard, quantize_blocks, quantize_rows, rotate, round_roughly
from smol_lsp.models.build.weights import Linear
from smol_lsp.models.build.writer import MICROSOFT, GraphWriter
from smol_lsp.models.errors import DoesNotFitError
from smol_lsp.models.sources.checkpoint import Floats

# A rotated row of size 1 is near enough to normal that one value in 50,000 passes this.
_LARGEST_NORMED = 4.25

Activations = type[np.float32] | type[np.float16]
# Each multiplies x [1, s, inputs] by a weight [outputs, inputs]. The head's comes as blocks of rows.
Product = Callable[[GraphWriter, str, Linear, Activations], str]
RowBlocks = Callable[[], Iterable[Floats]]
HeadProduct = Callable[[GraphWriter, str, RowBlocks, Activations], str]


@dataclass(frozen=True)
class Format:
    activations: Activations
    product: Product
    head_product: HeadProduct
    # Stored for each weight of a layer and of the head, scales included.
    bits: tuple[float, float]
    # The reference format, in which nothing is rounded.
    exact: bool = False
    prepacked: bool = False
    # Whether rounding needs samples of each product's inputs.
    calibrated: bool = False
    # Whether the head only finds the likely tokens, which the host then scores from rows of its own.
    rough_head: bool = False
    # With these the residual stream is rotated. They take a norm's result and attention's, which are rotated already.
    rotated_products: tuple[Product, Product] | None = None


def narrowed(values: Floats, dtype: Activations) -> Floats:
    if np.abs(values).max() > np.finfo(dtype).max:
        raise DoesNotFitError("This model's weights don't fit in float16. Set `precision` to float32.")
    return values.astype(dtype, copy=False)


def _plain(graph: GraphWriter, x: str, linear: Linear, dtype: Activations) -> str:
    return _plain_head(graph, x, lambda: [linear.weight], dtype)


def _plain_head(graph: GraphWriter, x: str, blocks: RowBlocks, dtype: Activations) -> str:
    weight = np.concatenate([narrowed(block, dtype) for block in blocks()])
    return graph.op("MatMul", x, graph.constant(weight.T))


def _rotated(graph: GraphWriter, x: str, features: int, dtype: Activations) -> str:
    matrix = hadamard(features)
    blocks = graph.op("Reshape", x, graph.integers(-1, len(matrix)))
    rotated = graph.op("MatMul", blocks, graph.constant(matrix.astype(dtype)))
    return graph.op("Reshape", rotated, graph.integers(1, -1, features))


def _rotating_int8(graph: GraphWriter, x: str, linear: Linear, dtype: Activations) -> str:
    x = _rotated(graph, x, linear.weight.shape[1], dtype)
    return _int8(graph, x, Linear(rotate(linear.weight)), dtype)


def _int8(graph: GraphWriter, x: str, linear: Linear, dtype: Activations) -> str:
    # Each row has a scale of its own, so a token's result doesn't depend on its chunk.
    largest = graph.op("ReduceMax", graph.op("Abs", x), graph.integers(-1))
    return _integer_product(graph, graph.op("Div", x, largest), 1, largest, *quantize_rows(linear.weight))


def _normed_int8(graph: GraphWriter, x: str, linear: Linear, dtype: Activations) -> str:
    one = graph.constant(np.array(1, np.float32))
    return _integer_product(graph, x, _LARGEST_NORMED, one, *quantize_rows(linear.weight, meets_normal_inputs=True))


def _integer_product(
    graph: GraphWriter, x: str, largest: float, factor: str, levels: NDArray[np.int8], scales: Floats
) -> str:
    """`factor` times the product with an `x` that is rounded to eight bits, as far as `largest`."""
    step, zero = np.array(largest / 127, np.float32), graph.constant(np.array(128, np.uint8))
    integers = graph.op("QuantizeLinear", x, graph.constant(step), zero)
    inputs = (integers, graph.constant(levels.T), factor, graph.constant(scales * step), zero)
    return graph.op("MatMulIntegerToFloat", *inputs, domain=MICROSOFT)


def _four_bit(graph: GraphWriter, x: str, linear: Linear, dtype: Activations) -> str:
    assert linear.samples is not None
    rounded = four_bit.quantize(rotate(linear.weight), rotate(linear.samples), dtype)
    x = _rotated(graph, x, linear.weight.shape[1], dtype)
    levels, zeros = (graph.constant(four_bit.pack(each)) for each in (rounded.levels, rounded.zeros))
    tensors = levels, graph.constant(narrowed(rounded.scales, dtype)), zeros
    return block_product(graph, x, tensors, linear.weight.shape, 4, four_bit.BLOCK, dtype)


def _eight_bit(graph: GraphWriter, x: str, blocks: RowBlocks, dtype: Activations) -> str:
    levels, scales, features = quantize_blocks(blocks(), four_bit.BLOCK)
    tensors = graph.constant(levels), graph.constant(narrowed(scales, dtype))
    return block_product(graph, x, tensors, (len(levels), features), 8, four_bit.BLOCK, dtype)


def _in_blocks(graph: GraphWriter, x: str, linear: Linear, dtype: Activations) -> str:
    levels, scales, _ = quantize_blocks([linear.weight], BLOCK)
    return block_product(
        graph, x, (graph.constant(levels), graph.constant(scales)), linear.weight.shape, 8, BLOCK, dtype
    )


def _rough(graph: GraphWriter, x: str, blocks: RowBlocks, dtype: Activations) -> str:
    """The rows often have much in common, and a few large features. Either would swamp four bits."""
    mean = np.mean([block.mean(axis=0) for block in blocks()], axis=0)
    rounded = (round_roughly(rotate(block - mean), BLOCK) for block in blocks())
    levels, scales = zip(*((four_bit.pack(levels), scales) for levels, scales in rounded), strict=True)
    tensors, shape = (graph.table(levels), graph.table(scales)), (sum(map(len, levels)), len(mean))
    product = block_product(graph, _rotated(graph, x, len(mean), dtype), tensors, shape, 4, BLOCK, dtype)
    return graph.op("Add", product, graph.op("MatMul", x, graph.constant(mean[:, None])))


FORMATS = {
    "float32": Format(np.float32, _plain, _plain_head, (32, 32), exact=True),
    "float16": Format(np.float16, _plain, _plain_head, (16, 16)),
    "int8": Format(np.float32, _in_blocks, _rough, (8.25, 4.25), prepacked=True, rough_head=True),
    "int4": Format(np.float32, _four_bit, _eight_bit, (5.125, 9), calibrated=True),
    "q4f16": Format(np.float16, _four_bit, _eight_bit, (4.625, 8.5), calibrated=True),
}
# The other way to run `int8`: slower for one token, but on some CPUs much faster for many.
ROTATED_INT8 = replace(FORMATS["int8"], product=_rotating_int8, bits=(8, 4.25), rotated_products=(_normed_int8, _int8))
