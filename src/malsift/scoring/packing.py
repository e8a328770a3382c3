"""A table stored by column, from which any subset is packed into words and its equal rows are merged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from malsift.data.scaling import binary_columns
from malsift.scoring.machine import kernel, scramble

BINS = 256


@dataclass(frozen=True)
class Patterns:
    """The distinct rows of a table on some of its columns."""

    words: np.ndarray  # (words, patterns): each column is a field of `width` bits
    width: int  # 1 where every column is 0/1, else 8
    of_row: np.ndarray  # each row's pattern


class PackedTable:
    """Each column's non-zero cells as bin numbers. Only `train_rows` decide where the bins lie."""

    def __init__(self, X: Any, train_rows: np.ndarray) -> None:
        columns = sparse.csc_array(X, dtype=np.float32)
        self.n_rows, n_columns = columns.shape
        self.starts = columns.indptr.astype(np.int64)
        self.rows = columns.indices.astype(np.int32, copy=False)
        self.codes = (columns.data != 0).astype(np.uint8)
        self.zero_codes = np.zeros(n_columns, np.uint8)
        self.binary = binary_columns(columns)
        self._centres: dict[int, np.ndarray] = {}
        trains = np.zeros(self.n_rows, bool)
        trains[train_rows] = True
        n_train = int(trains.sum())
        for column in np.flatnonzero(~self.binary).tolist():
            cells = slice(self.starts[column], self.starts[column + 1])
            values = columns.data[cells]
            edges, self._centres[column] = _bins(values[trains[self.rows[cells]] & (values != 0)], n_train)
            self.codes[cells] = np.searchsorted(edges, values)
            self.zero_codes[column] = np.searchsorted(edges, 0)

    def patterns(self, columns: np.ndarray) -> Patterns:
        width = 1 if self.binary[columns].all() else 8
        words = np.empty((-(-len(columns) * width // 64), self.n_rows), np.int64)
        _pack(self.starts, self.rows, self.codes, self.zero_codes, columns, width, words)
        of_row, first_rows = merge_equal(words)
        return Patterns(words.take(first_rows, axis=1), width, of_row)

    def centres(self, columns: np.ndarray) -> np.ndarray:
        """(columns, BINS): the value that stands for each bin."""
        table = np.zeros((len(columns), BINS), np.float32)
        for place, column in enumerate(columns):
            centres = self._centres.get(column, (0, 1))
            table[place, : len(centres)] = centres
        return table


def _bins(non_zero: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Edges between a column's bins, and their centres. Up to BINS distinct values each get a bin of their own."""
    values, counts = np.unique(non_zero.astype(np.float64), return_counts=True)
    if n_rows > len(non_zero):
        place = np.searchsorted(values, 0)
        values, counts = np.insert(values, place, 0), np.insert(counts, place, n_rows - len(non_zero))
    first = np.arange(len(values))
    if len(values) > BINS:
        # A common value fills one bin at most, so that it does not starve the rare ones of resolution.
        mass = np.minimum(counts, max(1, n_rows // BINS))
        first = np.unique((np.cumsum(mass) - mass) * BINS // mass.sum(), return_index=True)[1]
    last = np.append(first[1:], len(values)) - 1
    return (values[last[:-1]] + values[first[1:]]) / 2, values[(first + last) // 2]


@kernel
def _pack(
    starts: np.ndarray,
    rows: np.ndarray,
    codes: np.ndarray,
    zero_codes: np.ndarray,
    columns: np.ndarray,
    width: int,
    words: np.ndarray,
) -> None:
    per_word = 64 // width
    for w in range(len(words)):
        word, group = words[w], columns[w * per_word : (w + 1) * per_word]
        zeros = 0
        for place in range(len(group)):
            zeros |= np.int64(zero_codes[group[place]]) << (place * width)  # type: ignore[assignment]
        for row in range(len(word)):
            word[row] = zeros
        for place in range(len(group)):
            column = group[place]
            zero = zero_codes[column]
            for cell in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                word[np.uint32(rows[cell])] ^= np.int64(codes[cell] ^ zero) << (place * width)


def merge_equal(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (words, rows): each row's pattern, numbered in order of appearance, and each pattern's first row."""
    n_rows = words.shape[1]
    of_row, first_rows = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    n_patterns = _merge(words, np.full(1 << (2 * n_rows).bit_length(), -1, np.int32), of_row, first_rows)
    return of_row, first_rows[:n_patterns]


@kernel
def _merge(words: np.ndarray, slots: np.ndarray, of_row: np.ndarray, first_rows: np.ndarray) -> int:
    n_words, n_rows = words.shape
    n_patterns = 0
    for row in range(n_rows):
        slot = 0
        for w in range(n_words):
            slot = scramble(slot ^ words[w, row])
        while True:
            slot &= len(slots) - 1
            other = slots[slot]
            if other < 0:
                slots[slot] = first_rows[n_patterns] = row
                of_row[row] = n_patterns
                n_patterns += 1
                break
            difference = 0
            for w in range(n_words):
                difference |= words[w, row] ^ words[w, other]
            if difference == 0:
                of_row[row] = of_row[other]
                break
            slot += 1
    return n_patterns
