"""Opens a table of any supported format. Files are recognised by their content."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from malsift.data.limits import MAX_COLUMNS
from malsift.data.readers import columnar, delimited, svmlight, workbook
from malsift.data.readers.streams import read_head
from malsift.data.table import TableStream
from malsift.runtime.errors import MalsiftError

# A path, a data-set name, or a data frame that Arrow can take.
Source = Any


def as_sources(data: Source | Sequence[Source]) -> list[Source]:
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise MalsiftError("no data was given")
    return [os.fspath(source) if isinstance(source, os.PathLike) else source for source in sources]


def open_table(source: Source) -> TableStream:
    if not isinstance(source, str | os.PathLike):
        return columnar.open_frame(source)
    path = Path(source)
    if str(source) == "demo" and not path.is_file():
        from malsift.data.demo import demo_table

        return replace(columnar.open_frame(demo_table()), source="demo (synthetic)")
    with _reading(path):
        stream = _open_file(path)
    if len(stream.names) > MAX_COLUMNS:
        raise MalsiftError(f"{path} has more than {MAX_COLUMNS:,} columns; save it in the sparse svmlight format")

    def batches(places: list[int]) -> Iterator[Any]:
        with _reading(path):
            yield from stream.batches(places)

    return replace(stream, batches=batches)


def _open_file(path: Path) -> TableStream:
    if path.is_dir():
        raise MalsiftError(f"{path} is a folder; name the table files in it")
    if path.exists() and not path.is_file():
        raise MalsiftError(f"{path} is not a regular file; save the table to a file first")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return columnar.open_parquet(path)
    if workbook.is_workbook(path, magic):
        return workbook.open_workbook(path)
    head, is_whole = read_head(path)
    if svmlight.is_svmlight(head):
        return svmlight.open_svmlight(path)
    return delimited.open_delimited(path, head, is_whole)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise MalsiftError(f"{path} does not exist; check the path") from error
    except (
        OSError,
        EOFError,
        UnicodeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pa.ArrowException,
    ) as error:
        raise MalsiftError(f"cannot read {path}: {str(error)[:300]}") from error
