"""LSHADE-EpSin: differential evolution with a success history, early sinusoidal steps and a shrinking population."""

import numpy as np

from malsift.search.continuous.box import BoxSearch
from malsift.search.driver import Proposals

_MEMORY, _FEWEST, _GREEDY_SHARE, _ARCHIVE_SHARE = 5, 4, 0.11, 1.4


def lshade_epsin(search: BoxSearch, agents: int = 60) -> Proposals:
    box, rng = search.space, search.rng
    scored = yield box.start(max(agents, _FEWEST), rng)
    points, costs, archive = scored.candidates, scored.costs, scored.candidates[:0]
    memory, updates = np.full((3, _MEMORY), 0.5), 0  # of step sizes, crossover rates and frequencies
    for generation, time in enumerate(search.steps(1), 1):
        kept = np.argsort(costs, kind="stable")[: max(_FEWEST, round(agents + (_FEWEST - agents) * time))]
        points, costs, size = points[kept], costs[kept], len(kept)
        own = memory[:, rng.integers(_MEMORY, size=size)]
        steps, frequencies = (np.abs(centre + 0.1 * rng.standard_cauchy(size)).clip(1e-3, 1) for centre in own[::2])
        rates = rng.normal(own[1], 0.1).clip(0, 1)
        if time < 0.5:
            falling = np.sin(np.pi * generation + np.pi) * (1 - time)
            steps = (
                1 + np.where(rng.random(size) < 0.5, falling, np.sin(2 * np.pi * frequencies * generation) * time)
            ) / 2
        leaders = points[rng.integers(max(2, round(_GREEDY_SHARE * size)), size=size)]
        first = points[(np.arange(size) + rng.integers(1, size, size)) % size]
        second = np.vstack([points, archive])[rng.integers(size + len(archive), size=size)]
        mutants = points + steps[:, None] * (leaders - points + first - second)
        inside = box.repair(mutants, rng)
        crossed = rng.random(points.shape) < rates[:, None]
        crossed[np.arange(size), rng.integers(points.shape[1], size=size)] = True
        scored = yield np.where(crossed, np.where(inside == mutants, mutants, (inside + points) / 2), points)

        won = scored.costs < costs
        if won.any():
            gains, used = (
                np.minimum(costs[won] - scored.costs[won], 1e300),
                np.array([steps, rates, frequencies])[:, won],
            )
            weights = gains / gains.max()
            memory[:, updates % _MEMORY] = used**2 @ weights / np.maximum(used @ weights, 1e-12)  # Lehmer's mean
            archive, updates = (
                rng.permutation(np.vstack([archive, points[won]]))[: round(_ARCHIVE_SHARE * size)],
                updates + 1,
            )
        points[won], costs[won] = scored.candidates[won], scored.costs[won]
