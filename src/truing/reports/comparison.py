"""A comparison as a document."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from truing.analysis.compare.changes import ChangedItem
from truing.analysis.compare.compare import Comparison, Difference, Measure, Verdict
from truing.analysis.evaluate.errors import Item
from truing.analysis.evaluate.evaluate import Evaluation
from truing.reports import words
from truing.reports.blocks import Block, Document, Facts, Note, Section, Table, Text, Tone
from truing.reports.certificate import cautions
from truing.reports.evaluation import charts, tables
from truing.reports.evaluation.document import misses

_NAMES: dict[Measure, str] = {
    "accuracy": "accuracy",
    "refusals": "refusals",
    "ece": "calibration (ECE)",
    "brier": "Brier score",
    "automated_error": "error at equal automation",
    "cost": "cost per item",
}
_UNSTEADY = "A few labels can move certified automation a long way, so no verdict rests on it."
_TONES: dict[Verdict, Tone] = {"better": "good", "worse": "bad", "unclear": "plain"}


def present(found: Comparison) -> Document:
    """Present a comparison."""
    old, new = map(words.shorten, found.names)
    sides = {"Baseline": found.baseline, "Candidate": found.candidate}
    pictures = [charts.trade_off(sides, found.baseline.band_max_error), charts.reliability(sides)]
    sections = [
        Section("Each on its own", [_side_by_side_table(found), *pictures]),
        Section("Items that changed", list(_changes(found))),
    ]
    notes = dict.fromkeys([*found.baseline.notes, *found.candidate.notes])
    return Document(
        f"Comparing {new} with {old}",
        [*_answer(found), _differences(found), *map(Note, notes)],
        sections,
        subtitle=f"{words.count(found.items, 'item')}, paired by {found.paired_by}",
        summary=[_summary(found)],
    )


def _summary(found: Comparison) -> Text:
    changes = found.changes
    said = (
        f"{changes.total:,} of {words.count(found.items, 'item')} changed: the candidate broke "
        f"{changes.broken:,} and fixed {changes.fixed:,}."
    )
    if found.baseline.certificate:
        said += (
            f" Certified automation goes from {_certified(found.baseline)} to "
            f"{_certified(found.candidate)}. {_UNSTEADY}"
        )
    return Text(said)


def _answer(found: Comparison) -> Iterator[Block]:
    better, worse = (
        words.listing([_NAMES[each.measure] for each in found.differences if each.verdict == said])
        for said in ("better", "worse")
    )
    beyond = f" by more than {words.stated(found.margin)}" if found.margin else ""
    if worse:
        gain = f" It is better on {better}." if better else ""
        yield Text(f"The candidate is worse{beyond} on {worse}.{gain}", "bad")
    elif better:
        yield Text(
            f"The candidate is better on {better}, and not shown to be worse{beyond} on anything.",
            "good",
        )
    else:
        yield Text(f"These labels do not show that the candidate is better, or worse{beyond}.")
    if obstacle := found.baseline.no_certificate:
        yield Text(obstacle, "warning")
    for name, side in (("The baseline", found.baseline), ("The candidate", found.candidate)):
        if missed := misses(side):
            yield Text(f"{name} {missed}.")
        if side.certificate and (said := cautions(side.certificate)):
            yield Text(f"{name}: {' '.join(said)}", "warning")
    accuracy = found.differences[0]
    if accuracy.verdict == "unclear" and accuracy.lower < 0:
        loss = words.at_most(-accuracy.lower).removesuffix("%")
        yield Text(f"A loss of up to {loss} points of accuracy is not ruled out.")
    if found.only_baseline or found.only_candidate:
        lost = (
            f" Of the baseline's, {found.labels_lost:,} have labels and could hide a regression, "
            "so a gate fails. If the candidate gave no answer, keep the row and leave it empty."
        )
        yield Text(
            f"Left out: {words.count(found.only_baseline, 'item')} in the baseline alone and "
            f"{found.only_candidate:,} in the candidate alone.{lost if found.labels_lost else ''}",
            "bad" if found.labels_lost else "warning",
        )


def _differences(found: Comparison) -> Table:
    level = words.stated(found.confidence_level)
    caption = (
        f"The intervals hold together at {level} confidence, if the labels are a random sample."
    )
    if found.equal_automation:
        caption += (
            f" Equal automation is each one's most confident "
            f"{words.percent(found.equal_automation)} of items."
        )
    if any(each.measure == "cost" for each in found.differences):
        caption += " Cost takes each score at its word, uncalibrated."
    return Table(
        ("Measure", "Baseline", "Candidate", "Change", "Interval", "Items", "Verdict"),
        [_row(each, found.margin) for each in found.differences],
        caption,
        tones=[_TONES[each.verdict] for each in found.differences],
    )


def _row(each: Difference, margin: float) -> list[str]:
    scale, places, unit = 1, 4, ""
    levels = [words.number(value, places) for value in (each.baseline, each.candidate)]
    if each.measure in ("accuracy", "refusals", "automated_error"):
        scale, places, unit = 100, 2, " points"
        levels = [words.percent(each.baseline), words.percent(each.candidate)]
    worse = each.upper < 0 if each.measure == "accuracy" else each.lower > 0
    name = _NAMES[each.measure]
    return [
        name[0].upper() + name[1:],
        *levels,
        words.number(each.difference * scale, places, signed=True) + unit,
        words.span(each.lower * scale, each.upper * scale, places),
        words.number(each.items),
        "near the margin" if margin and worse and each.verdict == "unclear" else each.verdict,
    ]


def _side_by_side_table(found: Comparison) -> Table:
    figures: dict[str, Callable[[Evaluation], str]] = {
        "Labels": lambda side: words.number(side.labelled),
        "Accuracy": lambda side: words.brief(side.accuracy),
        "Refusals": lambda side: words.fraction(side.refusal_rate),
        "ECE": lambda side: tables.measure(side.measures.ece),
        "Brier score": lambda side: tables.measure(side.measures.brier),
        "AUC": lambda side: tables.measure(side.measures.auc),
    }
    if found.baseline.measures.log_loss_of_vectors == found.candidate.measures.log_loss_of_vectors:
        figures["Log loss"] = lambda side: tables.measure(side.measures.log_loss)
    caption = ""
    if found.baseline.certificate:
        figures["Certified automation"] = _certified
        figures["Wrong among those"] = lambda s: words.brief(
            s.automated.error if s.automated else None
        )
        caption = _UNSTEADY
    rows = [(name, of(found.baseline), of(found.candidate)) for name, of in figures.items()]
    return Table(("Figure", "Baseline", "Candidate"), rows, caption)


def _certified(side: Evaluation) -> str:
    if not side.certificate or not side.certificate.certified:
        return "0% (nothing certified)"
    share, threshold = words.percent(side.certificate.automation_rate), side.certificate.threshold
    return share if threshold is None else f"{share} at {words.threshold(threshold)} and above"


def _changes(found: Comparison) -> Iterator[Block]:
    changes = found.changes
    counts = {
        "Broken (right, now wrong)": changes.broken,
        "Fixed (wrong, now right)": changes.fixed,
        "Wrong in another way": changes.still_wrong,
        "Changed, with no label": changes.unlabelled,
        "Newly refused": changes.newly_refused,
        "Newly answered": changes.newly_answered,
    }
    yield Text(f"{changes.total:,} of {words.count(found.items, 'item')} changed.")
    if changes.total:
        yield Facts([(name, words.number(count)) for name, count in counts.items() if count])
    if changes.worst_broken:
        yield Note("The broken items that the candidate is surest of:")
        yield _listed(changes.worst_broken)
    if changes.worst_fixed:
        yield Note("The fixed items that the baseline was surest of:", page_only=True)
        yield replace(_listed(changes.worst_fixed), terminal_rows=0)


def _answer_and_confidence(item: Item) -> str:
    confidence = words.score(item.confidence)
    return f"{words.shorten(item.predicted, 40)} at {confidence}" if item.predicted else confidence


def _listed(changed: Sequence[ChangedItem]) -> Table:
    rows = [
        tables.item_cells(each.baseline)
        | {"Label": words.shorten(each.baseline.expected or "", 40)}
        | {
            "Baseline": _answer_and_confidence(each.baseline),
            "Candidate": _answer_and_confidence(each.candidate),
        }
        for each in changed
    ]
    table = tables.without_blank_columns(rows)
    return replace(table, terminal_omits=[len(table.columns) - 2])  # it only repeats the label
