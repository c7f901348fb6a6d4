"""Presenting a sample plan."""

from truing.analysis.plan import Plan
from truing.reports import words
from truing.reports.blocks import Block, Document, Note, Table, Text


def present(plan: Plan) -> Document:
    """Say what a sample proves, and what a tolerance takes."""
    sure = f"({words.stated(plan.confidence_level)} confidence)"
    blocks: list[Block] = []
    if seen := plan.proven:
        text = (
            f"{words.count(seen.count, 'error')} in {words.count(seen.total, 'label')} "
            f"{'bounds' if seen.count == 1 else 'bound'} the error rate at "
            f"{words.at_most(seen.bound)} {sure}."
        )
        if plan.max_error is not None:
            verb = "shows" if seen.bound <= plan.max_error else "does not show"
            text += f" That {verb} a tolerance of {words.stated(plan.max_error)}."
        blocks.append(Text(text))
    if plan.max_error is not None and plan.expected_error is not None:
        outlook = "no practical number of labels is likely to show it"
        if plan.likely:
            outlook = f"{plan.likely.labels:,} labels show it four times in five"
            if plan.automation_rate < 1:
                outlook += f", which takes a sample of {plan.likely.sample:,}"
        blocks += [
            Text(
                f"Showing at most {words.stated(plan.max_error)} wrong takes "
                f"{plan.labels_needed:,} "
                f"labels on automated items if none is wrong {sure}. "
                f"If the true rate is {words.stated(plan.expected_error)}, {outlook}."
            ),
            _labels_needed_table(plan),
        ]
    note = (
        "For a random sample, labelled blind, of a size and at a threshold fixed beforehand. "
        "Searching for the threshold too takes somewhat more. Choose the size before any label is "
        "made: adding labels until the errors fit lets too many bad thresholds through."
    )
    return Document("Sample plan", [*blocks, Note(note)])


def _labels_needed_table(plan: Plan) -> Table:
    columns = [
        "Errors allowed",
        "Labels needed",
        f"Sample, if {words.stated(plan.automation_rate)} is automated",
    ]
    rows = [[str(need.errors), f"{need.labels:,}", f"{need.sample:,}"] for need in plan.needs]
    width = 3 if plan.automation_rate < 1 else 2
    return Table(columns[:width], [row[:width] for row in rows])
