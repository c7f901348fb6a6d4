"""The charts of an evaluation. A comparison draws two evaluations on the same axes."""

from collections.abc import Mapping
from typing import Any

from truing.analysis.evaluate.errors import Confusion
from truing.analysis.evaluate.evaluate import Evaluation
from truing.reports import charts, words
from truing.reports.blocks import Chart
from truing.stats.intervals import Rate

_LETTERS_ACROSS_A_PHONE = 36

Named = Mapping[str, Evaluation]
"""Evaluations by their names in the legend. A lone one needs no name."""


def _limits(rates: list[Rate]) -> dict[str, Any]:
    return {"lower": [rate.lower for rate in rates], "upper": [rate.upper for rate in rates]}


def _score_title(found: Evaluation) -> str:
    return f"Probability of {words.shorten(found.yes, 24)}" if found.yes else "Confidence"


def trade_off(named: Named, tolerance: float | None) -> Chart:
    """Draw the error among automated items against their share, as the threshold falls."""
    curves = {name: found.curve for name, found in named.items()}
    rows, wrong, per = "items", "Wrong among them", ""
    [first, *_] = named.values()
    if first.document_curve and first.certificate:
        curves = {"Documents with anything automated": first.document_curve, "Fields": first.curve}
        rows, wrong, per = "fields", "Share wrong", " per document"
        tolerance = first.certificate.limits[0].max_error
    traces, top = [], tolerance or 0.0
    for (name, curve), colour in zip(curves.items(), charts.COLOURS, strict=False):
        errors = [cut.error for cut in curve]
        x, y = [cut.automation_rate for cut in curve], [each.estimate for each in errors]
        tips = [
            f"At {words.threshold(cut.threshold)}: {words.percent(cut.automation_rate)} automated, "
            f"{words.rate(cut.error)} wrong"
            for cut in curve
        ]
        traces.append(charts.line(x, y, name=name, colour=colour, hover=tips, **_limits(errors)))
        # The first few thresholds hold so few labels that their intervals would flatten the rest.
        later = [estimate or 0 for estimate in y[len(y) // 10 :]]
        top = max([top, *later, errors[-1].upper if errors else 0])
    marks = [
        mark
        for (name, found), colour in zip(named.items(), charts.COLOURS, strict=False)
        for mark in _certified_point(found, name, colour)
    ]
    rules = (
        [charts.rule(y=tolerance, label=f"{words.stated(tolerance)} tolerance{per}")]
        if tolerance
        else []
    )
    figure = charts.figure(
        *traces,
        marks,
        x=charts.axis(f"Share of {rows} automated", "percent", (0, 1.01)),
        y=charts.axis(wrong, "percent", (0, min(top * 1.12, 1.02))),
        rules=rules,
    )
    caption = (
        "Each point on a line is a threshold, from strict on the left to lenient on the right, "
        "with its interval shaded. A threshold read off a line by eye carries no guarantee."
    )
    if any(found.ranker for found in named.values()):
        caption += " The line is for the confidence alone, without signals."
    if len(named) > 1 and marks:
        caption += " Dots are the certified thresholds."
    return Chart(figure, "Automation against error", caption, wide=len(named) == 1)


def _certified_point(found: Evaluation, name: str, colour: str) -> list[charts.Trace]:
    """Mark what is certified, if anything. Alone on a chart, it is green and is in the legend."""
    certificate, acted = found.certificate, found.automated
    if not (certificate and acted):
        return []
    label, error = "Certified", acted.error
    if certificate.threshold is not None:
        label = f"Certified at {words.threshold(certificate.threshold)}"
        error = certificate.limits[0].error or error
    if found.ranker:
        label = "Certified with signals"
    legend, ink = ("", colour) if name else (label, charts.GREEN)
    x, y = [acted.share.estimate], [error.estimate]
    return charts.points(x, y, name=legend, colour=ink, size=13, hover=[label])


def reliability(named: Named) -> Chart:
    """Draw what happened against what the score said, in ECE's bins."""
    traces = [charts.line([0, 1], [0, 1], colour=charts.GREY, dashed=True, hover=["", ""])]
    for (name, found), colour in zip(named.items(), charts.COLOURS, strict=False):
        x, rates = (
            [b.mean_score for b in found.reliability],
            [b.observed for b in found.reliability],
        )
        tips = [
            f"Said {words.score(at)}; saw {words.rate(r)}" for at, r in zip(x, rates, strict=True)
        ]
        y = [rate.estimate for rate in rates]
        traces.append(charts.points(x, y, name=name, colour=colour, hover=tips, **_limits(rates)))
    seen = f"Share truly {words.shorten(found.yes, 24)}" if found.yes else "Share right"
    figure = charts.figure(
        *traces,
        x=charts.axis(_score_title(found), span=(-0.02, 1.02)),
        y=charts.axis(seen, "percent", (-0.02, 1.02)),
    )
    caption = "An honest score lies on the dashed line. Below it, the score is too high."
    return Chart(figure, "Reliability", caption)


def histogram(found: Evaluation) -> Chart:
    """Draw how the scores are spread."""
    edges = [at / len(found.histogram) for at in range(len(found.histogram) + 1)]
    tips = [f"From {a:g}: {words.percent(s)}" for a, s in zip(edges, found.histogram, strict=False)]
    [bars] = charts.histogram(edges, found.histogram)
    figure = charts.figure(
        [bars | {"hovertext": tips}],
        x=charts.axis(_score_title(found), span=(-0.02, 1.02)),
        y=charts.axis("Share of items", "percent"),
    )
    answered = words.count(found.rows - found.refusals, "answered row")
    return Chart(figure, "Spread of scores", f"All {answered}, labelled or not.")


def confusion(matrix: Confusion, *, weighted: bool) -> Chart:
    """Draw truths against answers: right answers in blue, and errors in red."""
    names, cells = list(matrix.labels), [[float(cell) for cell in row] for row in matrix.counts]
    caption = "Labelled rows. The deeper the red, the commoner the error."
    if weighted:
        caption = "Numbers are labelled rows; the depth of colour follows their weights."
    if matrix.other_labels:
        names.append(f"({matrix.other_labels:,} others)")
        caption += f" Only the {len(matrix.labels)} labels in the most confused pairs are named."
    named = range(len(matrix.labels))
    worst = max((matrix.shares[a][b] for a in named for b in named if a != b), default=0) or 1

    def shade(truth: int, answer: int) -> float:
        share = matrix.shares[truth][answer]
        if not share or truth not in named or answer not in named:
            return 0
        return 0.55 if truth == answer else -0.1 - 0.9 * share / worst

    shades = [[shade(a, b) for b in range(len(names))] for a in range(len(names))]
    figure = charts.heat_map(
        cells, names, names, x_title="Model's answer", y_title="Truth", shades=shades
    )
    if sum(map(len, names)) <= _LETTERS_ACROSS_A_PHONE:
        return Chart(figure, "Confusion matrix", caption, wide=True)
    key = "\n".join(f"{at}: {words.shorten(name)}" for at, name in enumerate(names, 1))
    layout = charts.numbered_sides(figure)
    return Chart(figure, "Confusion matrix", caption, True, layout, key)
