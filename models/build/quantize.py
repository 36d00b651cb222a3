"""The arithmetic of the reduced number formats."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from smol_lsp.models.sources.checkpoint import Floats

_LARGEST_ROTATION = 64
# AVX2 adds pairs of 8-bit products in 16 bits. Seven-bit weights can't saturate those sums. With normal inputs, larger
# ones do so only once in a million while their root mean square stays this low.
_SAFE_LEVEL, _LARGEST_LEVEL, _MOST_RMS_LEVEL = 63, 127, 32


@cache
def hadamard(features: int) -> Floats:
    """The orthonormal matrix that spreads an outlier over a block of `features` inputs."""
    size = math.gcd(features, _LARGEST_ROTATION)
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    # Mixed signs keep a block of like values from piling up in one output.
    signs = np.array([1 if pow(3, i + 1, 67) % 2 else -1 for i in range(size)])
    rotation: Floats = (signs[:, None] * matrix / math.sqrt(size)).astype(np.float32)
    return rotation


def rotate(weight: Floats) -> Floats:
    matrix = hadamard(weight.shape[1])
    return (weight.reshape(-1, len(matrix)) @ matrix).reshape(weight.shape)


def quantize_rows(weight: Floats, meets_normal_inputs: bool = False) -> tuple[NDArray[np.int8], Floats]:
    """Integers, and the scale of each row."""
    largest = np.maximum(np.abs(weight).max(axis=1), np.float32(1e-30))
    scales = largest / np.float32(_SAFE_LEVEL)
    if meets_normal_inputs:
        rms = np.linalg.norm(weight, axis=1) / math.sqrt(weight.shape[1])
        scales = np.clip(rms / _MOST_RMS_LEVEL, largest / _LARGEST_LEVEL, scales)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


def in_whole_blocks(rows: Floats, size: int) -> Floats:
    missing = -rows.shape[1] % size
    return np.pad(rows, ((0, 0), (0, missing))) if missing else rows


def quantize_blocks(parts: Iterable[Floats], size: int) -> tuple[NDArray[np.uint8], Floats, int]:
    """Eight-bit levels [outputs, blocks, size] around 128, the scale of each block, and the inputs before padding.
    `parts` are the weight's rows, some at a time."""
    levels, scales = [], []
    for part in parts:
        blocks = in_whole_blocks(part, size).reshape(len(part), -1, size)
        scales.append(np.maximum(np.abs(blocks).max(axis=2), np.float32(1e-30)) / np.float32(127))
        levels.append((np.rint(blocks / scales[-1][..., None]) + 128).astype(np.uint8))
    return np.concatenate(levels), np.concatenate(scales), part.shape[1]


def round_roughly(rows: Floats, size: int) -> tuple[NDArray[np.uint8], Floats]:
    """Four-bit levels [outputs, blocks, size] around 8, and the scale of each block."""
    blocks = in_whole_blocks(rows, size).reshape(len(rows), -1, size)
    # There is one more level below zero than above, so each block's largest value goes there.
    largest = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=2, keepdims=True), axis=2)
    scales = np.where(largest == 0, np.float32(1), largest / np.float32(-8.5))
    return (np.rint(blocks / scales).clip(-8, 7) + 8).astype(np.uint8), scales[..., 0]
