"""Where a sample stands, and what to do next."""

import shlex
from pathlib import Path

from truing.analysis.sampling.result import Sampling
from truing.analysis.sampling.run import SUGGEST_AT
from truing.analysis.sampling.sheets import ANSWERS, GUIDE, has_guide
from truing.reports import words
from truing.reports.blocks import Block, Document, Note, Section, Table, Text
from truing.reports.certificate import opening

_CONDITION = "This holds for new items like those in the file, if the sheets were labelled blind."
_SPENT = ("where", "sheet", "encoding", "weight", "inclusion_probability", "sampled")
"""Reading options that apply to the scores, and not to an audit's table."""


def present(result: Sampling) -> Document:
    """Give the next step or the outcome, and then the rounds so far."""
    if result.status == "waiting":
        lead = _waiting(result)
    else:
        lead = _certified(result) if result.design == "certify" else _audited(result)
    searched = result.design == "certify" and result.rounds[0].errors is not None
    return Document(
        "Sample",
        [*lead, *map(Note, result.notes)],
        [Section("Rounds", _rounds(result))] if searched else [],
        subtitle=f"{result.source}: {words.count(result.items, 'item')}",
    )


def _waiting(result: Sampling) -> list[Block]:
    items, again = result.rounds[-1].items, f"truing sample {shlex.quote(result.folder)}"
    if result.blank < items:
        fate = "as wrong" if result.design == "certify" else "as pending, which widens intervals"
        return [
            Text(
                f"{result.sheet} lacks {result.blank:,} of its {items:,} labels. Fill them in, "
                "and run this again. If they cannot be had, add --accept-blanks: blank rows may "
                f"be the hard ones, so they count {fate}.",
                "warning",
            )
        ]
    stage = ""
    if result.design == "certify":
        stage = f"Round {len(result.rounds)} of at most {result.most_rounds}. "
    return [
        Text(f"{stage}Have {words.count(items, 'item')} labelled in {result.sheet}."),
        Text(
            f"Each label is {_label(result)}, or 'ambiguous'. Keep the scores from the labellers."
        ),
        Text(f"Then run: {again}"),
    ]


def _label(result: Sampling) -> str:
    """Say what a labeller writes."""
    question = result.question
    if question.score_is_probability:
        return f"{question.labels[1]!r} or {question.labels[0]!r}"
    if question.is_choice:
        return f"the true answer, from those in {Path(result.folder, ANSWERS)}"
    if has_guide(question):
        return f"the true value, typed as {Path(result.folder, GUIDE)} says"
    return "the true value"


def _certified(result: Sampling) -> list[Block]:
    assert result.certificate is not None
    [limit] = result.certificate.limits
    blocks = opening(result.certificate, condition=_CONDITION)
    if limit.error:
        unit = "labels" if limit.documents is None else "documents"
        blocks.append(
            Text(f"Of the {unit} drawn evenly above it, {words.fraction(limit.error)} were wrong.")
        )
    if unsettled := sum(each.unsettled for each in result.rounds):
        blocks.append(Text(f"Blank or ambiguous labels were counted as wrong ({unsettled:,})."))
    return [
        *blocks,
        Text(f"The policy is in {result.output}."),
        Note(
            "These labels are mostly of confident items, so the policy leaves scores uncalibrated, "
            f"and shows suggestions from a raw confidence of {SUGGEST_AT}."
        ),
    ]


def _audited(result: Sampling) -> list[Block]:
    [only] = result.rounds
    command = ["truing", "count" if result.design == "count" else "report", result.output or ""]
    for name, value in result.reading.items():
        if name not in _SPENT and value is not False:
            command.append(f"--{name.replace('_', '-')}")
            if value is not True:  # A flag takes no value.
                command.append(",".join(value) if isinstance(value, list) else str(value))
    return [
        Text(
            f"{only.items - only.unsettled:,} of the {only.items:,} drawn items are labelled. "
            f"{result.output} has every item, with its label and its chance of being drawn.",
            "warning" if only.unsettled else "good",
        ),
        Text(f"Next: {shlex.join(command)}"),
    ]


def _rounds(result: Sampling) -> list[Block]:
    rows = [
        (
            each.sheet,
            "any" if result.signals and not at else f"{words.threshold(each.drawn_from)} and above",
            f"{each.items:,}",
            "waiting" if each.errors is None else f"{each.errors:,}",
        )
        for at, each in enumerate(result.rounds)
    ]
    score = "score" if result.signals else "confidence"
    asked = sum(each.items for each in result.rounds)
    caption = f"{asked:,} labels asked for, of a budget of {result.budget:,}."
    return [Table(("Sheet", f"Drawn from {score}", "Items", "Wrong"), rows, caption)]
