"""Each command's time from start to exit, with an empty kernel cache and with a full one.

python benchmarks/commands.py
"""

import os
import tempfile
from pathlib import Path

from common import DATA, malsift, show, timed

TABLE = DATA / "tables/drebin215.csv.gz"

with tempfile.TemporaryDirectory() as name:
    model, folder = Path(name) / "model", Path(name)
    for number, arguments in enumerate(
        [
            ["--help"],
            ["train", "demo", "-o", model],
            ["train", TABLE, "-o", model],
            ["select", TABLE],
            ["compare", TABLE, "--method", "ga", "--repeats", "2", "--evaluations", "200", "-o"],
            ["scan", model, TABLE],
            ["evaluate", model, TABLE],
            ["inspect", TABLE],
            ["export", model, "-o", folder / "model.onnx"],
        ]
    ):
        os.environ["NUMBA_CACHE_DIR"] = str(folder / f"kernels{number}")
        # A study needs a new folder each time, or it would find its cells finished.
        cold, warm = (timed(malsift, *arguments, *[folder / run] * (arguments[-1] == "-o"))[0] for run in "ab")
        show(command=" ".join(map(str, arguments[:2])), cold=cold, warm=warm)
