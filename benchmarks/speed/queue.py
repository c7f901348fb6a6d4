"""Taking a task and answering it: server CPU over HTTP, and the same from Python."""

import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import truing
from benchmarks.harness import Row, best_of, duration, within
from tests.ledgers import postgresql_programs, running_postgresql
from tests.servers import client_for, csrf_of, serving_process
from truing.review import Reply

LIMIT = 0.011
LABEL = "label_number_0"
ROUNDS, ITEMS = 10, 50


def fill(location, tasks, *, questions=1, labels=77, text=60):
    """Make a ledger with this many open tasks: audits, suggestions and manual ones."""
    names = [f"label_number_{number}" for number in range(labels)]
    asked = {"kind": "choice", "labels": names, "model": "m", "threshold": 0.99}
    ledger = truing.open(location, seed=1)
    ledger.configure({"questions": {f"q{number}": asked for number in range(questions)}})
    rng, rows = np.random.default_rng(1), tasks // questions
    for number in range(questions):
        table = pl.DataFrame({"id": np.arange(rows) + number * rows}).with_columns(
            predicted=pl.Series(names).gather(rng.integers(labels, size=rows)),
            confidence=rng.uniform(0.4, 0.98, rows),
            content=pl.lit("word " * (text // 5)),
        )
        ledger.decide_many(f"q{number}", table, model="m")
    known = pl.DataFrame({"id": [f"k{number}" for number in range(500)]})
    ledger.add_known_answers("q0", known.with_columns(expected=pl.lit(names[0]), text=pl.lit("Hi")))
    for name in ("first", "second"):
        ledger.accounts.add(name, ["reviewer"], by="benchmark")
    return ledger


def cpu_seconds(pids):
    family = [
        each for pid in pids for each in (psutil.Process(pid), *psutil.Process(pid).children())
    ]
    return sum(sum(each.cpu_times()[:4]) for each in family)


def work(client, items):
    for _ in range(items):
        (task,) = client.post("/review/next", json={}).json()["sheet"]["tasks"]
        given = {"id": task["id"], "answer": task["labels"][0], "error_class": "misread"}
        client.post("/review/answers", json={"answers": [given], "seconds": 4}).raise_for_status()


@contextmanager
def signed_in(ledger, url):
    # With no timer, or a first check over all the new decisions would be counted too.
    serving = serving_process(url or ledger.location, "--check-every", 0)
    with serving as process, closing(client_for(process.url)) as client:
        link = ledger.accounts.sign_in_link("first", process.url, by="benchmark")
        client.post(link, data={"csrf": csrf_of(client.get(link))})
        client.headers["x-csrf-token"] = csrf_of(client.get("/account"))
        work(client, 30)
        yield client, process.pid


def server_cpu(*ledgers, url=None, database_pids=()):
    """Give the CPU seconds of next + submit on each ledger's server. They take turns."""
    with ExitStack() as stack:
        servers = [stack.enter_context(signed_in(ledger, url)) for ledger in ledgers]
        spent = np.zeros(len(servers))
        for _ in range(ROUNDS):
            for at, (client, pid) in enumerate(servers):
                spent[at] -= cpu_seconds([pid, *database_pids])
                work(client, ITEMS)
                spent[at] += cpu_seconds([pid, *database_pids])
    return (spent / ROUNDS / ITEMS).tolist()


def cpu_row(what, seconds):
    return Row(
        f"next + submit over HTTP, server CPU: {what}",
        duration(seconds),
        target=f"≤ {duration(LIMIT)}",
        met=seconds <= LIMIT,
    )


def from_python(ledger):
    def one():
        ledger.submit(ledger.next_task(reviewer="second").id, reviewer="second", answer=LABEL)

    def batch():
        tasks = ledger.next_tasks(reviewer="second", limit=500)
        ledger.submit_many([Reply(task.id, LABEL) for task in tasks], reviewer="second")

    yield Row("next_task + submit from Python, on disk", duration(best_of(one, number=100)))
    yield Row("The same in batches of 500, for each task", duration(best_of(batch) / 500))


def figures(ledger):
    return best_of(
        lambda: (ledger.queue("q0"), ledger.reviewer_measures("q0"), ledger.error_classes("q0"))
    )


def export(ledger, folder, count):
    while (done := ledger.reviewer_measures("q0").overall.answers) < count:
        tasks = ledger.next_tasks(reviewer="second", limit=min(1_000, count - done))
        ledger.submit_many([Reply(task.id, LABEL) for task in tasks], reviewer="second")
    start = time.perf_counter()
    rows = ledger.export_reviews(folder / "reviews.csv")
    return Row(f"Export {rows:,} reviews as CSV", duration(time.perf_counter() - start))


def run(quick):
    usual = 10_000 if quick else 100_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with fill(folder / "a.db", usual) as small, fill(folder / "b.db", 10 * usual) as large:
            few, many = server_cpu(small, large)
            yield cpu_row(f"{usual:,} open tasks", few)
            yield cpu_row(f"{10 * usual:,} open tasks", many)
            yield within("The same CPU with ten times the tasks", many, "usual", few, at_most=1.2)
            yield within(
                "Queue and reviewer figures, likewise", figures(large), "usual", figures(small)
            )
            yield from from_python(small)
            yield export(small, folder, usual // 2)
        for what, shape in (
            ("500 questions", {"questions": 500, "labels": 5}),
            ("1,000 labels and texts of 20 kB", {"labels": 1_000, "text": 20_000}),
        ):
            with fill(folder / f"{what}.db", 2_000, **shape) as ledger:
                yield cpu_row(what, *server_cpu(ledger))
    for tasks in (usual, 10 * usual) if postgresql_programs() else ():
        with running_postgresql() as server, fill(url := server.new_database(), tasks) as ledger:
            (seconds,) = server_cpu(ledger, url=url, database_pids=[server.process.pid])
            yield cpu_row(f"{tasks:,} open tasks, with PostgreSQL's own CPU", seconds)
