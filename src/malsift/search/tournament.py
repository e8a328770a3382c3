"""Parent selection for the genetic algorithms."""

import numpy as np


def tournament(costs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` winners, each the cheaper of two random individuals."""
    first, second = rng.integers(len(costs), size=(2, count))
    return np.where(costs[first] <= costs[second], first, second)
