"""Whole tables in memory, from one source or several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from malsift.data.cells import distinct_texts
from malsift.data.limits import MAX_TABLE_BYTES
from malsift.data.readers import Source, as_sources, open_table
from malsift.data.table import SparseColumns, Table, column_keys
from malsift.runtime.errors import MalsiftError, listing


def read_table(data: Source | Sequence[Source]) -> Table:
    """The rows of all sources, with columns matched by name."""
    return concatenate([_read_one(source) for source in as_sources(data)])


def _read_one(source: Source) -> Table:
    stream = open_table(source)
    batches, size = [], 0
    for batch in stream.read(range(len(stream.names))):
        batches.append(batch)
        size += sum(column.get_total_buffer_size() for column in batch.columns)
        size += 12 * batch.sparse.matrix.nnz if batch.sparse else 0
        if size > MAX_TABLE_BYTES:
            raise MalsiftError(
                f"{stream.source} takes more than {MAX_TABLE_BYTES >> 30} GB in memory; use a sample of it"
            )
    if not sum(batch.n_rows for batch in batches):
        raise MalsiftError(f"{stream.source} has no rows")
    table = _stack(batches, [batch.columns for batch in batches])
    # Spreadsheets leave columns with neither a name nor a value.
    kept = [i for i, name in enumerate(table.names) if name or distinct_texts(table.columns[i])[0]]
    return replace(table, names=[table.names[i] for i in kept], columns=[table.columns[i] for i in kept])


def concatenate(tables: list[Table]) -> Table:
    first = tables[0]
    if len(tables) == 1:
        return first
    keys, matched = column_keys(first.names), []
    for table in tables:
        places = table.index.find_all(keys)
        lacking = [name for name, place in zip(first.names, places, strict=True) if place is None]
        used = set(places)
        extra = [name for place, name in enumerate(table.names) if place not in used]
        if lacking or extra or (table.sparse is None) != (first.sparse is None):
            has, has_not = (first, table) if lacking else (table, first)
            names = listing(lacking or extra) or "of the other's format"
            raise MalsiftError(f"{has_not.source} lacks the columns {names} that {has.source} has; they must match")
        matched.append([table.columns[place] for place in places if place is not None])
    marks = {table.decimal_mark for table in tables} - {None}
    if len(marks) > 1:
        raise MalsiftError("some files write decimals with a comma and others with a point; save them alike")
    source = ", ".join(table.source for table in tables[:3]) + (", ..." if len(tables) > 3 else "")
    return replace(_stack(tables, matched), source=source, decimal_mark=marks.pop() if marks else None)


def _stack(tables: list[Table], columns: list[list[Any]]) -> Table:
    return replace(
        tables[0],
        columns=[_join(parts) for parts in zip(*columns, strict=True)],
        n_rows=sum(table.n_rows for table in tables),
        sparse=stack_sparse([table.sparse for table in tables if table.sparse]) if tables[0].sparse else None,
    )


def _join(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if any(part.type != parts[0].type for part in parts):
        parts = [part.cast(pa.string()) for part in parts]
    return pa.chunked_array([chunk for part in parts for chunk in getattr(part, "chunks", [part])], parts[0].type)


def stack_sparse(parts: list[SparseColumns]) -> SparseColumns:
    """Columns are sorted by name, so that how the rows were divided into files changes nothing."""
    from scipy import sparse

    names = sorted({name for part in parts for name in part.names})
    places = {name: place for place, name in enumerate(names)}
    blocks = []
    for part in parts:
        renumber, matrix = np.array([places[name] for name in part.names], np.int32), part.matrix
        blocks.append(
            sparse.csr_array((matrix.data, renumber[matrix.indices], matrix.indptr), (matrix.shape[0], len(names)))
        )
    return SparseColumns(
        names, sparse.vstack(blocks, format="csr"), sorted({kind for part in parts for kind in part.kinds})
    )
