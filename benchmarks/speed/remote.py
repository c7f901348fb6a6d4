"""A remote ledger beside bare HTTP calls, and a server on which 1,000 callers wait."""

import asyncio
import json
import statistics
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from urllib.parse import urlsplit

import httpx2
import psutil

import truing
from benchmarks.harness import Row, duration, within
from benchmarks.speed.http import Truing
from tests.ledgers import running_pgbouncer, running_postgresql

SCORES = {"model": "m-1", "predicted": "sales", "confidence": 0.9, "cohorts": {"source": "app"}}
_items = count()


def run(quick):
    calls, callers = (50, 100) if quick else (200, 1000)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        service, idle = (Truing(stack, f"{folder}/truing.db", name) for name in "ab")
        yield from asyncio.run(beside_bare_calls(service, calls))
        yield from asyncio.run(with_waiters("SQLite", service, idle, calls, callers))
    with running_postgresql() as server, running_pgbouncer(server) as pooler, ExitStack() as stack:
        url = pooler.new_database()
        service, idle = (Truing(stack, url, name) for name in "ab")
        yield from asyncio.run(with_waiters("PgBouncer", service, idle, calls, callers))


def address_and_token(service):
    return service.process.url, service.bearer.removeprefix("Bearer ")


async def medians(ways, calls):
    """Give each way's median seconds. They take turns, so that noise falls on all alike."""
    times = [[] for _ in ways]
    for _ in range(calls):
        for way, taken in zip(ways, times, strict=True):
            start = time.perf_counter()
            if asyncio.iscoroutine(result := way(f"d-{next(_items)}")):
                await result
            taken.append(time.perf_counter() - start)
    return [*map(statistics.median, times)]


async def beside_bare_calls(service, calls):
    url, headers = f"{service.process.url}/v1/decisions", {"authorization": service.bearer}
    where = address_and_token(service)
    with truing.connect(*where) as ours, httpx2.Client(headers=headers) as bare:
        async with (
            truing.connect_async(*where) as ours_async,
            httpx2.AsyncClient(headers=headers) as bare_async,
        ):

            def body(item):
                return {"question": "intent", "item": item} | SCORES

            async def post(item):
                return (await bare_async.post(url, json=body(item))).raise_for_status().json()

            ways = [
                lambda item: ours.decide("intent", item=item, **SCORES),
                lambda item: bare.post(url, json=body(item)).raise_for_status().json(),
                lambda item: ours_async.decide("intent", item=item, **SCORES),
                post,
            ]
            found = await medians(ways, calls)
    return [
        within("A decision through connect", found[0], "httpx2", found[1], at_most=1.3),
        within("A decision through connect_async", found[2], "httpx2", found[3], at_most=1.3),
    ]


async def waiter(service, path):
    """Wait on a bare socket, which costs this process least. Give the reply, and when it came."""
    address = urlsplit(service.process.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(
        f"GET {path} HTTP/1.1\r\nhost: truing\r\nauthorization: {service.bearer}\r\n"
        "connection: close\r\n\r\n".encode()
    )
    reply = await reader.read()
    writer.close()
    return json.loads(reply.partition(b"\r\n\r\n")[2]), time.perf_counter()


async def settle(process):
    """Return once the server has taken in all that it was sent."""
    process.cpu_percent()
    while True:
        await asyncio.sleep(0.5)
        if process.cpu_percent() < 8:
            return


async def with_waiters(name, service, idle, calls, callers):
    """Decisions alternate with those of an `idle` server. This process records the answers."""
    ledger, process = service.ledger, psutil.Process(service.process.pid)
    items = [f"w-{n}" for n in range(callers)]
    ledger.decide_all({"question": "intent", "item": item, "model": "m-1"} for item in items)

    async def answer(some, waits):
        outcomes = [truing.Outcome("intent", item, "sales") for item in some]
        await asyncio.to_thread(ledger.record_outcomes, outcomes)
        recorded, replies = time.perf_counter(), await asyncio.gather(*waits)
        if any(reply[0]["final"] != "sales" for reply, _ in replies):
            raise RuntimeError("A caller did not get its answer.")
        return max(0, *(arrived - recorded for _, arrived in replies))

    with (
        truing.connect(*address_and_token(service)) as remote,
        truing.connect(*address_and_token(idle)) as other,
    ):
        ways = [
            lambda item, on=on: on.decide("intent", item=item, **SCORES) for on in (remote, other)
        ]
        waits = [
            asyncio.create_task(waiter(service, f"/v1/answers?item={item}&wait=60"))
            for item in items
        ]
        await settle(process)
        (during, alone), threads = await medians(ways, calls), process.num_threads()
        singly = max([await answer([items[n]], [waits[n]]) for n in range(20)])
        spent = sum(process.cpu_times()[:2])
        together = await answer(items[20:], waits[20:])
        spent = sum(process.cpu_times()[:2]) - spent
    what = f"{name}, {callers:,} callers waiting"
    return [
        within(f"{what}: a decision", during, "none waiting", alone, at_most=1.1),
        Row(f"{what}: the slowest of 20 answers", duration(singly), "", "", "≤ 1 s", singly <= 1),
        Row(
            f"{what}: the last, when all are answered at once",
            duration(together),
            f"server's CPU: {duration(spent)}",
        ),
        Row(f"{what}: the server's threads", str(threads)),
    ]
