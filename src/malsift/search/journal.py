"""A checkpoint: the scores so far, in SQLite. A score depends on its candidates alone, so resuming is replay."""

import hashlib
import os
import sqlite3
from collections.abc import Hashable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from malsift.runtime.errors import MalsiftError
from malsift.runtime.files import make_folder
from malsift.search.driver import Evaluate

FORMAT_VERSION = 1
FILE_NAME = "scores.sqlite"


@dataclass(frozen=True)
class Journal:
    database: sqlite3.Connection | None = None  # without one, nothing is kept
    scope: bytes = b""

    def within(self, *parts: bytes) -> "Journal":
        """For a part of the run whose scores must not be taken for another's."""
        return replace(self, scope=_digest(self.scope, *parts)) if self.database else self

    def remembering(self, evaluate: Evaluate) -> Evaluate:
        if (database := self.database) is None:
            return evaluate

        def remembered(candidates: np.ndarray, fidelity: Hashable) -> np.ndarray:
            key = _digest(self.scope, repr(fidelity).encode(), candidates.tobytes())
            if found := database.execute("SELECT details FROM scores WHERE key = ?", [key]).fetchone():
                return np.frombuffer(found[0], "<f8").reshape(len(candidates), -1).copy()
            details = evaluate(candidates, fidelity)
            database.execute("INSERT INTO scores VALUES (?, ?)", [key, details.astype("<f8").tobytes()])
            return details

        return remembered


def _digest(*parts: bytes) -> bytes:
    return hashlib.blake2b(b"".join(len(part).to_bytes(8, "little") + part for part in parts), digest_size=16).digest()


@contextmanager
def open_journal(folder: str | os.PathLike[str], settings: Mapping[str, str]) -> Iterator[Journal]:
    """`settings` are all that the scores depend on, by name. A checkpoint made with others is refused."""
    make_folder(Path(folder))
    try:
        with closing(sqlite3.connect(Path(folder) / FILE_NAME, timeout=1, isolation_level=None)) as database:
            database.executescript("PRAGMA trusted_schema = OFF; PRAGMA locking_mode = EXCLUSIVE")
            _check(database, folder, settings)
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            yield Journal(database)
    except sqlite3.Error as error:
        raise MalsiftError(f"cannot use the checkpoint {folder}: {error}") from error


def _check(database: sqlite3.Connection, folder: object, settings: Mapping[str, str]) -> None:
    database.execute("BEGIN IMMEDIATE")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise MalsiftError(
            f"the checkpoint {folder} has format version {version}; upgrade malsift, which reads up to {FORMAT_VERSION}"
        )
    if version == 0:
        database.execute("CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT)")
        database.execute("CREATE TABLE scores (key BLOB PRIMARY KEY, details BLOB)")
        database.executemany("INSERT INTO settings VALUES (?, ?)", settings.items())
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    stored = dict(database.execute("SELECT name, value FROM settings"))
    if others := [
        f"{name} ({value}, now {settings.get(name)})" for name, value in stored.items() if value != settings.get(name)
    ]:
        raise MalsiftError(f"the checkpoint {folder} was made with other {', '.join(others)}; name another folder")
    database.execute("COMMIT")
