"""Taking a task and answering it: server CPU over HTTP, and the same from Python."""

import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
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


def fill_by_priority(location, tasks):
    """Make a ledger with this many reviews of payments, of which the first tenth are due soon."""
    now, rng = [datetime(2027, 1, 4, tzinfo=UTC)], np.random.default_rng(1)
    ledger = truing.open(location, lambda: now[0], seed=1)
    asked = {"kind": "yes_no", "model": "m", "threshold": 1}
    deadline = {"deadline_hours": 48, "default_answer": "no"}
    ledger.configure({"questions": {"q": asked | deadline, "other": asked}})
    table = pl.DataFrame({"id": np.arange(tasks)}).with_columns(
        probability=rng.uniform(0.01, 0.99, tasks), amount=rng.lognormal(4, 1.35, tasks)
    )
    ledger.decide_many("q", table[: tasks // 10], model="m")
    now[0] += timedelta(hours=30)
    ledger.decide_many("q", table[tasks // 10 :], model="m")
    ledger.decide("other", item="another", model="m", probability=0.5)
    return ledger


def by_priority(database, locations, usual, database_pids=()):
    """Compare the CPU of taking and answering a task, with `usual` waiting and ten times that."""

    def work(ledger):
        for _ in range(ITEMS):
            ledger.submit(ledger.next_task(reviewer="r1").id, reviewer="r1", answer="no")

    with (
        fill_by_priority(locations[0], usual) as small,
        fill_by_priority(locations[1], 10 * usual) as large,
    ):
        spent = np.zeros((ROUNDS + 1, 2))
        for at, which in np.ndindex(spent.shape):
            spent[at, which] -= time.process_time() + cpu_seconds(database_pids)
            work((small, large)[which])
            spent[at, which] += time.process_time() + cpu_seconds(database_pids)
    few, many = (spent[1:].mean(axis=0) / ITEMS).tolist()
    what = f"next_task + submit by priority on {database}, CPU with {10 * usual:,} waiting"
    return within(what, many, f"{usual:,}", few, at_most=1.2)


def priority_rows(usual):
    with tempfile.TemporaryDirectory() as name:
        yield by_priority("SQLite", [Path(name, each) for each in ("a.db", "b.db")], usual)
    if postgresql_programs():
        with running_postgresql() as server:
            urls = [server.new_database() for _ in range(2)]
            yield by_priority("PostgreSQL", urls, usual, [server.process.pid])


def run(quick):
    usual = 10_000 if quick else 100_000
    yield from priority_rows(usual)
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
