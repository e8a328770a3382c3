"""The methods that search a box of real numbers, one a file."""

from collections.abc import Callable

from malsift.search.continuous import aoa, chaos_game, grasshopper, lshade, pso, salp, sine_cosine, teaching, whale
from malsift.search.driver import Proposals

METHODS: dict[str, Callable[..., Proposals]] = {
    "icgo": chaos_game.icgo,
    "cgo": chaos_game.cgo,
    "aoa": aoa.aoa,
    "pso": pso.pso,
    "sca": sine_cosine.sine_cosine,
    "ssa": salp.salp,
    "tlbo": teaching.teaching,
    "woa": whale.whale,
    "goa": grasshopper.grasshopper,
    "lshade-epsin": lshade.lshade_epsin,
}
