"""Wording a floor on recall or a ceiling on false alarms, and whether it is certified."""

from truing.policy.rules import Flag, FlagGoal
from truing.reports import words
from truing.reports.blocks import Block, Note, Text
from truing.reports.certificate import origin_sentence


def counted_text(goal: FlagGoal) -> str:
    """Say, to follow "items that are", which items a goal is about."""
    return f"{'' if goal.measure == 'recall' else 'not '}“{words.shorten(goal.answer)}”"


def goal_text(goal: FlagGoal) -> str:
    """Say what a goal asks, to follow "flag"."""
    share = f"at most {words.stated(goal.max_error)}"
    if goal.measure == "recall":
        share = f"at least {words.stated(round(1 - goal.max_error, 12))}"
    return f"{share} of the items that are {counted_text(goal)}"


def promise_sentence(rule: Flag) -> str:
    """Say whether a rule is shown to meet its goal, and if not, what that would take."""
    goal, limit = rule.goal, rule.limit
    assert goal and limit
    if rule.certified:
        level = words.stated(limit.confidence_level)
        return f"That is certified, with {level} confidence, to flag {goal_text(goal)}."
    said, short = f"That is not shown to flag {goal_text(goal)}", limit.shortfall
    if short is None:
        return f"{said}: later labels have taken away the ground for it."
    if not goal.max_error:
        return f"{said}: no sample can show that there is never an error."
    if short.more_labels is None:
        return f"{said}: too many of them share the highest score."
    why = {
        "too_few_clusters": ", since related rows count for less",
        "uneven_weights": ", since their weights are uneven",
    }.get(short.reason, "")
    latest = f" since {limit.latest.since[:10]}" if limit.latest else ""
    return (
        f"{said}: it needs {limit.labels + short.more_labels:,} labels that are "
        f"{counted_text(goal)}{why}, and has {limit.labels:,}{latest}."
    )


def evidence_blocks(rule: Flag) -> list[Block]:
    """Give the labels behind a rule's cut, and what its promise takes for granted."""
    goal, limit, blocks = rule.goal, rule.limit, list[Block]()
    assert goal and limit
    errors = "missed" if goal.measure == "recall" else "flagged"
    if limit.latest:
        worse = (
            f"The latest rows are worse than the rest: since {limit.latest.since[:10]}, "
            f"{words.rate(limit.latest.error)} were {errors} at the cut that all the rows would "
            "have given. So only those rows could certify a cut."
        )
        blocks.append(Text(worse, "warning"))
    if not rule.certified or not limit.error:
        return blocks
    said = [
        f"Of {words.count(limit.error.total, 'label')} taken to be {counted_text(goal)}, the cut "
        f"{errors} {limit.error.count:,}."
    ]
    if unsettled := limit.error.total - limit.labels:
        said.append(
            f"That includes {words.count(unsettled, 'drawn row')} with no settled truth, counted "
            "against it. Settle them for a better cut."
        )
    said += map(origin_sentence, limit.origins)
    said.append(
        "The promise holds if those are a random sample, labelled blind and rightly, that did not "
        "train the model, and if new items are like them. It leaves out refusals, which always go "
        f"to a person{'' if limit.exact else ', and with weights or clusters it is approximate'}."
    )
    return [*blocks, Note(" ".join(said))]
