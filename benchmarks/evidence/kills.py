"""Kill a process that is deciding, and look for every decision that it had acknowledged.

A killed process leaves the operating system's cache intact, so this shows that nothing is
acknowledged before it is committed. That a commit is flushed is the database's own promise.
"""

import asyncio
import multiprocessing
import os
import random
import tempfile
import threading
import time
from itertools import count
from pathlib import Path

import truing
from benchmarks.harness import Row
from tests.ledgers import running_pgbouncer, running_postgresql
from truing.intake.requests import DecisionRequest

SETTINGS = {"questions": {"q": {"kind": "yes_no", "model": "m", "threshold": 0.9}}}


def load(location, name, log):
    """Decide through every interface at once, noting each id and route once it is returned."""
    ledger, numbers = truing.open(location), count()
    notes = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def one():
        item = f"{name}-{next(numbers)}"
        made = ledger.decide("q", item=item, model="m", probability=random.random(), content=item)
        return [(item, made.route)]

    def table():
        ids = [f"{name}-{next(numbers)}" for _ in range(200)]
        rows = {"id": ids, "probability": [random.random() for _ in ids], "content": ids}
        return ledger.decide_many("q", rows, model="m")["id", "route"].rows()

    async def awaited():
        ids = [f"{name}-{next(numbers)}" for _ in range(3)]
        asked = [DecisionRequest(question="q", item=i, model="m", content=i) for i in ids]
        return [(each.item, each.route) for each in await ledger.decide_all_async(asked)]

    def keep_calling(call):
        while True:
            try:
                os.write(notes, "".join(f"{item} {route}\n" for item, route in call()).encode())
            except truing.StorageError:  # the server is down, and nothing was acknowledged
                time.sleep(0.01)

    for call in (one, one, one, table, lambda: asyncio.run(awaited())):
        threading.Thread(target=keep_calling, args=(call,)).start()


def kill_repeatedly(location, kills, *, server=None, seed=0):
    """Give the decisions acknowledged, those of them lost, and what `verify` says afterwards.

    With a `server`, PostgreSQL or its pooler, every tenth kill crashes that too.
    """
    rng, context = random.Random(seed), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "truing.ledger.ledger", "truing.intake.decide_table"])
    with truing.open(location) as ledger:
        ledger.configure(SETTINGS)
    acknowledged = lost = 0
    with tempfile.TemporaryDirectory() as folder:
        for kill in range(kills):
            log = Path(folder, f"{kill}.log")
            log.touch()
            worker = context.Process(target=load, args=(location, f"k{kill}", log))
            worker.start()
            try:
                while not log.stat().st_size and worker.is_alive():
                    time.sleep(0.002)
                time.sleep(rng.uniform(0, 0.15))
                if server and kill % 10 == 9:
                    server.stop()
                    server.start()
            finally:
                worker.kill()
                worker.join()
            noted = [tuple(line.split()) for line in log.read_text().split("\n")[:-1]]
            with truing.open(location) as ledger, ledger.database.read() as tx:
                found = tx.execute(
                    """SELECT d.item, d.route FROM decisions d JOIN contents c ON c.item = d.item
                    WHERE d.item IN [?]""",
                    (tx.list(item for item, _ in noted),),
                )
                lost += len({*noted} - {*found.fetchall()})
            acknowledged += len(noted)
    with truing.open(location) as ledger:
        return acknowledged, lost, ledger.verify()


def row(name, kills, acknowledged, lost, verification):
    return Row(
        f"{kills} kills under load, {name}",
        f"{lost} lost of {acknowledged:,} acknowledged",
        f"verify: {verification.faults} faults in {verification.decisions:,} decisions",
        target="none lost",
        met=acknowledged > 0 and not lost and verification.ok,
    )


def run(quick):
    kills = 10 if quick else 100
    with tempfile.TemporaryDirectory() as folder:
        yield row("SQLite", kills, *kill_repeatedly(f"{folder}/truing.db", kills))
    with running_postgresql(durable=True) as server:
        found = kill_repeatedly(server.new_database(), kills, server=server)
        yield row(f"PostgreSQL, which crashes in {kills // 10} of them", kills, *found)
        with running_pgbouncer(server) as pooler:
            found = kill_repeatedly(pooler.new_database(), kills, server=pooler)
        yield row(f"through PgBouncer, which is killed in {kills // 10} of them", kills, *found)
