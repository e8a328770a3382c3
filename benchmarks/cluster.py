"""What Dask adds to a batch, on loopback with two one-thread workers.

python benchmarks/cluster.py
"""

import numpy as np
from distributed import Client, LocalCluster

import malsift
from malsift.runtime.cluster import remote

from common import show, timed

if __name__ == "__main__":
    from tables import load

    X, y = load("drebin215")
    local = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with local, Client(local, set_as_default=False) as client:
        with malsift.on_cluster(client), remote(len) as cluster:
            for tasks in (2, 64):
                calls = [(np.ones((1, 215), bool),)] * tasks
                show(
                    tasks=tasks, ms_per_batch=1000 * float(np.median([timed(cluster.map, calls)[0] for _ in range(30)]))
                )
        selector = malsift.SubsetSelector("ga", "mlp", max_evaluations=200)
        for where, name in ((None, "threads"), (client, "cluster")):
            with malsift.on_cluster(where):
                show(search="ga with an MLP", on=name, seconds=min(timed(selector.fit, X, y)[0] for _ in range(2)))
