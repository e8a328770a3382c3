"""Time and peak memory of the default `train` on large tables, and what it is in scikit-learn forest fits.

python benchmarks/large_tables.py [NAME...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from common import DATA, show, timed, train


def drebin_shaped(path):
    """Synthetic: 129,013 x 545,333 with 6.1 million ones and 4% malware, which has 60 planted columns."""
    from sklearn.datasets import dump_svmlight_file

    rng, rows, columns = np.random.default_rng(0), 129_013, 545_333
    y = rng.random(rows) < 0.04
    common = rng.random((rows, 400)) < rng.beta(0.4, 5, 400)
    common[y, :60] |= rng.random((y.sum(), 60)) < 0.15
    tail = 6_100_000 - common.sum()
    rare = np.concatenate([np.arange(columns - 400), np.exp(rng.uniform(3, np.log(columns - 400), tail))])[
        :tail
    ].astype(np.int32)
    X = sparse.hstack(
        [sparse.csr_matrix(common), sparse.csr_matrix((np.ones(tail), (rng.integers(rows, size=tail), rare)))]
    )
    dump_svmlight_file((X.tocsr() > 0).astype(int), y.astype(int), str(path))
    return [path]


if __name__ == "__main__":
    tables = {"drebin215": [], "kronodroid": [], "riss2016": ["--label", "2"], "drebin-shaped": None}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for table in sys.argv[1:] or tables:
            options = tables[table]
            arguments = (
                drebin_shaped(folder / "svm") if options is None else [DATA / f"tables/{table}.csv.gz", *options]
            )
            seconds, (report, gigabytes) = timed(train, arguments, folder)
            figures = {"features": len(report["features"]), "model_kb": (folder / "model").stat().st_size // 1000}
            if table == "drebin215":
                from sklearn.ensemble import RandomForestClassifier
                from tables import load

                figures["forest_fits"] = seconds / timed(RandomForestClassifier().fit, *load(table))[0]
            tested = {name: report["test"]["distinct"][name] for name in ("recall", "fpr")}
            show(table=table, seconds=seconds, gigabytes=gigabytes, learner=report["learner"], **figures, **tested)
