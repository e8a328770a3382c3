"""The methods that search for a subset of columns, one a file."""

from collections.abc import Callable

from malsift.search.driver import Proposals
from malsift.search.subset import (
    annealing,
    ant_colony,
    aoafs,
    auto,
    bat,
    bee_colony,
    cuckoo,
    firefly,
    genetic,
    harmony,
    owl,
    owl_continuous,
    pso,
    pso_cross_entropy,
    random_search,
    ranked,
)

METHODS: dict[str, Callable[..., Proposals]] = {
    "auto": auto.auto,
    "aoafs": aoafs.aoafs,
    "owl": owl.owl,
    "owl-continuous": owl_continuous.owl_continuous,
    "abc": bee_colony.bee_colony,
    "pso-ce": pso_cross_entropy.pso_cross_entropy,
    "ga": genetic.genetic,
    "pso": pso.pso,
    "aco": ant_colony.ant_colony,
    "sa": annealing.annealing,
    "hs": harmony.harmony,
    "fa": firefly.firefly,
    "ba": bat.bat,
    "cs": cuckoo.cuckoo,
    "random": random_search.random_search,
    "ranking": ranked.ranked,
    "nca": ranked.ranked,  # on NCA's order of the columns
}
OWN_OBJECTIVES = {"owl": "rates-size", "owl-continuous": "rates-size", "abc": "error"}  # the others use error-size
