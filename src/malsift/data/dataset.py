"""A labelled data set: features as a sparse matrix, and everything that a split needs to know of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from malsift.data.cells import to_categories, to_float32
from malsift.data.features import Feature, column_numbers
from malsift.data.fingerprints import hash_rows, name_keys
from malsift.data.labels import Labels, read_labels
from malsift.data.metadata import Metadata
from malsift.data.readers import Source
from malsift.data.reading import concatenate, read_table
from malsift.data.roles import Roles, find_label, label_candidates, reason_to_ignore
from malsift.data.table import Table, column_keys, fold
from malsift.data.times import to_seconds
from malsift.runtime.errors import MalsiftError


@dataclass(frozen=True)
class Dataset:
    source: str
    X: sparse.csr_array  # float32, with NaN for missing cells
    features: list[Feature]
    y: np.ndarray
    label: str
    classes: list[str]
    benign: int | None
    rows: np.ndarray  # each row's place in the table
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    is_test: np.ndarray | None = None  # where the split is given
    ignored: dict[str, str] = field(default_factory=dict)
    unlabelled_rows: int = 0
    remarks: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)  # of sparse input
    table_columns: list[str] = field(default_factory=list)  # that gave features, sparse ones aside
    headerless_width: int | None = None

    @cached_property
    def fingerprints(self) -> np.ndarray:
        return hash_rows(self.X, name_keys(f"{fold(feature.name)}\0{feature.occurrence}" for feature in self.features))

    @property
    def n_columns(self) -> int:
        return len({feature.key for feature in self.features})

    @property
    def positive(self) -> str | None:
        return self.classes[1 - self.benign] if len(self.classes) == 2 and self.benign is not None else None

    def take(self, rows: np.ndarray) -> "Dataset":
        per_row = {name: getattr(self, name) for name in ("X", "y", "rows", "groups", "times", "is_test")}
        return replace(self, **{name: values[rows] for name, values in per_row.items() if values is not None})


class RoleColumns:
    """The label, group and time columns, from the table or else from the metadata."""

    def __init__(self, table: Table, roles: Roles) -> None:
        if (roles.metadata is None) != (roles.key is None):
            raise MalsiftError("--metadata and --key go together: the second file, and the column that joins it")
        self._table = table
        self._metadata = Metadata(read_table(roles.metadata), table, roles.key) if roles.key else None
        self.set_aside = {table.require(name, "--drop"): "dropped on request" for name in roles.drop}
        if roles.key:
            self.set_aside[table.require(roles.key, "--key")] = "the key to the metadata"
        self.group = self._named(roles.group, "--group", "the group") if roles.group else None
        self.time = self._named(roles.time, "--time", "the time") if roles.time else None
        if roles.label is not None:
            self.label_place, self.label_name, self.label = self._locate(str(roles.label), "--label")
        elif self._metadata and not label_candidates(table, set(self.set_aside)):
            place = find_label(self._metadata.table, {self._metadata.key})
            self.label_place, self.label_name, self.label = self._locate(self._metadata.table.names[place], "--label")
        else:
            place = self.label_place = find_label(table, set(self.set_aside))
            self.label_name, self.label = table.names[place], table.columns[place]

    def _locate(self, name: str, option: str) -> tuple[int | None, str, Any]:
        if self._metadata and self._table.find(name) is None:
            place = self._metadata.table.require(name, option)
            return None, self._metadata.table.names[place], self._metadata.column(place)
        place = self._table.require(name, option)
        return place, self._table.names[place], self._table.columns[place]

    def _named(self, name: str, option: str, reason: str) -> Any:
        place, _, column = self._locate(name, option)
        if place is not None:
            self.set_aside[place] = reason
        return column


def load_dataset(
    data: Source | Sequence[Source], roles: Roles, test: Source | Sequence[Source] | None = None
) -> Dataset:
    table = read_table(data)
    if test is None:
        return build_dataset(table, roles)
    return build_dataset(concatenate([table, read_table(test)]), roles, first_test_row=table.n_rows)


def build_dataset(
    table: Table, roles: Roles, first_test_row: int | None = None, labels: Labels | None = None
) -> Dataset:
    columns = RoleColumns(table, roles)
    labels = labels or read_labels(columns.label, columns.label_name, roles.positive, roles.benign)
    rows = np.flatnonzero(labels.y >= 0)
    X, features, ignored, remarks = _measurements(table, columns, labels.y[:first_test_row])
    if not features:
        raise MalsiftError(f"{table.source} has no feature columns besides its label and ids")

    groups = times = None
    if columns.group is not None:
        groups = to_categories(columns.group)[1][rows]
        groups = np.where(groups < 0, groups.max() + 1 + np.arange(len(rows)), groups)  # no group: one of its own
    if columns.time is not None:
        times = to_seconds(columns.time, str(roles.time), table.decimal_mark)[rows]
        if np.isnan(times).any():
            count, first = int(np.isnan(times).sum()), rows[np.isnan(times)][0] + 1
            raise MalsiftError(
                f"--time: {count} rows have no {roles.time!r}, the first being row {first}; date or remove them"
            )
    if len(rows) < table.n_rows:
        remarks.append(f"Rows without a label are left out: {table.n_rows - len(rows):,}.")
    return Dataset(
        source=table.source,
        X=X if len(rows) == table.n_rows else X[rows],
        features=features,
        y=labels.y[rows],
        label=columns.label_name,
        classes=labels.classes,
        benign=labels.benign,
        rows=rows,
        groups=groups,
        times=times,
        is_test=None if first_test_row is None else rows >= first_test_row,
        ignored=ignored,
        unlabelled_rows=table.n_rows - len(rows),
        remarks=remarks,
        kinds=table.sparse.kinds if table.sparse else [],
        table_columns=[
            name for name in dict.fromkeys(table.names) if name not in ignored and name != columns.label_name
        ],
        headerless_width=None if table.has_header else len(table.names),
    )


def _measurements(
    table: Table, columns: RoleColumns, y: np.ndarray
) -> tuple[sparse.csr_array, list[Feature], dict[str, str], list[str]]:
    features: list[Feature] = []
    ignored, remarks = {}, []
    cell_rows, cell_values, sizes = [np.empty(0, np.int32)], [np.empty(0, np.float32)], [0]
    labelled = np.ones(table.n_rows, bool)
    labelled[: len(y)] = y >= 0
    for place, (name, occurrence) in enumerate(column_keys(table.names)):
        if place == columns.label_place:
            continue
        if place in columns.set_aside:
            ignored[name] = columns.set_aside[place]
            continue
        numbers = column_numbers(table, place, give_up_on_text=True)
        reason = reason_to_ignore(table, place, numbers.values if numbers else None, columns.label_place, y)
        if reason:
            ignored[name] = reason
        elif numbers:
            rows = np.flatnonzero(numbers.values).astype(np.int32)
            features.append(Feature(name, occurrence))
            cell_rows.append(rows)
            cell_values.append(numbers.values[rows])
            sizes.append(len(rows))
            if texts := [text for row, text in numbers.unreadable.items() if labelled[row]]:
                remarks.append(
                    f"Cells of {name!r} that are not numbers count as missing: {len(texts)}, such as {texts[0][:40]!r}."
                )
        else:
            values, codes = to_categories(table.columns[place])
            rows = np.argsort(codes, kind="stable")[(codes < 0).sum() :].astype(np.int32)
            features.extend(Feature(name, occurrence, value) for value in values)
            cell_rows.append(rows)
            cell_values.append(np.ones(len(rows), np.float32))
            sizes.extend(np.bincount(codes[rows], minlength=len(values)))
    cells = np.concatenate(cell_values), np.concatenate(cell_rows), np.cumsum(sizes)
    X = sparse.csc_array(cells, shape=(table.n_rows, len(features))).tocsr()
    if table.sparse:
        block = table.sparse.matrix
        block = sparse.csr_array((to_float32(block.data), block.indices, block.indptr), block.shape)
        X = sparse.hstack([X, block], format="csr") if features else block
        features.extend(map(Feature, table.sparse.names))
        X.eliminate_zeros()
    return X, features, ignored, remarks
