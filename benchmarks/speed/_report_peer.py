"""The report as an analyst would script it with pandas, scikit-learn and matplotlib.

Usage: _report_peer.py CSV HTML. Labels are read as categories, since scikit-learn is many times
slower on strings. The figures also go into the page as JSON, to be checked against Truing's.
"""

import base64
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import beta, binom
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

MAX_ERROR = 0.02


def with_interval(table):
    hits, count = table["sum"], table["count"]
    lower, upper = beta.ppf(0.025, hits, count - hits + 1), beta.ppf(0.975, hits + 1, count - hits)
    return table.assign(accuracy=hits / count, lower=lower, upper=upper)


def binned(frame, edges, **how):
    groups = frame.groupby(pd.cut(frame.confidence, edges, **how), observed=True)
    return with_interval(groups.right.agg(["sum", "count"])).assign(said=groups.confidence.mean())


def by_answer(frame, names):
    found = metrics.precision_recall_fscore_support(
        frame.truth, frame.answer, labels=range(len(names)), zero_division=np.nan
    )
    return pd.DataFrame({"precision": found[0], "recall": found[1]}, index=names)


def sweep(frame):
    """Errors above each 1% of scores, and the lowest threshold that passes (Bonferroni)."""
    ordered = frame.sort_values("confidence", ascending=False)
    counts = np.linspace(0, len(frame), 101).astype(int)[1:]
    errors = (~ordered.right.to_numpy()).cumsum()[counts - 1]
    passed = binom.cdf(errors, counts, MAX_ERROR) <= 0.05 / len(counts)
    cuts = ordered.confidence.to_numpy()[counts - 1]
    return counts / len(frame), errors / counts, cuts[passed].min(initial=np.inf)


def picture(draw):
    figure, png = Figure(figsize=(6, 4)), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(png, format="png")
    return f'<img src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'


def main(source, page):
    frame = pd.read_csv(source, dtype={"expected": "category", "predicted": "category"})
    names = frame.expected.cat.categories.union(frame.predicted.cat.categories)
    frame["truth"] = frame.expected.cat.set_categories(names).cat.codes
    frame["answer"] = frame.predicted.cat.set_categories(names).cat.codes
    frame["right"] = frame.truth == frame.answer
    right, score = frame.right.to_numpy(), frame.confidence.to_numpy()

    bins = binned(frame, np.arange(16) / 15, include_lowest=True)
    bands = binned(frame, [0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.97, 0.99, 1.01], right=False)
    brier = metrics.brier_score_loss(right, score)
    best = np.mean((IsotonicRegression().fit_transform(score, right) - right) ** 2)
    figures = {
        "accuracy": right.mean(),
        "ece": np.average(abs(bins.accuracy - bins.said), weights=bins["count"]),
        "brier": brier,
        "miscalibration": brier - best,
        "discrimination": right.var() - best,
        "log_loss": metrics.log_loss(right, score),
        "auc": metrics.roc_auc_score(right, score),
    }
    shares, errors, threshold = sweep(frame)
    matrix = metrics.confusion_matrix(frame.truth, frame.answer)
    arms = [bins.accuracy - bins.lower, bins.upper - bins.accuracy]
    parts = [
        f"<pre>{json.dumps(figures)}</pre><p>Automate at {threshold}</p>",
        bands.to_html(),
        by_answer(frame, names).to_html(),
        by_answer(frame[score >= threshold], names).to_html(),
        frame[~right].nlargest(20, "confidence").to_html(),
        picture(lambda axes: axes.plot(shares, errors)),
        picture(lambda axes: axes.errorbar(bins.said, bins.accuracy, arms, fmt="o")),
        picture(lambda axes: axes.hist(score, bins=50)),
        picture(lambda axes: axes.imshow(matrix)),
    ]
    Path(page).write_text("\n".join(parts))


if __name__ == "__main__":
    main(*sys.argv[1:])
