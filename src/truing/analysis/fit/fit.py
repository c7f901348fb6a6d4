"""From a table of scores and labels to a policy."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import fields
from inspect import signature
from typing import Any, Unpack

import numpy as np
from msgspec import to_builtins
from msgspec.structs import replace

from truing.analysis.certification import lower_threshold
from truing.analysis.evaluate.automation import passed_untouched
from truing.analysis.evaluate.sample import Sample
from truing.analysis.fit.amounts import BandCheck, check_amount_bands
from truing.analysis.fit.calibration import choose_calibration, stated_correction
from truing.analysis.fit.capacity import Room, Team
from truing.analysis.fit.evidence import FitEvidence, automated_errors, blank_notes
from truing.analysis.fit.goals import FitOptions, Goal
from truing.analysis.fit.replay import replayed
from truing.analysis.flags import flag_for
from truing.analysis.holdout import split_rows
from truing.analysis.label_checks import why_labels_cannot_certify
from truing.analysis.rare import check_rare_answer, let_through
from truing.analysis.row_order import in_fixed_order
from truing.analysis.signals.certify import certify_with_signals, training_rows
from truing.analysis.signals.checks import check_signals, signals_for
from truing.errors import InputError, check_options
from truing.inputs.options import ReadOptions, Source, lists_options
from truing.inputs.read import read_scored
from truing.inputs.scored import Scored
from truing.policy.policy import AmountBand, Policy
from truing.policy.question import Forecaster, Question
from truing.policy.routes import AUTOMATE, SUGGEST
from truing.policy.rules import PricedRule
from truing.policy.scopes import Per, Tolerance, ToleranceLike
from truing.policy.scores import Coded
from truing.rates import RateLike, parse_rate
from truing.stats.arrays import whole_number
from truing.stats.calibration import Method
from truing.stats.maps import BaseRate

_CHEAP_TO_REORDER = 100_000


@lists_options(FitOptions)
def fit(
    source: Source = None,
    *,
    max_error: ToleranceLike | None = None,
    per: Per | None = None,
    document: str | None = None,
    signals: str | Sequence[str] | None = None,
    method: Method | None = None,
    trained_rate: RateLike | None = None,
    actual_rate: RateLike | None = None,
    min_accuracy: RateLike = 0.7,
    amount_bands: Sequence[float] | None = None,
    by: str | None = None,
    held_back: RateLike | None = None,
    question: str = "",
    model: str = "",
    wording: str = "",
    confidence_level: RateLike = 0.95,
    seed: int = 0,
    **options: Unpack[FitOptions],
) -> Policy:
    """Make a policy from a random sample that was labelled blind.

    Give a tolerance, a rule, or both. A rule is one of: prices, a capacity, the two together, a
    recall floor, a false-alarm ceiling or a frozen threshold.

    Parameters
    ----------
    source
        A path or a table. Prices or a frozen threshold for a yes/no question need none.
    max_error
        One tolerance, or one per answer or cohort. It caps any other rule.
    per
        With "document", `max_error` is the share of documents that may have a wrong automated
        value, of those in which anything is automated.
    document
        The column of documents' ids, if it is not called document.
    signals
        Columns that may tell right answers from wrong ones, or the built-in "answer", "margin",
        "format" and "length". A ranking is learnt from them, and kept if it automates more.
    method
        The calibration: "platt", or another method of `calibrate`. By default it is Platt's; with
        prices, isotonic if that is clearly better.
    trained_rate, actual_rate
        The share of yes in training and in traffic, for a correction that needs no labels.
    min_accuracy
        Suggestions that are right less often than this are hidden.
    amount_bands
        Edges of the bands in which calibration is checked, when prices depend on amounts.
    by
        A cohort for which to report precision and recall.
    held_back
        The share of labels kept for reporting: 30%, or 50% if they must also certify a rule.
        Unless it is given, a recall floor or a false-alarm ceiling alone uses every label.
    question, model, wording
        What the policy is for. It is never applied to another model's scores.
    confidence_level
        How sure each interval and the certificate are.
    seed
        Fixes which rows are held back or train the ranker, when that is decided at random.

    Returns
    -------
    Policy
        Ready to `decide` or to `save`. If the labels cannot certify the tolerance, `certified` is
        False and it automates nothing. If they are too few for a recall floor or a false-alarm
        ceiling, `certified` is False and it takes the best cut at which no label is an error.

    Raises
    ------
    InputError
        If the table cannot be read, lacks a column or holds a bad value, if two rules are asked
        for, if a signal gives away the truth, or if always giving a yes/no question's common
        answer would meet the tolerance.

    Examples
    --------
    >>> table = {"label": [1] * 450 + [0] * 50, "probability": [0.99] * 400 + [0.6] * 100}
    >>> policy = fit(table, max_error="2%")
    >>> policy.threshold, policy.decide(probability=0.995).route
    (0.99, 'automate')
    """
    goal, read_options = _split_options({**options, "document": document})
    seed = whole_number(seed, "seed", 0)
    if by is not None and not (isinstance(by, str) and goal.stated):
        raise InputError(
            "by names one column, by which to report a rule's precision and recall. For a "
            "tolerance's figures by cohort, use truing report."
        )
    tolerance = Tolerance.of(max_error, per)
    level = parse_rate(confidence_level, "confidence_level")
    correction = stated_correction(trained_rate, actual_rate, method)
    names = signals_for(signals, tolerance)
    team = Team.read(goal.settings, question)
    scored = _read(source, read_options, goal, team, tolerance, names, by, correction)
    # Every row is in the population, so the policy needs it only once it is made.
    population, scored = scored.population, dataclasses.replace(scored, population=None)
    # Labels that shaped a rule cannot also certify it, so it must never see the held-back ones.
    certify_on_held_back = tolerance is not None and goal.uses_labels
    share = parse_rate(
        (0.5 if certify_on_held_back else 0.3) if held_back is None else held_back, "held_back"
    )
    # No split depends on the order of the rows. The rounding of sums does, as do a ranking's ties.
    if len(scored) <= _CHEAP_TO_REORDER or goal.top_k:
        scored = in_fixed_order(scored, seed if goal.capacity else None)
    split = labels_split = split_rows(scored, share, seed=seed)
    # A capacity is replayed on whole days, unless a certificate needs related rows kept together.
    whole_days = goal.capacity is not None and not (
        certify_on_held_back and scored.cluster is not None
    )
    if whole_days:
        split = split_rows(dataclasses.replace(scored, cluster=None), share, seed=seed)
        labels_split = split if goal.priced else labels_split
    flag = goal.flagged_answer(scored) if goal.stated else None
    flag_goal = goal.flag_goal(flag)
    # A tolerance alone uses all the labels, and a large table need not be copied for it. So does a
    # certified cut, which is on the raw score and owes nothing to the calibration.
    on_all = flag_goal is not None and tolerance is None and held_back is None
    holds_back = bool(goal.stated) and not on_all
    development = scored.take(~split.held) if holds_back else scored
    room = None
    if goal.capacity is not None:
        days = development if whole_days else scored
        room = Room(days, goal.capacity, team, goal.audit_rate, tolerance)
        del days
    rules = goal.rules(development, flag, room) if goal.stated else []
    if flag_goal:
        rules = [flag_for(development, flag_goal, level)]
    learning = scored
    if certify_on_held_back:
        learning, labels_split = development, split_rows(development, seed=seed)
    del development
    calibration, trial = choose_calibration(learning, labels_split, method, correction, goal, level)
    bands: tuple[AmountBand, ...] = ()
    checks: tuple[BandCheck, ...] = ()
    if rules and isinstance(rules[0], PricedRule) and rules[0].uses_amount:
        bands, checks = check_amount_bands(learning, calibration, labels_split, amount_bands, level)
    elif amount_bands is not None:
        raise InputError("amount_bands need a price that depends on the amount.")
    base = Policy(
        question=replace(scored.question, name=question),
        forecaster=Forecaster(model=model or scored.model, wording=wording),
        summed=scored.summed,
        calibration=calibration,
        amount_bands=bands,
        suggest_at=0.0,  # until it is known which items go to people
    )
    held = scored.take(split.held) if holds_back else scored
    ruled = [replace(base, rule=rule) for rule in rules] or [base]
    if room and goal.priced:
        ruled = [room.fill(ruled[0], scored.take(~split.held))]
    policies = ruled
    if tolerance is not None:
        # Labels that shaped the rule cannot certify anyway, so a ranker learns from them for free.
        labels, free = (held, learning) if certify_on_held_back else (scored, None)
        found = (
            certify_with_signals(labels, tolerance, level, names, seed=seed, policy=each, free=free)
            for each in ruled
        )
        policies = [
            replace(policy, certificate=certificate, ranker=ranker)
            for policy, (certificate, ranker) in zip(ruled, found, strict=True)
        ]
    if not goal.watches_an_answer:
        check_rare_answer(policies[0])
    routes = policies[0].decide_all(scored).route if len(scored) else np.empty(0)
    lower = lower_threshold(scored, routes == SUGGEST, min_accuracy, confidence_level=level)
    automated = judged = routes == AUTOMATE
    # Labels that shaped the rule or the ranker would flatter it.
    if certify_on_held_back:
        judged = automated & split.held
    elif tolerance and policies[0].ranker:
        judged = automated & ~training_rows(scored, tolerance, seed)
    evidence = FitEvidence(
        source=scored.source,
        rows=len(scored),
        labels=int(scored.labelled.sum()),
        held_back=int(split.held.sum()),
        held_back_since=split.since,
        confidence_level=level,
        calibration=trial,
        automated_errors=automated_errors(policies[0], scored, judged, level),
        amount_bands=checks,
        lower_threshold=lower,
        goal={name: str(getattr(goal, name)) for name in goal.stated if name != "prices"},
        replays=tuple(
            replayed(
                policy,
                held,
                flag=flag,
                by=by,
                room=room if whole_days else None,
                confidence_level=level,
            )
            for policy in policies
            if rules and len(held)
        ),
        notes=(*scored.notes, *blank_notes(scored, tolerance)),
        rare=let_through(policies[0], held, level) if rules and not tolerance else None,
        replayed_on_all=on_all,
        untouched=passed_untouched(Sample.of(scored, level), automated),
    )
    certificate = policies[0].certificate
    policy = replace(
        policies[0],
        suggest_at=lower.threshold,
        population=population,
        certificate=certificate and dataclasses.replace(certificate, population=population),
        evidence={"fit": to_builtins(evidence)},
    )
    return Policy.from_json(policy.to_json())  # so that it equals itself once saved and loaded


def _split_options(options: Mapping[str, Any]) -> tuple[Goal, ReadOptions]:
    goals = [field.name for field in fields(Goal)]
    check_options(options, [*FitOptions.__annotations__, *signature(fit).parameters])
    goal = Goal(**{name: value for name, value in options.items() if name in goals})
    return goal, ReadOptions.of(
        **{name: value for name, value in options.items() if name not in goals}
    )


def _read(
    source: Source,
    options: ReadOptions,
    goal: Goal,
    team: Team,
    tolerance: Tolerance | None,
    signals: Sequence[str],
    by: str | None,
    correction: BaseRate | None,
) -> Scored:
    if source is None:
        if tolerance or not (goal.priced or goal.threshold is not None):
            raise InputError(
                "This needs a file of scores. Only prices or a frozen threshold do not."
            )
        nothing, none = np.empty(0), Coded(np.empty(0, dtype=np.int8), ("no", "yes"))
        question = Question(kind="yes_no", labels=("no", "yes"))
        return Scored(
            question=question, score=nothing, correct=nothing, predicted=none, expected=none
        )
    needs = ("time", "amount") if goal.priced else ("time",)
    scored = read_scored(
        source,
        options,
        question=team.question.question("") if team.question else None,
        cohorts=[by] if by else [],
        possible_cohorts=[*(tolerance.possible_cohorts if tolerance else ()), *team.cohorts],
        signals=signals,
        needs=(*needs, *(tolerance.needs if tolerance else ())),
    )
    if correction and not scored.question.score_is_probability:
        raise InputError(
            "A base-rate correction needs a yes/no question with a probability of yes."
        )
    if len(scored.models) > 1:
        raise InputError(
            f"{scored.source} holds {len(scored.models)} models' scores, and a policy is for one. "
            f"Choose it with where, such as model={scored.models[0]}."
        )
    check_signals(scored, signals)
    if cause := why_labels_cannot_certify(scored, tolerance):
        raise InputError(cause)
    return dataclasses.replace(scored, ids=None, rows=None)  # No single row is reported.
