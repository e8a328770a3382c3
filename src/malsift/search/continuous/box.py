"""Points between lower and upper bounds."""

from dataclasses import dataclass

import numpy as np

from malsift.search.driver import Search


@dataclass(frozen=True)
class Box:
    lower: np.ndarray
    upper: np.ndarray
    seeds: np.ndarray  # (points, dimensions) that join the first population

    @property
    def span(self) -> np.ndarray:
        return self.upper - self.lower

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.lower + self.span * rng.random((count, len(self.lower)))

    def start(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.vstack([self.seeds, self.random(count, rng)])[:count]

    def repair(self, candidates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.minimum(np.maximum(candidates, self.lower), self.upper)

    def keys(self, candidates: np.ndarray) -> None:
        """Real points hardly ever repeat, so they are not remembered."""

    def sizes(self, candidates: np.ndarray) -> np.ndarray:
        return np.zeros(len(candidates))


BoxSearch = Search[Box]
