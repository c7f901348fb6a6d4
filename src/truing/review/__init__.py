"""The queue: tasks, leases, second review, adjudication and known answers."""

from truing.policy.values import NOT_PRESENT
from truing.review.task import AMBIGUOUS, SKIP, UNSURE, Reply, Task

__all__ = ["AMBIGUOUS", "NOT_PRESENT", "SKIP", "UNSURE", "Reply", "Task"]
