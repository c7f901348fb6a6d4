"""``[questions.NAME]``: what is asked, how many errors are accepted, and how much is audited."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Any, Self

import msgspec
from msgspec.structs import force_setattr, replace

from truing.errors import InputError
from truing.policy.field_types import FieldType, MemberType
from truing.policy.given import MAX_SIGNALS, checked_text
from truing.policy.kinds import Kind
from truing.policy.question import Forecaster, Question
from truing.policy.rules import FlagGoal
from truing.policy.scopes import Tolerance
from truing.policy.signals import BUILT_IN
from truing.policy.values import check_locale, label_key, truth_value
from truing.settings.loop import QuestionLoopSettings
from truing.settings.review import QuestionReviewSettings
from truing.settings.rules import RULE_SETTINGS, PriceSettings, RuleSettings
from truing.settings.section import Positive, RateSetting, SettingsSection

MAX_LABELS = 10_000
DEFAULT_AUDIT_RATE = 0.03
DAYS_A_MONTH = 365.25 / 12
MODEL_ANSWER = "model"
"""The `default_answer` that stands for the model's own, unless it is one of the labels."""
COMPARING = ("field_type", "locale", "tags", "members")
"""The settings that say which values a field takes, and when two are equal."""

Times = Annotated[float, msgspec.Meta(ge=1, le=1000)]


class NewSourceSettings(SettingsSection, frozen=True, kw_only=True):
    """Audit each value of `cohort` at `times` the rate for its first `days`."""

    cohort: str = "source"
    times: Times = 3
    days: Annotated[int, msgspec.Meta(ge=1, le=366)] = 30


