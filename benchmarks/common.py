"""What the benchmarks share: the public tables and the judging scripts beside them."""

import json
import os
import sys
import time
from pathlib import Path

DATA = Path(os.environ.get("MALSIFT_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
if not (DATA / "tables").is_dir():
    sys.exit("skipped: the public tables are not in ../shared/data or under MALSIFT_DATA")
sys.path.append(str(DATA.parent / "bench"))


def timed(function, *args, **kwargs):
    """Seconds taken, and the result."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def show(**figures):
    print(json.dumps({name: round(v, 4) if isinstance(v, float) else v for name, v in figures.items()}), flush=True)
