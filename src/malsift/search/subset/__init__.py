"""The methods that search for a subset of columns, one a file."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from malsift.runtime.errors import MalsiftError, check_choice, choose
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
}
OWN_OBJECTIVES = {"owl": "rates-size", "owl-continuous": "rates-size", "abc": "error"}  # the others use error-size


def parse_options(typed: Iterable[str]) -> dict[str, str]:
    pairs = [setting.partition("=") for setting in typed]
    if not all(sign for _, sign, _ in pairs):
        raise MalsiftError("a method's option is written NAME=VALUE, such as agents=20")
    return {name.strip(): value.strip() for name, _, value in pairs}


def checked_options(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """A method's options are its function's parameters. Values typed as text take the type of the default."""
    _, *parameters = inspect.signature(choose("method", method, METHODS)).parameters.values()
    defaults = {
        parameter.name: parameter.default for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY
    }
    checked = {}
    for name, value in options.items():
        check_choice(f"option of {method}", name.replace("-", "_"), defaults or ["(none)"])
        checked[name.replace("-", "_")] = _like(defaults[name.replace("-", "_")], value, name)
    return checked


def _like(default: Any, value: Any, name: str) -> Any:
    if isinstance(default, bool):
        return choose(f"value of {name}", str(value).lower(), {"true": True, "false": False})
    if isinstance(default, str):
        return str(value).lower()
    try:
        number = type(default)(str(value))
    except ValueError:
        number = -1
    if not number >= (1 if isinstance(default, int) else 0):
        needed = "a whole number from 1" if isinstance(default, int) else "a number from 0"
        raise MalsiftError(f"the option {name} must be {needed}; got {value!r}")
    return number
