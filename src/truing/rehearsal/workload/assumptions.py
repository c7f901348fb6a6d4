"""What a workload plan assumes, and the share of the items that this gives each scope."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from truing.errors import InputError, did_you_mean
from truing.policy.scopes import Scopes
from truing.policy.values import label_key
from truing.rates import RateLike, parse_rate
from truing.settings.question import QuestionSettings
from truing.settings.review import ReviewSettings

ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What is assumed of the traffic, the model and the reviewers."""

    shares: dict[tuple[str, str], float]
    """By cohort, which is empty for an answer, and value."""
    automation_rate: float
    expected_error: float | None
    monthly_hours_per_task: float
    """Hours a month for one task a day."""
    review: ReviewSettings

    def split(
        self, cohort: str, named: Iterable[str], *, complete: bool
    ) -> dict[str | None, float]:
        """Work out each value's share. None stands for others, unless `named` is `complete`."""
        keys = [*map(label_key, named)]
        # Another question's answers take no share of this one's items.
        given = {
            value: share
            for (of, value), share in self.shares.items()
            if of == label_key(cohort) and (cohort or value in keys)
        }
        left = 1 - sum(given.values())
        if left < -ROUNDING:
            raise InputError(f"The shares of {cohort or 'the answers'} come to more than 100%.")
        rest: list[str | None] = [key for key in keys if key not in given]
        if not complete or not rest:
            rest.append(None)
        return dict([*given.items(), *((value, max(left, 0) / len(rest)) for value in rest)])


def checked_shares(
    shares: Mapping[str, RateLike], questions: Iterable[QuestionSettings]
) -> dict[tuple[str, str], float]:
    known = {key for q in questions for key in (*q.named_cohorts, *map(label_key, q.labels))}
    checked = {}
    for name, share in shares.items():
        is_answer = ":" not in name or label_key(name) in known
        cohort, value = map(label_key, ("", name) if is_answer else name.split(":", 1))
        if (cohort or value) not in known:
            hint = did_you_mean(cohort or value, sorted(known))
            raise InputError(f"The settings name no answer or cohort for {name!r}. {hint}")
        checked[cohort, value] = parse_rate(share, f"The share of {name}", closed=True)
    return checked


def scope_shares(
    stated: QuestionSettings, assumed: Assumptions
) -> tuple[Scopes, dict[str | None, float]]:
    """Give the tolerance's scopes, and the share of the items in each and in the rest."""
    tolerance, question = stated.tolerance, stated.question("")
    if tolerance is None or tolerance.single:
        return Scopes(default=tolerance.single if tolerance else None), {None: 1.0}
    named = tolerance.resolve(question)
    if named.cohort:
        shares = assumed.split(named.cohort, named.each, complete=not named.default)
    else:
        shares = assumed.split("", question.labels, complete=True)
    if tolerance.rate_for_every_value(question) and shares.get(None, 0) > ROUNDING:
        raise InputError(
            f"Each value of {named.cohort} has a tolerance of its own. Give their shares, as in "
            f"{named.cohort}:north=40%, so that they come to 100%."
        )
    scopes = tolerance.resolve(question, lambda _: filter(None, shares))
    own: dict[str | None, float] = {value: shares[label_key(value)] for value in scopes.each}
    rest = 1 - sum(own.values())
    return scopes, own | ({None: rest} if rest > ROUNDING else {})
