"""Putting a day's tasks into words."""

from truing.reports import words
from truing.settings.budget import DailyTasks


def tasks_text(tasks: DailyTasks) -> str:
    """Give the tasks of a day, and what they are."""
    parts = (
        (tasks.reviews, "reviews"),
        (tasks.audits, "audits"),
        (tasks.second_reviews, "second reviews"),
        (tasks.repeats, "repeated audits"),
        (tasks.known_answers, "known answers"),
    )
    places = 1 if tasks.total < 100 else 0
    named = [f"{words.number(count, places)} {kind}" for count, kind in parts if count]
    total = f"{words.number(tasks.total, places)} tasks a day"
    return f"{total}: {words.listing(named)}" if named else total