class QuestionSettings(RuleSettings, frozen=True, kw_only=True, dict=True):
    """One question. A rule stated here is for `model` alone; `interim` is for any other."""

    kind: Kind
    wording: str = ""
    labels: tuple[Any, ...] = ()
    field_type: FieldType = "text"
    locale: str | None = None
    tags: tuple[str, ...] = ()
    members: dict[str, MemberType] = msgspec.field(default_factory=dict)
    within: int | None = None
    model: str | None = None
    max_error: Any = None
    min_recall: RateSetting | None = None
    max_false_alarm: RateSetting | None = None
    flag: str | None = None
    cohorts: tuple[str, ...] = ()
    signals: tuple[str, ...] = ()
    audit_rate: RateSetting | None = None
    audits_per_month: Positive | None = None
    audit_by: str | None = None
    audit_multipliers: dict[str, Times] = msgspec.field(default_factory=dict)
    new_source: NewSourceSettings | None = None
    interim: RuleSettings | None = None
    deadline_hours: Positive | None = None
    default_answer: str | None = None
    review: QuestionReviewSettings = msgspec.field(default_factory=QuestionReviewSettings)
    loop: QuestionLoopSettings = msgspec.field(default_factory=QuestionLoopSettings)

    def __post_init__(self) -> None:
        force_setattr(self, "labels", _checked_labels(self.kind, self.labels))
        force_setattr(self, "signals", _checked_signals(self.signals))
        force_setattr(self, "wording", self.wording.strip())
        force_setattr(self, "model", self.model and self.model.strip())
        if self.audit_rate is None and self.audits_per_month is None:
            force_setattr(self, "audit_rate", RateSetting(DEFAULT_AUDIT_RATE))

    def question(self, name: str) -> Question:
        """Give what is asked."""
        return Question(
            kind=self.kind,
            name=name,
            labels=self.labels,
            field_type=self.field_type,
            locale=self.locale,
            tags=self.tags,
            members=self.members,
            within=self.within,
        )

    @cached_property
    def tolerance(self) -> Tolerance | None:
        """`max_error`, read."""
        return None if self.max_error is None else Tolerance.parse(self.max_error)

    @property
    def capacity(self) -> float | None:
        return self.review.capacity_per_day

    def share_audited(self, items_a_day: float) -> float:
        """Give the share of all items that is drawn for audit, before anything raises it."""
        if self.audits_per_month:
            return min(1.0, self.audits_per_month / DAYS_A_MONTH / items_a_day)
        return float(self.audit_rate or 0)

    @cached_property
    def flag_goal(self) -> FlagGoal | None:
        """`min_recall` or `max_false_alarm`, for the answer `flag`, which is by default yes."""
        question = self.question("")
        if not question.score_is_probability:
            return None
        answer = question.resolve_label(self.flag) if self.flag else self.labels[1]
        return FlagGoal.of(answer, self.min_recall, self.max_false_alarm)

    @cached_property
    def named_cohorts(self) -> tuple[str, ...]:
        """The cohorts that any setting names. A table's columns of these names are recorded."""
        named = (
            *self.cohorts,
            self.tolerance and self.tolerance.cohort(self.question("")),
            self.audit_by,
            self.new_source and self.new_source.cohort,
            *(scope.partition(":")[0] for scope in self.audit_multipliers),
        )
        return tuple(dict.fromkeys(label_key(name) for name in named if isinstance(name, str)))

    @cached_property
    def default_position(self) -> int | None:
        """The place of `default_answer` among the labels, or None if it is not one of them."""
        stated = self.default_answer
        if (
            stated is None
            or not self.labels
            or (stated == MODEL_ANSWER and stated not in self.labels)
        ):
            return None
        return self.labels.index(self.question("").resolve_label(stated))

    def check(self, name: str) -> None:
        """Raise where settings contradict each other."""
        question = self.question(name)
        question.check_order()
        if self.locale:
            check_locale(self.locale)
        for rules in filter(None, (self, self.interim)):
            rules.policy(question, Forecaster())
        if self.tolerance:
            self.tolerance.check(question)
        if self.default_answer not in (None, MODEL_ANSWER) and (self.labels or question.structure):
            question.parse_answer(self.default_answer)
        rates = [rate for rate in (self.min_recall, self.max_false_alarm) if rate is not None]
        for fault, message in (
            (
                rates and self.flag_goal is None,
                'min_recall and max_false_alarm are for kind = "yes_no".',
            ),
            (len(rates) > 1, "One cut cannot keep both min_recall and max_false_alarm. Keep one."),
            (
                any(not 0 < rate < 1 for rate in rates),
                "No sample can show a min_recall or max_false_alarm of 0% or 100%.",
            ),
            (self.flag and not rates, "flag needs min_recall or max_false_alarm."),
            (
                rates and (self.has_rule or self.interim or self.tolerance),
                "min_recall and max_false_alarm choose the rule, so they go with no threshold, "
                "prices, interim or max_error. To cap such a rule with a tolerance, give both to "
                "truing fit and publish the policy.",
            ),
            (
                rates and not (self.audit_rate or self.audits_per_month),
                "min_recall and max_false_alarm cannot be watched with an audit_rate of 0.",
            ),
            (
                self.has_rule and not self.model,
                "A rule holds for one model. Name it in model, or move the rule to the "
                "question's interim table, which holds for any model without a policy.",
            ),
            (self.prices and self.prices == PriceSettings(), "prices has no prices in it."),
            ("\0" in "".join((self.wording, self.model or "", *self.labels)), "NUL is not text."),
            (
                question.values_are_erasable and "answer" in self.signals,
                "answer cannot be a field's signal: the ranker would keep values that erasure "
                "could not remove. Name format or length instead.",
            ),
            (self.interim and not self.interim.has_rule, "interim needs a rule."),
            (
                self.audit_rate is not None and self.audits_per_month,
                "Give audit_rate or audits_per_month, not both.",
            ),
            (
                self.tolerance and not (self.audit_rate or self.audits_per_month),
                "max_error can be neither shown nor watched with an audit_rate of 0.",
            ),
            (
                any(":" not in scope for scope in self.audit_multipliers),
                'audit_multipliers are written as { "cohort:value" = 3 }.',
            ),
            (
                (self.deadline_hours is None) != (self.default_answer is None),
                "deadline_hours and default_answer go together; only one is set.",
            ),
            (
                question.has_label_list and (self.field_type != "text" or self.locale),
                'field_type and locale are for kind = "field".',
            ),
            (
                question.lacks_members,
                'A record or rows needs members, as in { item = "text", amount = "money" }.',
            ),
        ):
            if fault:
                raise InputError(message)

    def tightened(self, new: Self) -> tuple[Self, list[str]]:
        merged, names = SettingsSection.tightened(self, new)
        names = [name for name in names if name.partition(".")[0] in ("review", "loop")]
        kept: dict[str, Any] = {}
        rule = ("model", *RULE_SETTINGS)
        asked = [n for n in ("wording", "labels") if getattr(self, n) != getattr(new, n)]
        if new.has_rule and asked:  # a new forecaster, which would inherit the rule
            names += asked
            kept = dict.fromkeys(RULE_SETTINGS)
        moved = ["model"] if new.has_rule and self.has_rule and new.model != self.model else []
        # A flag's goal excludes the other rules, so they wait together. A lower ceiling on false
        # alarms automates more, and so does a first one.
        old_goal, goal = self.flag_goal, new.flag_goal
        higher_floor = (
            goal and goal.measure == "recall" and (not old_goal or old_goal.is_kept_by(goal))
        )
        new_goal = old_goal != goal and not (
            higher_floor and not (self.has_rule or self.interim or self.tolerance)
        )
        for group, loosened in (
            (rule, [] if kept else self.loosened_rule(new) + moved),
            (("max_error",), self._loosened_tolerance(new)),
            (_GOAL_SETTINGS, self._changed(new, *_GOAL_SETTINGS) if new_goal else []),
            (_AUDIT_SETTINGS, self._loosened_audits(new)),
            (("interim",), self._loosened_interim(new)),
            (("deadline_hours", "default_answer"), self._loosened_default(new)),
            (COMPARING, self._changed(new, *COMPARING)),
        ):
            if loosened:
                names += loosened
                kept |= {name: getattr(self, name) for name in group}
        if self._loosened_capacity(new):
            names.append("review.capacity_per_day")
            kept["review"] = replace(merged.review, capacity_per_day=self.capacity)
        return replace(merged, **kept), [*dict.fromkeys(names)]

    def _loosened_capacity(self, new: Self) -> bool:
        """Under prices the capacity decides what is automated, so only a rise holds at once."""
        if not (new.has_rule and (self.prices or new.prices)) or self.capacity == new.capacity:
            return False
        return not (self.capacity and new.capacity and new.capacity > self.capacity)

    def _changed(self, new: Self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) != getattr(new, name)]

    def _loosened_tolerance(self, new: Self) -> list[str]:
        if self.tolerance is None:
            return []
        if new.tolerance and not self.tolerance.is_loosened_by(new.tolerance, new.question("")):
            return []
        return ["max_error"]

    def _loosened_audits(self, new: Self) -> list[str]:
        old, fresh = self.new_source, new.new_source
        fewer = {
            "audit_rate": (new.audit_rate or 0) < (self.audit_rate or 0),
            "audits_per_month": (new.audits_per_month or 0) < (self.audits_per_month or 0),
            "audit_by": new.audit_by != self.audit_by and (self.audit_by or self.audits_per_month),
            "audit_multipliers": any(
                new.audit_multipliers.get(scope, 1) < times
                for scope, times in self.audit_multipliers.items()
            ),
            "new_source": old
            and not (
                fresh
                and fresh.cohort == old.cohort
                and fresh.times >= old.times
                and fresh.days >= old.days
            ),
        }
        return [name for name, fell in fewer.items() if fell]

    def _loosened_interim(self, new: Self) -> list[str]:
        looser = (self.interim or RuleSettings()).loosened_rule(new.interim or RuleSettings())
        return [f"interim.{name}" for name in looser]

    def _loosened_default(self, new: Self) -> list[str]:
        if new.deadline_hours is None:
            return []
        loosened = self._changed(new, "default_answer")
        if self.deadline_hours is None or new.deadline_hours < self.deadline_hours:
            loosened.append("deadline_hours")
        return loosened


