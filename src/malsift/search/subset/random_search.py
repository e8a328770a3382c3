"""Random masks: the floor that a method has to beat at an equal number of evaluations."""

from malsift.search.driver import Proposals
from malsift.search.subset.space import SubsetSearch


def random_search(search: SubsetSearch, agents: int = 20, iterations: int = 50) -> Proposals:
    """Each column is in with probability one half, as at the start of every swarm here."""
    for _ in search.steps(iterations):
        yield search.space.start(search.space.random(agents, search.rng), search.rng)
