"""What every benchmark shares: timers, cached inputs and the rows of the table."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("TRUING_DATA", ROOT.parent / "shared" / "data"))
TRUING = [sys.executable, "-m", "truing"]


@dataclass(frozen=True)
class Row:
    """One measured figure. `met` is None where there is no `target`."""

    what: str
    ours: str
    beside: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 1000 else f"{seconds:,.0f} s"
    return f"{seconds * 1e6:.3g} µs"


def faster(what, ours, peer, theirs, *, at_least=None):
    """A row saying how many times as fast as `peer` we are, from two times in seconds."""
    ratio = theirs / ours
    target = (f"≥ {at_least}×", ratio >= at_least) if at_least else ()
    return Row(
        what, duration(ours), f"{peer}: {duration(theirs)}", f"{ratio:,.1f}× as fast", *target
    )


def within(what, ours, baseline, theirs, *, at_most=None):
    """A row saying how many times as long as `baseline` we take, from two times in seconds."""
    ratio = ours / theirs
    target = (f"≤ {at_most}×", ratio <= at_most) if at_most else ()
    return Row(
        what, duration(ours), f"{baseline}: {duration(theirs)}", f"{ratio:,.2f}× as long", *target
    )


def best_of(call, *, repeat=3, number=1):
    """Give the seconds that one call takes, in the best of `repeat` rounds of `number` calls."""
    rounds = []
    for _ in range(repeat):
        start = time.perf_counter()
        for _ in range(number):
            call()
        rounds.append((time.perf_counter() - start) / number)
    return min(rounds)


# A child starts with its parent's peak memory on record, so a small process launches it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*command, repeat=1, statuses=(0,)):
    """Run a whole process. Give its best wall seconds and its peak memory in MB."""
    runs = []
    for _ in range(repeat):
        words = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
        done = subprocess.run(words, capture_output=True, text=True, check=True, cwd=ROOT)
        status, seconds, kilobytes = done.stdout.split()
        if int(status) not in statuses:
            raise RuntimeError(f"{command} ended with status {status}:\n{done.stderr}")
        runs.append((float(seconds), int(kilobytes) / 1024))
    return min(runs)


def cached(name, make):
    """Give the path of a generated input, calling `make(path)` if it is not there yet."""
    folder = ROOT / "build" / "benchmarks"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / name
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            make(Path(scratch, name))
            Path(scratch, name).replace(path)
    return path
