"""Durable decisions over HTTP, beside a plain service. The load comes from wrk."""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import psutil
from sqlalchemy import create_engine

import truing
from benchmarks.harness import Row, best_of, duration, faster, within
from tests.ledgers import running_postgresql
from tests.servers import client_for, listening, serving_process

QUESTION = {"kind": "choice", "wording": "Whose?", "labels": ["billing", "sales", "fraud"]}
SETTINGS = {"questions": {"intent": QUESTION | {"model": "m-1", "threshold": 0.7}}}

# Every request is a new item. Three in ten fall below the threshold, and so open a task too.
SCRIPT = """
local n = 0
function init(args)
  prefix = args[1]
  headers = {["Content-Type"] = "application/json", Authorization = args[2]}
end
function request()
  n = n + 1
  return wrk.format("POST", "/v1/decisions", headers, string.format(
    '{"question":"intent","item":"%08x-%s-%d","model":"m-1","predicted":"sales",' ..
    '"confidence":%.4f,"cohorts":{"source":"app"}}',
    math.random(0, 2^30), prefix, n, 0.571 + 0.429 * math.random()))
end
"""
_runs = count()


def run(quick):
    seconds, rounds = (1, 1) if quick else (3, 3)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "load.lua")
        script.write_text(SCRIPT)
        with ExitStack() as stack:
            ours = Truing(stack, f"{folder}/truing.db")
            plain = Plain(stack, f"sqlite:///{folder}/plain.db")
            yield from compare("SQLite", ours, plain, script, seconds, rounds, at_least=10)
            alone = [load(each, script, seconds, connections=1)[0] for each in (ours, plain)]
            yield faster("One decision, 1 connection", 1 / alone[0], "plain", 1 / alone[1])
            yield from requests(ours, quick)
        with running_postgresql(durable=True) as postgresql, ExitStack() as stack:
            ours = Truing(stack, postgresql.new_database())
            plain = Plain(stack, postgresql.new_database().replace("://", "+psycopg://"))
            yield from compare("PostgreSQL", ours, plain, script, seconds, rounds, at_least=10)


class Truing:
    def __init__(self, stack, location, token="benchmark"):
        self.ledger = stack.enter_context(truing.open(location))
        self.ledger.configure(SETTINGS)
        self.bearer = f"Bearer {self.ledger.accounts.add_token(token, by='benchmark')}"
        options = ("--check-every", 0, "--rate-limit", 10**6)
        self.process = stack.enter_context(serving_process(location, *options))

    def stored(self):
        with self.ledger.database.read() as tx:
            return tx.value("SELECT count(*) FROM decisions")


class Plain:
    bearer = "none"

    def __init__(self, stack, url):
        command = [sys.executable, "-m", "benchmarks.plain_service", url]
        self.process = stack.enter_context(listening(command))
        self.engine = create_engine(url)
        stack.callback(self.engine.dispose)

    def stored(self):
        with self.engine.connect() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM decisions").scalar()


def wrk(service, script, seconds, connections):
    """Give the requests answered each second and in all, unless any failed."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", f"-s{script}"]
    command += [service.process.url, "--", str(next(_runs)), service.bearer]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report:
        raise RuntimeError(f"Some requests failed:\n{report}")
    rate, answered = (
        re.search(r"Requests/sec:\s+(\S+)", report),
        re.search(r"(\d+) requests in", report),
    )
    return float(rate[1]), int(answered[1])


def load(service, script, seconds, connections=64):
    """Give decisions a second and CPU seconds for each, having checked that all were stored."""
    server = psutil.Process(service.process.pid)
    before, spent = service.stored(), sum(server.cpu_times()[:2])
    rate, answered = wrk(service, script, seconds, connections)
    spent = sum(server.cpu_times()[:2]) - spent
    if service.stored() - before < answered:
        raise RuntimeError("Some requests were answered and not stored.")
    time.sleep(0.3)  # lets the requests that wrk abandoned finish
    return rate, spent / answered


def compare(database, ours, plain, script, seconds, rounds, at_least):
    for service in (ours, plain):
        load(service, script, 1)
    runs = [[load(each, script, seconds) for each in (ours, plain)] for _ in range(rounds)]
    (rate, cpu), (their_rate, their_cpu) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*runs, strict=True)
    )
    yield Row(
        f"Durable decisions, 64 connections, {database}",
        f"{rate:,.0f}/s",
        f"FastAPI + scikit-learn + ORM: {their_rate:,.0f}/s",
        f"{rate / their_rate:.1f}× as many",
        f"≥ {at_least}×",
        rate / their_rate >= at_least,
    )
    yield faster(f"Server CPU for each, {database}", cpu, "plain", their_cpu)


def requests(ours, quick):
    """Batches, awkward bodies and reads, each beside the same call in Python."""
    from truing.intake.requests import DecisionRequest

    def batch(size, **more):
        run = next(_runs)
        asked = {"question": "intent", "model": "m-1", "predicted": "sales", "confidence": 0.9}
        return [asked | {"item": f"{run}-{n}"} | more for n in range(size)]

    with client_for(ours.process.url, authorization=ours.bearer) as client:

        def post(body):
            client.post("/v1/decisions", content=body).raise_for_status()

        shapes = {"100": (100, {}), "1,000": (1000, {}), "10,000": (10_000, {})}
        shapes["100 with 100 kB of text each"] = (100, {"content": "Some words. " * 8400})
        for name, (size, more) in list(shapes.items())[: 2 if quick else None]:
            bodies = [json.dumps(batch(size, **more)).encode() for _ in range(3)]
            lists = [[DecisionRequest(**each) for each in batch(size, **more)] for _ in range(3)]
            served = best_of(lambda bodies=bodies: post(bodies.pop()))
            direct = best_of(lambda lists=lists: ours.ledger.decide_all(lists.pop()))
            yield within(f"A batch of {name}", served, "in Python", direct)
        item = batch(1)[0]
        post(json.dumps(item))
        for name, path in [
            ("Look-up", f"/v1/decisions/intent/{item['item']}"),
            ("Feed", "/v1/feed"),
            ("Metrics", "/metrics"),
            ("Sign-in page", "/sign-in"),
        ]:
            taken = best_of(lambda path=path: client.get(path).raise_for_status(), number=30)
            yield Row(f"{name}, client included", duration(taken))
        deep = b"[" * 2**25
        refused = best_of(lambda: client.post("/v1/decisions", content=deep))
        yield Row("Refusing 32 MB of open brackets", duration(refused))
