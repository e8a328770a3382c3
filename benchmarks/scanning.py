"""What `--report` adds to `train`, and a scan of a million rows beside pandas and a scikit-learn forest.

python benchmarks/scanning.py
"""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from common import DATA, malsift, show, timed

TABLE, ROWS = DATA / "tables/drebin215.csv.gz", 1_000_000


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        model, page, many = (Path(name) / file for file in ("model", "page.html", "many.csv"))
        plain, paged = (
            min(timed(malsift, "train", TABLE, "-o", model, *more)[0] for _ in range(3))
            for more in ([], ["--report", page])
        )
        show(train_seconds=plain, report_adds=paged / plain - 1)

        frame = pd.read_csv(TABLE, na_values="?").fillna(0)
        X = frame.drop(columns="class").astype("int8")
        header, *lines = X.to_csv(index=False).splitlines(keepends=True)
        with many.open("w") as file:
            file.write(header)
            file.writelines(lines[row % len(lines)] for row in range(ROWS))
        ours, gigabytes = timed(malsift, "scan", model, many, "--json")
        forest = RandomForestClassifier(n_jobs=-1).fit(X, frame["class"])
        theirs = timed(lambda: forest.predict_proba(pd.read_csv(many)))[0]
        show(rows=ROWS, seconds=ours, gigabytes=gigabytes, pandas_and_forest=theirs, ratio=theirs / ours)
