"""Presenting a policy: what it does, and the evidence from its fit."""

import msgspec

from truing.analysis.fit.evidence import FitEvidence
from truing.policy.policy import Policy
from truing.policy.rules import (
    CostMatrix,
    Costs,
    ErrorCost,
    Flag,
    Price,
    PricedRule,
    Threshold,
    TopK,
)
from truing.reports import words
from truing.reports.blocks import Block, Document, Facts, Note, Section, Table, Text
from truing.reports.certificate import lower_sentence, opening, population_text, slip_clause
from truing.reports.evaluation.tables import WITHOUT_TRAINING, answers
from truing.reports.flags import evidence_blocks, promise_sentence
from truing.reports.replay import held_back_sections, held_back_summary
from truing.reports.signals import ranker_table

_METHODS = {
    "platt": "Platt scaling",
    "beta": "Beta calibration",
    "isotonic": "Isotonic regression",
    "temperature": "Temperature scaling",
    "per_class": "Per-class scaling",
    "base_rate": "The base-rate correction",
    "none": "The raw score",
}
_VERDICTS = {
    "calibrated": "no sign of a miss",
    "too_few_labels": "too few labels to tell",
    "own_calibration": "off: calibrated separately",
    "not_automated": "off: kept from automation",
}


def present(policy: Policy) -> Document:
    """Say what the policy does, and then show how it was reached."""
    ranking = [Section("The ranker", [ranker_table(policy.ranker)])] if policy.ranker else []
    try:
        evidence = msgspec.convert(policy.evidence.get("fit"), FitEvidence)
    except msgspec.ValidationError:  # made by other means, so its evidence has another form
        return Document("Policy", _opening_blocks(policy, None), [*ranking, _identity(policy)])
    sections = [
        *ranking,
        Section("Commonest errors", _commonest_errors(policy, evidence)),
        *held_back_sections(policy, evidence),
        Section("Calibration", _calibration(evidence) + _amount_bands(policy, evidence)),
        Section("Suggestions", _suggestions(evidence)),
        _identity(policy),
    ]
    subtitle = (
        f"{evidence.source}: {words.count(evidence.rows, 'row')}, {evidence.labels:,} labelled"
    )
    lead = _opening_blocks(policy, evidence)
    if evidence.untouched and (policy.rule or policy.certified):
        share = words.rate(evidence.untouched)
        lead.append(
            Text(f"Every field is automated in {share} of documents. The rest need a person.")
        )
    lead += map(Note, evidence.notes)
    summary = [*held_back_summary(policy, evidence), _calibration(evidence)[0]]
    if any(band.verdict in ("own_calibration", "not_automated") for band in evidence.amount_bands):
        summary += _amount_bands(policy, evidence)
    shown = [section for section in sections if section.blocks]
    return Document("Policy", lead, shown, subtitle if evidence.rows else "", summary)


def _opening_blocks(policy: Policy, evidence: FitEvidence | None) -> list[Block]:
    lower = evidence.lower_threshold if evidence else None
    if policy.rule is None and policy.certificate:
        return opening(policy.certificate, lower)
    if policy.rule is None:
        return [
            Text(
                "This policy calibrates, and automates nothing: it has no tolerance or rule.",
                "warning",
            )
        ]
    labels = evidence_blocks(policy.flag) if policy.flag else []
    if policy.certificate:
        return [
            Text(f"{rule_sentence(policy)} A tolerance caps this rule:"),
            *opening(policy.certificate, lower),
            *labels,
        ]
    only = [population_text(policy.population)] if policy.population else []
    if policy.certified:
        return [Text(rule_sentence(policy), "good"), *only, *labels]
    slip = (
        f" On held-back rows, {slip_clause(evidence.rare)}." if evidence and evidence.rare else ""
    )
    uncertified = f"{rule_sentence(policy)} This rule is uncertified: it promises no error rate."
    return [Text(uncertified if policy.flag else f"{uncertified}{slip}", "warning"), *only, *labels]


def rule_sentence(policy: Policy) -> str:
    """Say in words what a policy's rule does, and whether a flag is shown to meet its goal."""
    does = _what_it_does(policy)
    return f"{does} {promise_sentence(policy.flag)}" if policy.flag else does


def _what_it_does(policy: Policy) -> str:
    labels = [f"“{words.shorten(label)}”" for label in policy.question.labels[:2]]
    match rule := policy.rule:
        case Threshold():
            return f"Automate at a confidence of {words.threshold(rule.at)} and above."
        case Flag() | TopK() if rule.answer is not None:
            flagged = policy.question.labels.index(rule.answer)
            rest = f"answer {labels[1 - flagged]} for the rest"
            if isinstance(rule, TopK):
                return (
                    f"Review each day's {rule.per_day:,} likeliest to be {labels[flagged]}, and "
                    f"{rest}."
                )
            if rule.at is None:
                return f"Flag nothing, as no cut meets the goal, and answer {labels[1 - flagged]}."
            return (
                f"Flag for review when the raw probability of {labels[flagged]} is "
                f"{words.threshold(rule.at)} or more, and {rest}."
            )
        case TopK():
            return (
                f"Review each day's {rule.per_day:,} least confident items, and automate the rest."
            )
        case Costs():
            if rule.uses_amount:
                steps = (f"{words.threshold(rule.cut(a))} for {a:,}" for a in (20, 200, 2000))
                cut = f"at least what its amount calls for ({', '.join(steps)})"
            else:
                cut = f"{words.threshold(rule.cut())} and above"
            return (
                f"A false {labels[1]} costs {_price_text(rule.false_yes)} and a false {labels[0]} "
                f"{_price_text(rule.false_no)}, "
                f"so answer {labels[1]} at a calibrated probability of {cut}."
                f"{_review_sentence(policy)}"
            )
        case ErrorCost():
            return f"A wrong answer costs {_price_text(rule.error)}.{_review_sentence(policy)}"
        case CostMatrix():
            return (
                "Give the answer with the lowest expected cost in the "
                f"matrix.{_review_sentence(policy)}"
            )
    return "There is no rule."


