"""Writing files so that a failure or a kill loses nothing."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from malsift.runtime.errors import MalsiftError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` only once it is complete and on disk."""
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:64]}.{secrets.token_hex(4)}.partial")
    try:
        if target.exists() and not target.is_file():
            raise MalsiftError(f"cannot write {path}: it is not a regular file; name a file")
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    except OSError as error:
        raise MalsiftError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MalsiftError(f"cannot make the folder {path}: {error.strerror}") from error


def check_output(path: Path, inputs: Iterable[object] = ()) -> None:
    """Refuse, before the work starts, an output that could not be written or would replace an input."""
    if path.is_dir():
        raise MalsiftError(f"cannot write {path}: it is a folder; name a file")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise MalsiftError(f"cannot write {path}: its folder does not exist; create it first")
    if not os.access(folder, os.W_OK):
        raise MalsiftError(f"cannot write {path}: its folder is read-only")
    for source in inputs:
        if isinstance(source, str | Path) and _is_same(path, Path(source)):
            raise MalsiftError(
                f"{path} is also an input or another output, and would be overwritten; choose another name"
            )


def _is_same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
