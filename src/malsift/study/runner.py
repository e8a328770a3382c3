"""Runs the cells of a study, and keeps each finished one in a file so that a rerun goes on from there."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from malsift.data.dataset import Dataset
from malsift.runtime.errors import MalsiftError
from malsift.runtime.files import atomic_write, make_folder
from malsift.runtime.progress import Progress, silent
from malsift.runtime.seeds import as_seed
from malsift.study.cells import Arm, Cell, Outcome, Protocol, Repeat, repeat_seed

CELL_FORMAT_VERSION = 1


class _Saved(msgspec.Struct):
    version: int
    outcome: Outcome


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
        path = Path(self.checkpoint) / f"{_identity(repeat, arm)}.json"
        if path.exists() and (outcome := read_cell(path)):
            return outcome
        outcome = repeat.run(arm)
        make_folder(path.parent)
        with atomic_write(path) as stream:
            stream.write(msgspec.json.encode(_Saved(CELL_FORMAT_VERSION, outcome)))
        return outcome


def read_cell(path: Path) -> Outcome | None:
    """None for a damaged file, whose cell is then run again."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Saved).outcome
    except msgspec.DecodeError:
        return None


def _identity(repeat: Repeat, arm: Arm) -> str:
    """All that a cell's result depends on, so that other data or settings never reuse it."""
    dataset = repeat.dataset
    settings = [
        replace(arm, name=""),
        repeat.protocol,
        repeat.seed,
        dataset.classes,
        dataset.benign,
        dataset.features,
        dataset.min_rows,
    ]
    digest = hashlib.blake2b(msgspec.json.encode(settings, order="sorted"), digest_size=16)
    for array in (dataset.fingerprints, dataset.eligible, dataset.y, repeat.rows.units, repeat.split[1], dataset.times):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()
