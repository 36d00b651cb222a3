"""Four-bit weights in the layout of MatMulNBits, rounded so that the product changes least."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

from smol_lsp.models.build.parallel import in_parallel, slices
from smol_lsp.models.build.quantize import in_whole_blocks
from smol_lsp.models.sources.checkpoint import Floats

BLOCK = 32
_TOP = 15
_SHRINKS = (1.0, 0.96, 0.92, 0.88)
# The cost of error feedback grows with the square of this, so wider products are rounded in parts.
_WIDEST_FEEDBACK = 2048
_FEEDBACK_BATCH = 64
_OUTPUTS_A_THREAD = 4096
_DAMPING = 0.1
_LARGEST_SAMPLE = 3
_SMALLEST_SCALE = 1e-7


@dataclass(frozen=True)
class Quantized:
    """A weight is `(level - zero) * scale`, with a zero and a scale for each block of a row."""

    levels: NDArray[np.uint8]  # [outputs, blocks, BLOCK]
    zeros: NDArray[np.uint8]  # [outputs, blocks]
    scales: Floats  # [outputs, blocks]


def quantize(weight: Floats, samples: Floats, scale_type: DTypeLike) -> Quantized:
    """`samples` [tokens, inputs] are inputs that this weight really meets."""
    weight, samples = in_whole_blocks(weight, BLOCK), _evened(in_whole_blocks(samples, BLOCK))
    parts = in_parallel(
        lambda inputs: _quantize_part(weight[:, inputs], samples[:, inputs], scale_type),
        slices(weight.shape[1], _WIDEST_FEEDBACK),
    )
    levels, zeros, scales = (np.concatenate(same).T for same in zip(*parts, strict=True))
    return Quantized(levels.reshape(len(weight), -1, BLOCK), zeros, scales)


def pack(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Two to a byte along the last axis, the first in the low half."""
    if levels.shape[-1] % 2:
        levels = np.concatenate([levels, np.zeros_like(levels[..., :1])], axis=-1)
    return levels[..., 0::2] | (levels[..., 1::2] << np.uint8(4))


def _evened(samples: Floats) -> Floats:
    """A prompt's first token can be a thousand times larger than the rest, and would drown them."""
    sizes = np.linalg.norm(samples, axis=1, keepdims=True) + np.float32(1e-20)
    evened: Floats = samples / np.maximum(sizes / _LARGEST_SAMPLE, np.median(sizes))
    return evened


def _quantize_part(
    weight: Floats, samples: Floats, scale_type: DTypeLike
) -> tuple[NDArray[np.uint8], NDArray[np.uint8], Floats]:
    """Levels [inputs, outputs], then zeros and scales [blocks, outputs]."""
    moments = _damped_moments(samples)
    importance, (order, feedback) = moments.diagonal().astype(np.float32), _feedback(moments)

    def round_outputs(outputs: slice) -> tuple[NDArray[np.uint8], NDArray[np.uint8], Floats]:
        columns = np.ascontiguousarray(weight[outputs].T)
        zeros, scales = _search_grids(columns, importance, scale_type)
        return _round_with_feedback(columns, order, feedback, zeros, scales), zeros.astype(np.uint8), scales

    rounded = in_parallel(round_outputs, slices(len(weight), _OUTPUTS_A_THREAD))
    levels, zeros, scales = (np.concatenate(same, axis=1) for same in zip(*rounded, strict=True))
    return levels, zeros, scales


def _damped_moments(samples: Floats) -> NDArray[np.float64]:
    moments = (samples.T @ samples).astype(np.float64)
    # Damping stands for the inputs that the samples missed. The fewer they are, the more it takes.
    damping = _DAMPING * max(len(moments) / len(samples), 1) * np.median(moments.diagonal())
    # This much keeps the matrix positive definite where most inputs are always zero.
    least = 1e-6 * moments.diagonal().mean() + 1e-20
    moments[np.diag_indices_from(moments)] += damping + least
    return moments


def _feedback(moments: NDArray[np.float64]) -> tuple[NDArray[np.intp], Floats]:
    """GPTQ in its LDL form: the inputs, largest first, and how much each makes up for the errors before it."""
    rising = np.argsort(moments.diagonal(), kind="stable")
    factor = np.linalg.cholesky(moments[np.ix_(rising, rising)])
    return rising[::-1], np.ascontiguousarray((factor / factor.diagonal()).T[::-1, ::-1], np.float32)


def _search_grids(columns: Floats, importance: Floats, scale_type: DTypeLike) -> tuple[Floats, Floats]:
    """Clipping a block's extremes often costs less than the coarser step that would reach them."""
    zeros, scales = np.empty((2, len(columns) // BLOCK, columns.shape[1]), np.float32)
    for index in range(len(zeros)):
        block, weights = (values[index * BLOCK : (index + 1) * BLOCK] for values in (columns, importance))
        low, high = np.minimum(block.min(axis=0), 0), np.maximum(block.max(axis=0), 0)
        least = np.full(len(low), np.inf, np.float32)
        for shrink in _SHRINKS:
            scale = np.maximum((high - low) * (shrink / _TOP), _SMALLEST_SCALE).astype(scale_type).astype(np.float32)
            zero = np.rint(_TOP / 2 - (high + low) / 2 / scale).clip(0, _TOP)
            steps = block / scale
            steps -= np.minimum(np.maximum(np.rint(steps), -zero), _TOP - zero)
            error = weights @ np.square(steps, out=steps) * scale * scale
            better = error < least
            least[better], zeros[index, better], scales[index, better] = error[better], zero[better], scale[better]
    return zeros, scales


def _round_with_feedback(
    columns: Floats, order: NDArray[np.intp], feedback: Floats, zeros: Floats, scales: Floats
) -> NDArray[np.uint8]:
    levels, errors = np.empty(columns.shape, np.uint8), np.empty_like(columns)
    for start in range(0, len(order), _FEEDBACK_BATCH):
        batch = order[start : start + _FEEDBACK_BATCH]
        targets = columns[batch] + feedback[start : start + len(batch), :start] @ errors[:start]
        for step, (column, target) in enumerate(zip(batch, targets, strict=True), start):
            zero, scale = zeros[column // BLOCK], scales[column // BLOCK]
            target += feedback[step, start:step] @ errors[start:step]
            level = np.minimum(np.maximum(np.rint(target / scale) + zero, 0), _TOP)
            levels[column], errors[step] = level, columns[column] - (level - zero) * scale
    return levels