_GOAL_SETTINGS = (
    *("min_recall", "max_false_alarm", "flag"),
    *("max_error", "interim", "model", *RULE_SETTINGS),
)
_AUDIT_SETTINGS = ("audit_rate", "audits_per_month", "audit_by", "audit_multipliers", "new_source")


def _checked_signals(stated: tuple[str, ...]) -> tuple[str, ...]:
    names = {label_key(checked_text(name, "A signal's name")): name.strip() for name in stated}
    if "" in names or len(names) < len(stated) or len(names) > MAX_SIGNALS:
        raise InputError(f"signals takes up to {MAX_SIGNALS} names, each of them once.")
    return tuple(key if key in BUILT_IN else name for key, name in names.items())


def _checked_labels(kind: Kind, stated: tuple[Any, ...]) -> tuple[str, ...]:
    if not all(isinstance(label, str | int) and str(label).strip() for label in stated):
        raise InputError("Each of the labels must be a word or a whole number.")
    labels = tuple(str(label).strip() for label in stated)
    if len({*map(label_key, labels)}) < len(labels):
        raise InputError("Two labels are the same, case and spacing aside. Keep one.")
    if kind == "yes_no" and len(labels) not in (0, 2):
        raise InputError("A yes/no question has two labels: its words for no and for yes.")
    if kind == "yes_no" and [*map(truth_value, labels)] == [True, False]:
        raise InputError("A yes/no question's labels have the word for no first. Swap them.")
    if kind == "choice" and not 2 <= len(labels) <= MAX_LABELS:
        raise InputError(f"A choice needs from 2 to {MAX_LABELS:,} labels; it has {len(labels):,}.")
    if kind == "field" and labels:
        raise InputError("A field takes any value, so it has no labels. List any tags in tags.")
    return labels or (("no", "yes") if kind == "yes_no" else ())
