"""The salp swarm algorithm."""

import numpy as np

from malsift.search.continuous.box import BoxSearch
from malsift.search.driver import Proposals


def salp(search: BoxSearch, agents: int = 60) -> Proposals:
    box, rng, leaders = search.space, search.rng, max(1, agents // 2)
    points = (yield box.start(agents, rng)).candidates
    for time in search.steps(1):
        points, steps = points.copy(), 2 * np.exp(-((4 * time) ** 2)) * box.random(leaders, rng)
        points[:leaders] = search.best + np.where(rng.random(steps.shape) < 0.5, steps, -steps)
        for follower in range(leaders, agents):
            points[follower] = (points[follower] + points[follower - 1]) / 2
        points = (yield points).candidates
