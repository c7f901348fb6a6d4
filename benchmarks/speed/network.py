"""Decisions with PostgreSQL 5 ms away, behind a delaying proxy on loopback.

The proxy, the database, the servers and the load all share this machine.
"""

import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import psycopg

import truing
from benchmarks.harness import Row, duration
from benchmarks.speed.http import SCRIPT, SETTINGS, Plain, Truing, wrk
from tests.ledgers import running_postgresql
from tests.servers import listening

ROUND_TRIP = 0.005
CONNECTIONS = 64
_runs = count()


def run(quick):
    seconds, rounds = (1, 1) if quick else (5, 3)
    with running_postgresql(durable=True) as postgresql, ExitStack() as stack:
        command = [sys.executable, "-m", "tests.proxy", postgresql.socket, ROUND_TRIP]
        address = stack.enter_context(listening(command)).url.removeprefix("http://")
        ours, theirs = (
            f"postgresql://truing@{address}/{postgresql.name_of(postgresql.new_database())}"
            for _ in range(2)
        )
        yield from one_decision(ours, 100 if quick else 1000)
        one, four = medians(lambda: [workers(ours, n, seconds) for n in (1, 4)], rounds)
        yield rates("Four Python workers", four, "one", one, at_least=3)

        script = Path(stack.enter_context(tempfile.TemporaryDirectory()), "load.lua")
        script.write_text(SCRIPT)
        plain = Plain(stack, theirs.replace("://", "+psycopg://"))
        servers = [Truing(stack, ours, token=f"benchmark-{n}") for n in range(4)]
        for warming in ([plain], servers):
            served(warming, script, 1)
        sets = [plain], servers[:1], servers[:2], servers
        theirs, one, two, four = medians(lambda: [served(s, script, seconds) for s in sets], rounds)
        shared = f"{CONNECTIONS} connections in all"
        yield rates(f"One server, {shared}", one, "the plain service", theirs, at_least=5)
        yield rates(f"Two servers, {shared}", two, "one", one, at_least=0.9)
        yield rates(f"Four servers, {shared}", four, "one", one)


def medians(measure, rounds):
    return map(statistics.median, zip(*(measure() for _ in range(rounds)), strict=True))


def rates(what, ours, peer, theirs, *, at_least=None):
    ratio = ours / theirs
    target = (f"≥ {at_least}×", ratio >= at_least) if at_least else ()
    return Row(what, f"{ours:,.0f}/s", f"{peer}: {theirs:,.0f}/s", f"{ratio:.2f}× as many", *target)


def decide(ledger, item, **more):
    """Three in ten fall below the threshold, as under wrk."""
    scores = {"predicted": "sales", "confidence": random.uniform(0.571, 1)}
    ledger.decide("intent", item=item, model="m-1", cohorts={"source": "app"}, **scores, **more)


def one_decision(url, number):
    """Time decisions, each beside an empty statement that takes the same way."""
    with truing.open(url) as ledger, psycopg.connect(url, autocommit=True) as bare:
        ledger.configure(SETTINGS)
        for what, more in (("", {}), (" with 2 kB of content", {"content": "Words. " * 300})):
            name, decisions, trips = next(_runs), [], []
            for n in range(number):
                start = time.perf_counter()
                decide(ledger, f"one-{name}-{n}", **more)
                decisions.append((decided := time.perf_counter()) - start)
                bare.execute("")
                trips.append(time.perf_counter() - decided)
            ours, trip = map(statistics.median, (decisions, trips))
            beside = f"an empty statement: {duration(trip)}", f"{ours / trip:.2f} round trips"
            yield Row(f"One decision{what}", duration(ours), *beside, "≤ 1.5", ours <= 1.5 * trip)


def work(url, name, seconds, ready, rates):
    with truing.open(url) as ledger:
        for n in range(10):
            decide(ledger, f"warm-{name}-{n}")
        ready.wait(60)
        start, made = time.perf_counter(), 0
        while (taken := time.perf_counter() - start) < seconds:
            decide(ledger, f"worker-{name}-{made}")
            made += 1
        rates.put(made / taken)


def workers(url, number, seconds):
    """Give the decisions a second of some processes that each decide one item at a time."""
    context = multiprocessing.get_context("fork")
    ready, found = context.Barrier(number), context.Queue()
    started = [
        context.Process(target=work, args=(url, next(_runs), seconds, ready, found))
        for _ in range(number)
    ]
    for each in started:
        each.start()
    total = sum(found.get(timeout=120) for _ in started)
    for each in started:
        each.join()
    return total


def served(services, script, seconds):
    """Give the decisions a second of some services, each under its share of the connections."""
    share, before = CONNECTIONS // len(services), services[0].stored()
    with ThreadPoolExecutor(len(services)) as pool:
        runs = [*pool.map(lambda service: wrk(service, script, seconds, share), services)]
    time.sleep(0.3)  # lets the requests that wrk abandoned finish
    if services[0].stored() - before < sum(answered for _, answered in runs):
        raise RuntimeError("Some requests were answered and not stored.")
    return sum(rate for rate, _ in runs)
