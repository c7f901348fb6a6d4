"""Applying a policy to more Parquet than is held in memory, alone and on a local Dask cluster."""

import tempfile
from pathlib import Path

import polars as pl
from distributed import Client, LocalCluster

import truing
from benchmarks.harness import TRUING, Row, duration, process, within
from benchmarks.inputs import parquet_folder, yes_no_frame

LIMIT = 2000


def _peak_megabytes():
    # Unlike getrusage, this leaves out what the process that started the worker held.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _digest(path):
    """The number of rows, and a checksum of their values and order."""
    rows = pl.scan_parquet(path).with_row_index()
    checksum = (pl.struct(pl.all()).hash() % 2**32).sum()
    return rows.select(pl.len(), checksum).collect(engine="streaming").row(0)


def _memory(what, seconds, megabytes):
    return Row(
        what, f"{duration(seconds)}, {megabytes:,.0f} MB", target="< 2 GB", met=megabytes < LIMIT
    )


def run(quick):
    rows = 4_000_000 if quick else 100_000_000
    tenth, whole = (parquet_folder(size, rows_per_file=rows // 20) for size in (rows // 10, rows))
    with tempfile.TemporaryDirectory(dir=whole.parent) as name:
        policy, out = Path(name, "policy.json"), Path(name, "out")
        truing.fit(yes_no_frame(5_000), max_error="2%").save(policy)
        apply = (*TRUING, "apply", policy)
        short, _ = process(*apply, tenth, "-o", out)
        seconds, megabytes = process(*apply, whole, "-o", out)
        yield _memory(f"truing apply, {rows:,} rows, one process", seconds, megabytes)
        yield within("The same, against a tenth of the rows", seconds, "a tenth", short, at_most=12)
        alone = _digest(out)
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
            address = cluster.scheduler_address
            seconds, megabytes = process(*apply, whole, "-o", out, "--scheduler", address)
            megabytes = max(megabytes, *client.run(_peak_megabytes).values())
        yield _memory("The same on two Dask workers, largest process", seconds, megabytes)
        same = _digest(out) == alone and alone[0] == rows
        yield Row(
            "The cluster's rows against one process's",
            "equal" if same else "different",
            target="equal",
            met=same,
        )
