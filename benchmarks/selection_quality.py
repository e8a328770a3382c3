"""The default selector's excess error as a share of LightGBM gain's, judged by frontier.py.

python benchmarks/selection_quality.py [SEED...]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

from common import show

TABLES = ["malmem2022", "kronodroid", "clamp", "drebin215", "mlran", "malgenome215", "tuandromd"]
SIZES = [10, 20, 40]


def errors(table, seed):
    import frontier

    selectors = frontier.everything, frontier.lightgbm_gain, frontier.malsift_default
    return [list(frontier.measure(table, selector, SIZES, seed)["error"].values()) for selector in selectors]


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:] or [0]):
        gain_excess = our_excess = 0
        with ProcessPoolExecutor() as pool:
            for table, ((everything,), gain, ours) in zip(TABLES, pool.map(errors, TABLES, [seed] * 7), strict=True):
                show(table=table, all_columns=everything, lightgbm_gain=gain, malsift=ours)
                gain_excess += sum(gain) - len(SIZES) * everything
                our_excess += sum(ours) - len(SIZES) * everything
        show(seed=seed, lightgbm_gain=gain_excess, malsift=our_excess, ratio=our_excess / gain_excess)
