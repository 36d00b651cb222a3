"""Products with weights that have a scale for each block of a row: ONNX Runtime's MatMulNBits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from smol_lsp.models.build.writer import MICROSOFT, GraphWriter

BLOCK = 128


def block_product(
    graph: GraphWriter, x: str, tensors: Sequence[str], shape: tuple[int, int], bits: int, block: int, dtype: DTypeLike
) -> str:
    """`tensors` are the levels, the scales and any zero points of a matrix whose `shape` is [outputs, inputs]."""
    outputs, inputs = shape
    sizes = {"K": inputs, "N": outputs, "bits": bits, "block_size": block}
    # The CPU's fast kernels round the input to 8 bits too, a block at a time, so an outlier spoils only its own.
    accuracy = {"accuracy_level": 4} if dtype is np.float32 else {}
    return graph.op("MatMulNBits", x, *tensors, domain=MICROSOFT, **sizes, **accuracy)
