"""A sweep on Dask that resumes if run again: python cluster_sweep.py [SCHEDULER_ADDRESS]."""

import sys
from pathlib import Path

from dask.distributed import Client

import grantfree as gf

if __name__ == "__main__":
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(sys.argv[1]) if sys.argv[1:] else Client(**local) as client:
        results = gf.sweep(
            Path(__file__).with_name("cell.toml"),
            power_dbm=[12, 18],
            antennas=[4, 8, 16],
            trials=30,
            executor=client,
            output="cluster_sweep.json",
        )
    print(results.to_xarray().missed_detection.sel(receiver="auto", group="far").to_pandas())
