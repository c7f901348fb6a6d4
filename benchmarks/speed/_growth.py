"""Timing one command at several sizes, and over a folder larger than it holds in memory."""

import math

from benchmarks.harness import TRUING, Row, duration, process


def sizes(quick):
    return (10_000, 20_000, 200_000) if quick else (10_000, 1_000_000, 10_000_000)


def command(what, *words):
    """A row with a whole command's time and peak memory."""
    seconds, megabytes = process(*TRUING, *words, statuses=(0, 1))
    return Row(what, f"{duration(seconds)}, {megabytes:,.0f} MB")


def growth(name, make, options, quick):
    """Rows for `truing NAME FILE OPTIONS` at each size, and for its growth beside a sort's."""
    found = []
    for rows in sizes(quick):
        found.append(process(*TRUING, name, make(rows), *options, statuses=(0, 1)))
        seconds, megabytes = found[-1]
        yield Row(
            f"truing {name}, {rows:,} rows of CSV", f"{duration(seconds)}, {megabytes:,.0f} MB"
        )
    _, small, large = sizes(quick)
    sort = large * math.log(large) / (small * math.log(small))
    time, memory = (big / little for little, big in zip(*found[1:], strict=True))
    yield Row(
        "Growth at ten times the rows",
        f"time {time:.1f}×, memory {memory:.1f}×",
        f"a sort: {sort:.1f}×",
        target="no faster than a sort",
        met=max(time, memory) <= sort,
    )


def beyond_memory(name, folder, rows, *options):
    """A row for a command that streams a folder of Parquet."""
    seconds, megabytes = process(*TRUING, name, folder, *options, statuses=(0, 1))
    what = f"truing {name} {' '.join(options)}, {rows:,} rows of Parquet"
    ours = f"{duration(seconds)}, {megabytes:,.0f} MB"
    return Row(what, ours, target="< 2 GB", met=megabytes < 2000)
