"""The tables of an evaluation."""

from collections.abc import Sequence

from truing.analysis.evaluate.cohorts import Cohort
from truing.analysis.evaluate.errors import AnswerAccuracy, ConfusedPair, Item, WrongPart
from truing.analysis.evaluate.evaluate import Evaluation
from truing.analysis.evaluate.scores import Band
from truing.reports import words
from truing.reports.blocks import Note, Table, Tone
from truing.stats.means import Estimate

MOST_ANSWERS, MOST_PAIRS, MOST_COHORTS = 10, 10, 25
WITHOUT_TRAINING = Note(
    "The labels that trained the ranker are left out, as they would flatter it."
)


def _measure_cells(value: Estimate | None, places: int = 4) -> tuple[str, str]:
    if value is None:
        return words.UNDEFINED, words.DASH
    while places < 8 and value.estimate not in (0, 1) and round(value.estimate, places) in (0, 1):
        places += 2  # a near miss must not read as perfect
    return words.number(value.estimate, places), words.span(value.lower, value.upper, places)


def measure(value: Estimate | None, places: int = 4) -> str:
    """Give a measure with its interval."""
    return "{} ({})".format(*_measure_cells(value, places)) if value else words.UNDEFINED


def bands(found: Evaluation) -> Table:
    """List the bands from the top down, and say where going band by band would cut."""
    shown = [band for band in reversed(found.bands) if band.items]
    rows = [
        (
            _band_name(band),
            words.percent(band.share),
            words.number(band.count),
            words.score(band.mean_confidence) if band.count else words.DASH,
            *words.rate_cells(band.accuracy)[:2],
        )
        for band in shown
    ]
    interval = words.interval_heading(found.confidence_level)
    caption = "A band includes its lower edge."
    if found.band_max_error is not None:
        edge = found.band_threshold
        cut = "automate nothing" if edge is None else f"cut at {words.threshold(edge)}"
        caption += (
            f" Taking bands from the top while each shows at most "
            f"{words.stated(found.band_max_error)} wrong would {cut}. "
            "That rule carries no guarantee."
        )
    return Table(
        ("Confidence", "Share of items", "Labels", "Mean confidence", "Accuracy", interval),
        rows,
        caption,
    )


def _band_name(band: Band) -> str:
    lower, upper = (f"{edge:.15g}" for edge in (band.lower, band.upper))
    if band.upper == 1:
        return f"{lower} and above"
    return f"{lower} to {upper}" if band.lower else f"Below {upper}"


def measures(found: Evaluation) -> Table:
    """List the measures of the score, each with what it means or why it is undefined."""
    held = found.measures
    above, below = "a right answer", "a wrong one"
    alike = (
        "every labelled answer is right" if found.accuracy.count else "no labelled answer is right"
    )
    if found.yes:
        above, below = f"a true {words.shorten(found.yes, 20)}", "another item"
        alike = "every label is the same"
    auc = f"Chance that {above} outscores {below}; 0.5 is guessing"
    noise = words.number(held.ece_noise, 4)
    loss = (
        "Over all labels' probabilities"
        if held.log_loss_of_vectors
        else "Punishes confident errors"
    )
    described = [
        ("ECE", held.ece, f"Mean gap in 15 bins; noise alone gives about {noise}"),
        ("Brier score", held.brier, "Mean squared gap; 0 is perfect"),
        ("Log loss", held.log_loss, f"{loss}; 0 is perfect"),
        ("AUC", held.auc, auc if held.auc else f"Undefined, since {alike}"),
    ]
    rows = [(name, *_measure_cells(value), meaning) for name, value, meaning in described]
    caption = f"On {words.count(found.labelled, 'label')}."
    if corp := held.corp:
        caption += (
            f" Brier score = miscalibration {corp.miscalibration:.4f} − discrimination "
            f"{corp.discrimination:.4f} + uncertainty {corp.uncertainty:.4f} (CORP). "
            "Calibrating can remove only the first."
        )
    interval = words.interval_heading(found.confidence_level)
    return Table(
        ("Measure", "Value", interval, "Meaning"),
        rows,
        caption,
        terminal_omits=[3] if held.auc else [],
    )


