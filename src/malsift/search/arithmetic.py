"""The step of the arithmetic optimisation algorithm (AOA). `time` is t/T."""

import numpy as np

DIVIDE, MULTIPLY, SUBTRACT, ADD = range(4)
_EPSILON = 1e-8


def acceleration(time: float) -> float:
    """MOA: the chance of exploiting."""
    return 0.2 + time * (0.9 - 0.2)


def probability(time: float) -> float:
    """MOP: the length of a step."""
    return 1 - time ** (1 / 5)


def draw_operators(shape: tuple[int, ...], time: float, rng: np.random.Generator) -> np.ndarray:
    return 2 * (rng.random(shape) <= acceleration(time)) + (rng.random(shape) < 0.5)


def positions(best: np.ndarray, operators: np.ndarray, centre: float | np.ndarray, time: float) -> np.ndarray:
    """`centre` is (upper - lower) * mu + lower."""
    mop = probability(time)
    moves = np.array([best * centre / (mop + _EPSILON), best * centre * mop, best - mop * centre, best + mop * centre])
    return moves[operators, np.arange(len(best))]
