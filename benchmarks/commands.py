"""Each command's time from start to exit, with an empty kernel cache and with a full one.

python benchmarks/commands.py
"""

import os
import shutil
import tempfile
from pathlib import Path

from common import DATA, malsift, show, timed

TABLE = DATA / "tables/drebin215.csv.gz"


def seconds(arguments, study):
    shutil.rmtree(study, ignore_errors=True)  # or `compare` would find its cells finished
    return timed(malsift, *arguments)[0]


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    model, study = folder / "model", folder / "study"
    for number, arguments in enumerate(
        [
            ["--help"],
            ["train", "demo", "-o", model],
            ["train", TABLE, "-o", model],
            ["select", TABLE],
            ["compare", TABLE, "--method", "ga", "--repeats", "2", "--evaluations", "200", "-o", study],
            ["scan", model, TABLE],
            ["evaluate", model, TABLE],
            ["inspect", TABLE],
            ["export", model, "-o", folder / "model.onnx"],
        ]
    ):
        os.environ["NUMBA_CACHE_DIR"] = str(folder / f"kernels{number}")
        cold, warm = seconds(arguments, study), seconds(arguments, study)
        show(command=" ".join(map(str, arguments[:2])), cold=cold, warm=warm)