def answers(listed: Sequence[AnswerAccuracy], scope: str) -> Table:
    """List each kind of error, commonest first."""
    ordered = sorted(listed, key=lambda each: -(each.false.estimate or 0))
    rows = [
        (
            f"False {words.shorten(each.answer, 40)}",
            words.number(each.false.count),
            words.brief(each.false),
            *(
                f"{words.brief(rate)} of {rate.total:,}" if rate.total else words.UNDEFINED
                for rate in (each.precision, each.recall)
            ),
        )
        for each in ordered[:MOST_ANSWERS]
    ]
    if len(ordered) > len(rows):
        scope += f" (the {len(rows)} commonest)"
    total = ordered[0].false.total if ordered else 0
    columns = (scope, "Errors", f"Share of {total:,}", "Precision of that answer", "Its recall")
    return Table(columns, rows, terminal_rows=3, terminal_omits=[2])


def pairs(listed: Sequence[ConfusedPair]) -> Table:
    """List the most confused pairs."""
    rows = [
        (
            words.shorten(pair.expected, 40),
            words.shorten(pair.predicted, 40),
            words.number(pair.count),
            words.percent(pair.share_of_errors),
            f"{words.brief(pair.share_of_expected)} of {pair.share_of_expected.total:,}",
        )
        for pair in listed[:MOST_PAIRS]
    ]
    columns = ("Truth", "Mistaken for", "Rows", "Share of errors", "Share of that truth")
    return Table(columns, rows, terminal_rows=3)


def wrong_parts(listed: Sequence[WrongPart]) -> Table:
    """List the tags or members that most often make an answer wrong."""
    rows = [
        (words.shorten(each.part, 40), each.problem, words.rate(each.share_of_errors))
        for each in listed[:MOST_PAIRS]
    ]
    return Table(("Part", "Fault", "Share of the wrong answers"), rows, terminal_rows=5)


def item_cells(item: Item) -> dict[str, str]:
    """Give the cells that say which item a row is, by their headings."""
    cells = {"Row": str(item.row), "Id": words.shorten(item.id or "", 40)}
    # The space keeps a user's column apart from one of ours of the same name.
    return cells | {f"{name} ": words.shorten(cell or "", 160) for name, cell in item.shown.items()}


def without_blank_columns(rows: Sequence[dict[str, str]]) -> Table:
    """Make a table of listed items, from the columns that have anything in them."""
    columns = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
    cells = [[row[name] for name in columns] for row in rows]
    return Table([name.strip() for name in columns], cells, terminal_rows=3)


def wrong_rows(listed: Sequence[Item]) -> Table:
    """List the most confidently wrong rows."""
    rows = [
        item_cells(item)
        | {
            "Label": words.shorten(item.expected or "", 40),
            "Model's answer": words.shorten(item.predicted or "", 40),
            "Confidence": words.score(item.confidence),
        }
        for item in listed
    ]
    return without_blank_columns(rows)


def cohort_name(cohort: Cohort) -> str:
    """Give a cohort's value as it is shown."""
    return "(empty)" if cohort.value is None else words.shorten(cohort.value, 40)


def cohorts(values: Sequence[Cohort]) -> list[Table]:
    """List one column's values: how the score does in each, and what is automated there."""
    shown, column = values[:MOST_COHORTS], words.shorten(values[0].column, 40)
    caption = ""
    if len(values) > len(shown):
        caption = (
            f"{len(shown)} of {len(values):,} values, the largest first. The JSON has them all."
        )
    scores = [
        (
            cohort_name(each),
            words.number(each.accuracy.total),
            words.brief(each.accuracy),
            *(
                measure(value, 3) if value else words.DASH
                for value in (each.ece, each.brier, each.auc)
            ),
        )
        for each in shown
    ]
    columns = (column, "Labels", "Accuracy", "ECE", "Brier score", "AUC")
    if shown[0].automated_error is None:
        return [Table(columns, scores, caption, terminal_rows=20, terminal_omits=[4])]
    acted = [
        (
            cohort_name(each),
            words.number(each.rows),
            words.percent(each.automation_rate),
            *words.rate_cells(each.automated_error),
            "Over tolerance" if each.over_tolerance else "",
        )
        for each in shown
        if each.automated_error
    ]
    tones: list[Tone] = ["bad" if each.over_tolerance else "plain" for each in shown]
    interval = words.interval_heading(shown[0].accuracy.confidence_level)
    headings = (column, "Rows", "Automated", "Wrong among them", interval, "Errors", "")
    return [
        Table(headings, acted, tones=tones, terminal_rows=10),
        Table(columns, scores, caption, terminal_rows=10, terminal_omits=[4]),
    ]
