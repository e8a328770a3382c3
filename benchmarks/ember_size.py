"""The default `train` on a synthetic table of EMBER's shape, 2,381 continuous columns with 12 planted, and on a tenth.

python benchmarks/ember_size.py [ROWS...]     # needs 21 GB of disk for the default 110,000 and 1,100,000
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from common import show, timed, train

COLUMNS, BATCH = 2381, 10_000
PLANTED = np.random.default_rng(0).permutation(COLUMNS)[:12]


def batch(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((COLUMNS, BATCH), np.float32) - 0.5
    signal = X[PLANTED[:10]].sum(axis=0) + 6 * X[PLANTED[10]] * (X[PLANTED[11]] + 0.2) + rng.normal(0, 0.2, BATCH)
    return pa.table({f"f{n}": column for n, column in enumerate(X)} | {"label": (signal > 0) * 1})


for rows in map(int, sys.argv[1:] or [110_000, 1_100_000]):
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "table.parquet"
        with ParquetWriter(path, batch(0).schema, compression="none", use_dictionary=False) as writer:
            for seed in range(rows // BATCH):
                writer.write_table(batch(seed + 1))
        seconds, (report, gigabytes) = timed(train, [path], Path(name))
        found = len(set(report["features"]) & {f"f{n}" for n in PLANTED})
        show(rows=rows, seconds=seconds, gigabytes=gigabytes, features=len(report["features"]), planted=found)
