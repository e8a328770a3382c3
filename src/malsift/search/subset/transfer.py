"""The sixteen transfer functions, from a real position to the probability of a bit, and the rules that use it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

Transfer = Callable[[np.ndarray], np.ndarray]


def _s_shaped(slope: float, z: np.ndarray) -> np.ndarray:
    return special.expit(slope * z)


def _z_shaped(base: float, z: np.ndarray) -> np.ndarray:
    return np.sqrt(1 - base ** -np.abs(z))  # the paper's exponent z has no real root above 0


def _u_shaped(power: float, z: np.ndarray) -> np.ndarray:
    return np.minimum(1, np.abs(z)) ** power


TRANSFERS: dict[str, Transfer] = {
    **{f"s{n}": partial(_s_shaped, slope) for n, slope in enumerate((2, 1, 1 / 2, 1 / 3), 1)},
    "v1": lambda z: np.abs(special.erf(z * np.sqrt(np.pi) / 2)),
    "v2": lambda z: np.abs(np.tanh(z)),
    "v3": lambda z: np.abs(z) / np.sqrt(1 + z * z),
    "v4": lambda z: np.abs(2 / np.pi * np.arctan(np.pi / 2 * z)),
    **{f"z{n}": partial(_z_shaped, base) for n, base in enumerate((2.0, 5.0, 8.0, 20.0), 1)},
    **{f"u{n}": partial(_u_shaped, power) for n, power in enumerate((1.5, 2, 3, 4), 1)},
}
RULES = ("set", "flip", "step")


def binarise(
    z: np.ndarray, masks: np.ndarray, best: np.ndarray, transfer: str, rule: str, rng: np.random.Generator
) -> np.ndarray:
    """`set` draws each bit afresh, `flip` inverts the agent's bit, and `step` inverts the best mask's bit."""
    drawn = rng.random(z.shape) < TRANSFERS[transfer](z - best if rule == "step" else z)
    return drawn if rule == "set" else drawn ^ (masks if rule == "flip" else best)
