"""Keeps each finished part of a study in a file, so that a rerun goes on from there."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from malsift.data.dataset import Dataset
from malsift.data.splits import Fold, Rows
from malsift.runtime.files import atomic_write, make_folder

CELL_FORMAT_VERSION = 1
T = TypeVar("T")


class _Saved(msgspec.Struct, Generic[T]):
    version: int
    outcome: T


def identity(dataset: Dataset, rows: Rows, split: Fold, settings: list[Any]) -> str:
    """All that a result depends on, so that other data or settings never reuse it."""
    described = [*settings, dataset.classes, dataset.benign, dataset.features, dataset.min_rows]
    digest = hashlib.blake2b(msgspec.json.encode(described, order="sorted"), digest_size=16)
    for array in (dataset.fingerprints, dataset.eligible, dataset.y, rows.units, split[1], dataset.times):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()


def read_cell(path: Path, kind: Any) -> Any:
    """None for a damaged file, whose cell is then run again."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Saved[kind]).outcome
    except msgspec.DecodeError:
        return None


def kept(folder: str | os.PathLike[str] | None, key: str, kind: Any, work: Callable[[], T]) -> T:
    if folder is None:
        return work()
    path = Path(folder) / f"{key}.json"
    if path.exists() and (outcome := read_cell(path, kind)):
        return outcome
    outcome = work()
    make_folder(path.parent)
    with atomic_write(path) as stream:
        stream.write(msgspec.json.encode(_Saved(CELL_FORMAT_VERSION, outcome)))
    return outcome