def _price_text(price: Price) -> str:
    share = "the amount" if price.per_amount == 1 else f"{price.per_amount:g} × the amount"
    fixed = f"{price.fixed:,.10g}"
    if not price.per_amount:
        return fixed
    return f"{fixed} + {share}" if price.fixed else share


def _review_sentence(policy: Policy) -> str:
    cost, limit = policy.review_over, policy.within_capacity
    if limit and limit.review_over is not None and cost == limit.review_over:
        return (
            f" To keep within {limit.tasks_a_day:,g} tasks a day, review an item when its expected "
            f"cost is over {words.money(cost)}."
        )
    text = "" if cost is None else f" Review an item when its expected cost is over {cost:,.10g}."
    if limit and limit.review_over is None:
        text += (
            f" Reviews will be fitted to {limit.tasks_a_day:,g} tasks a day after a day's traffic."
        )
    return text


def _commonest_errors(policy: Policy, evidence: FitEvidence) -> list[Block]:
    if not evidence.automated_errors:
        return []
    table = answers(evidence.automated_errors, "Automated items")
    if policy.flag or isinstance(policy.rule, PricedRule):
        return [table, Note("These are held-back labels, which had no part in choosing the rule.")]
    return [table, WITHOUT_TRAINING] if policy.ranker else [table]


def _calibration(evidence: FitEvidence) -> list[Block]:
    trial = evidence.calibration
    name = _METHODS[trial.method]
    if trial.before is None or trial.after is None or trial.gain is None:
        if trial.used:
            return [Text(f"{name} is used as stated; there are too few labels to check it.")]
        why = (
            "" if trial.method == "none" else ": there are too few labels to fit a map and judge it"
        )
        return [Text(f"The score is left as it is{why}.")]
    if trial.unresolved:
        waiting = words.count(trial.unresolved, "pending or ambiguous row")
        verdict = f"would do harm if the {waiting} proved wrong, so the score is left as it is"
    elif trial.gain.lower > 0:
        verdict = "helps, and is used"
    elif trial.used:
        verdict = "is used, though its gain may be chance"
    elif trial.gain.upper < 0:
        verdict = "does harm, so the score is left as it is"
    else:
        verdict = "is not shown to help, so the score is left as it is"
    fitted = (
        f"It was fitted on {words.count(trial.fitted_on, 'label')}. " if trial.fitted_on else ""
    )
    gain = (
        f"{words.number(trial.gain.estimate, 4)} "
        f"({words.span(trial.gain.lower, trial.gain.upper, 4)})"
    )
    rows = [
        (label, *(words.number(value, 4) for value in (q.log_loss, q.brier, q.ece)))
        for label, q in (("Raw score", trial.before), (name, trial.after))
    ]
    return [
        Text(
            f"{name} {verdict}. {fitted}On {words.count(trial.judged_on, 'label')} that it never "
            f"saw, the fall in log loss was {gain}."
        ),
        Table(("Lower is better", "Log loss", "Brier score", "ECE"), rows),
    ]


def _amount_bands(policy: Policy, evidence: FitEvidence) -> list[Block]:
    rows = [
        (
            f"{band.lower:,.10g} "
            + ("and over" if band.upper is None else f"to under {band.upper:,.10g}"),
            words.percent(band.forecast),
            *words.rate_cells(band.observed),
            _VERDICTS[band.verdict],
        )
        for band in evidence.amount_bands
    ]
    interval = words.interval_heading(evidence.confidence_level)
    what = "yes" if policy.question.score_is_probability else "right answers"
    caption = f"The share of {what} by amount, on development labels"
    return (
        [Table(("Amount", "Forecast", "Observed", interval, "Rows", "Finding"), rows, caption)]
        if rows
        else []
    )


def _suggestions(evidence: FitEvidence) -> list[Block]:
    lower = evidence.lower_threshold
    if not lower.chosen_on:
        why = "" if evidence.labels else " With no labels, this takes the score at its word."
        return [Text(f"{lower_sentence(lower)}{why}")]
    sides = (("Worth showing", lower.shown_accuracy), ("Hidden", lower.hidden_accuracy))
    columns = (
        "Suggestions",
        "Right",
        words.interval_heading(evidence.confidence_level),
        "Held-back rows",
    )
    hidden = words.percent(lower.hidden_rate)
    basis = f"Automated items were counted too. {hidden} of items lie under the threshold."
    if lower.reviewed_rate is not None:
        basis = (
            f"This goes by the {words.percent(lower.reviewed_rate)} of items that reach a person "
            f"with an answer that could be shown. {hidden} of all items have theirs hidden."
        )
    return [
        Text(f"{lower_sentence(lower)} {basis}"),
        Table(columns, [(name, *words.rate_cells(rate)) for name, rate in sides if rate.total]),
    ]


def _identity(policy: Policy) -> Section:
    question, forecaster = policy.question, policy.forecaster
    labels = words.listing([words.shorten(label, 30) for label in question.labels])
    facts = [
        ("Question", ": ".join(filter(None, (question.name, question.kind_in_words, labels)))),
        *([("Right", question.leeway)] if question.leeway else []),
        ("Model", forecaster.model or "not stated"),
        ("Wording", words.shorten(forecaster.wording, 200) or "not stated"),
        ("Calibration", _METHODS[policy.calibration.method]),
    ]
    return Section("What it is for", [Facts(facts)])
