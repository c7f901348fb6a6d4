"""The settings in force, each with its meaning, and their history."""

from __future__ import annotations

from dataclasses import dataclass

from truing.result import Result
from truing.status.history import HistoryEntry, read_history
from truing.status.settings import NOT_SET, setting_values
from truing.store.controls.cache import active_config
from truing.store.controls.configuration import waiting_settings
from truing.store.daily import Window
from truing.store.times import DAY
from truing.store.transaction import Transaction

_MAX_CHANGES = 200
_MEANINGS = {
    "wording": "What the model is asked",
    "kind": "Kind of question",
    "labels": "Answers that are allowed",
    "within": "How many places off an ordered answer may be and still count as right",
    "field_type": "How two values are compared",
    "locale": "Whose way of writing numbers and dates is assumed",
    "tags": "Tags that are allowed",
    "members": "Parts of a value, and how each is compared",
    "model": "Model that the rule is for",
    "max_error": "Most wrong answers accepted among those automated",
    "min_recall": "Least share of the real cases that must be flagged",
    "max_false_alarm": "Largest share of the other items that may be flagged wrongly",
    "flag": "Answer that is flagged",
    "signals": "Facts about an item from which a better score may be learnt",
    "threshold": "Confidence from which items are automated, with no certificate",
    "prices": "Costs of mistakes and reviews, for choosing the cheapest action",
    "prices.false_yes": "Cost of a wrong yes",
    "prices.false_no": "Cost of a wrong no",
    "prices.error": "Cost of a wrong answer",
    "prices.matrix": "Cost of each wrong answer, by the true one",
    "prices.review": "Cost of a review",
    "base_rate": "Correction for a model that was trained on another share of yes",
    "base_rate.trained": "Share of yes that the model was trained on",
    "base_rate.actual": "Share of yes among real items",
    "suggest_at": "Confidence from which a rule shows reviewers the model's answer",
    "interim": "Rule for a model that has no policy yet",
    "cohorts": "Attributes of items that are recorded",
    "audit_rate": "Share of items audited, unless something raises it",
    "audits_per_month": "Audits a month, unless something raises them",
    "audit_by": "Attribute whose values share the audits equally",
    "audit_multipliers": "Items that are audited more often, and how many times more",
    "new_source": "Extra audits for items from a new source",
    "new_source.cohort": "Attribute whose new values are audited more",
    "new_source.times": "How many times more they are audited",
    "new_source.days": "Days for which a value is new",
    "deadline_hours": "Hours after which an unanswered item gets the default answer",
    "default_answer": "Default answer",
    "review.guidance": "Guidance for reviewers",
    "review.capacity_per_day": "Tasks that people can answer in a day",
    "review.priority": "Which reviews come first, where items have amounts or prices",
    "loop.wait_days": "Days before a proposed threshold may be approved",
    "loop.refit_days": "Days between recalibrations of the scores",
    "loop.min_kappa": "Lowest agreement between reviewers before an alarm, where 1 is perfect",
    "loop.shared_mistakes": "Share of the model's mistakes that reviewers are taken to repeat",
    "review.second_review_rate": "Share of answers that a second person gives again",
    "review.seeds_per_week": "Known answers slipped into each reviewer's week",
    "review.promote_rulings": "Whether rulings become known answers",
    "review.lease_minutes": "Minutes for which a task is kept for one person",
    "review.team_of_one": "Whether one person works with no adjudicator",
    "review.source_cohort": "Attribute that says where an item came from",
    "review.error_classes": "Classes of error that were added or changed",
    "retention.content_days": "Days after which an item's content is erased",
    "retention.values_days": "Days after which its free-text answers are erased",
    "retention.rebuild_days": "Days between clearings of what has expired",
    "loop.notify": "Who is told of alarms and proposals",
    "loop.send_content": "Whether messages about alarms may quote items",
}


@dataclass(frozen=True, kw_only=True)
class Setting:
    """One setting, under its dotted name in ``truing.toml``."""

    name: str
    meaning: str
    value: str | None
    """In words, or None if it is not set."""


@dataclass(frozen=True, kw_only=True)
class SettingsInForce(Result):
    """A question's settings, or with no `question` those that all share."""

    question: str | None
    settings: list[Setting]
    waiting: str | None
    """An edit that loosens something, and is not in force until an owner approves it."""
    history: list[HistoryEntry]
    """The latest changes, newest first."""


def read_settings_in_force(tx: Transaction, question: str | None, now: int) -> SettingsInForce:
    """Give the settings in force for a question, or the shared ones."""
    config = active_config(tx)
    values = setting_values(config.question(tx, question).settings if question else config.settings)
    if question and values["kind"] != "field":
        del values["field_type"], values["locale"]
    if question and values.get("field_type") != "tags":
        del values["tags"]
    if question and values.get("field_type") not in ("record", "rows"):
        del values["members"]
    if question and values["kind"] != "choice":
        del values["within"]
    places = {name: at for at, name in enumerate(_MEANINGS)}
    history = read_history(
        Window(tx, question or "", 0, now // DAY, now // DAY), ["settings"], _MAX_CHANGES
    )
    waiting = (each.summary for each in waiting_settings(tx) if each.question == (question or ""))
    return SettingsInForce(
        question=question,
        settings=[
            Setting(name=name, meaning=_meaning(name), value=None if text == NOT_SET else text)
            for name, text in sorted(values.items(), key=lambda s: places.get(s[0], len(places)))
        ],
        waiting=next(waiting, None),
        history=[each for each in history if each.question == question],
    )


def _meaning(name: str) -> str:
    if name.startswith("interim."):
        return f"{_meaning(name.removeprefix('interim.'))} (for a model with no policy)"
    return _MEANINGS.get(name) or name.rpartition(".")[2].replace("_", " ").capitalize()
