"""AdamW, with a learning rate that falls to nothing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def minimize(
    parameters: Sequence[NDArray[Any]],
    gradients: Callable[[int], Sequence[NDArray[Any]]],
    steps: int,
    learning_rate: float,
    weight_decay: float,
) -> None:
    """Changes the parameters in place. `gradients` is given the step's number, from 0."""
    means = [np.zeros_like(each) for each in parameters]
    squares = [np.zeros_like(each) for each in parameters]
    for step in range(1, steps + 1):
        rate = learning_rate * (1 - step / steps)
        for parameter, mean, square, gradient in zip(parameters, means, squares, gradients(step - 1), strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
            parameter -= rate * (direction + weight_decay * parameter)
