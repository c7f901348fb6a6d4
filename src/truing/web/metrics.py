"""What this process has served, for Prometheus."""

from functools import cache
from typing import get_args

import prometheus_client as prometheus

from truing.ledger.ledger import Ledger
from truing.store.tasks import Purpose

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """Counters of one server process. Each process is scraped separately."""

    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        requests = prometheus.Histogram(
            "truing_request_seconds",
            "Time to answer a request.",
            ["path", "status"],
            registry=registry,
            buckets=_BUCKETS,
        )
        decisions = prometheus.Counter(
            "truing_decisions",
            "Decisions returned by this process, repeated calls included.",
            ["question", "route"],
            registry=registry,
        )
        # Looking a label up costs several times as much as counting.
        self.request = cache(requests.labels)
        self.decision = cache(decisions.labels)
        self._waiting = prometheus.Gauge(
            "truing_open_tasks",
            "Tasks that wait for a person, in the whole ledger.",
            ["question", "purpose"],
            registry=registry,
        )
        self.last_check = prometheus.Gauge(
            "truing_last_check_timestamp_seconds",
            "When this process last finished a turn of the loop.",
            registry=registry,
        )
        self.failed_checks = prometheus.Counter(
            "truing_failed_checks", "Turns of the loop that ended in an error.", registry=registry
        )

    def text(self, ledger: Ledger) -> bytes:
        """Give every figure in Prometheus's text format."""
        for question in ledger.questions():
            queue = ledger.queue(question)
            for purpose in get_args(Purpose):
                self._waiting.labels(question, purpose).set(getattr(queue, purpose).waiting)
        return prometheus.generate_latest(self._registry)
