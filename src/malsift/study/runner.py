"""Runs the cells of a study."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from malsift.data.dataset import Dataset
from malsift.runtime.errors import MalsiftError
from malsift.runtime.progress import Progress, silent
from malsift.runtime.seeds import as_seed
from malsift.study.cells import Arm, Cell, Outcome, Protocol, Repeat, repeat_seed
from malsift.study.store import identity, kept


@dataclass(frozen=True)
class Runner:
    repeats: int
    seed: int = 0
    jobs: int | None = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        as_seed(self.seed)
        if self.repeats < 1:
            raise MalsiftError(f"repeats must be at least 1; got {self.repeats}")

    def run(
        self,
        name: str,
        dataset: Dataset,
        arms: Sequence[Arm],
        protocol: Protocol,
        draw: Callable[[Dataset, int], Dataset] | None = None,
    ) -> list[Cell]:
        """`draw` samples the data set anew for each repeat."""
        cells: list[Cell] = []
        for number in range(self.repeats):
            seed = repeat_seed(self.seed, number)
            repeat = Repeat(draw(dataset, seed) if draw else dataset, protocol, seed, self.jobs)
            for arm in arms:
                self.progress(name, len(cells) / (self.repeats * len(arms)))
                cells.append(Cell(name, arm.name, number, self._outcome(repeat, arm)))
        return cells

    def _outcome(self, repeat: Repeat, arm: Arm) -> Outcome:
        # A user's own objective or classifier has no identity that outlasts the process.
        if self.checkpoint is None or callable(arm.plan.objective) or not isinstance(arm.plan.learner, str):
            return repeat.run(arm)
        key = identity(repeat.dataset, repeat.rows, repeat.split, [replace(arm, name=""), repeat.protocol, repeat.seed])
        return kept(self.checkpoint, key, Outcome, lambda: repeat.run(arm))
