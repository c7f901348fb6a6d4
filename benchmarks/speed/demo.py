"""How long a newcomer waits for the demo and for a plan, as whole processes."""

import tempfile
from pathlib import Path

from benchmarks.harness import TRUING, Row, duration, process


def run(quick):
    with tempfile.TemporaryDirectory() as folder:
        demo = [*TRUING, "demo", folder, "--no-serve"]
        seconds, megabytes = process(*demo)
        built = f"{duration(seconds)}, {megabytes:.0f} MB"
        yield Row("truing demo, from nothing", built, target="< 30 s", met=seconds < 30)
        yield Row("truing demo, again that day", duration(process(*demo)[0]))
        plan = [*TRUING, "plan", Path(folder, "truing.toml")]
        yield Row("truing plan, 4 questions", duration(process(*plan, repeat=1 if quick else 3)[0]))
