"""Calibration, certification and single decisions beside scikit-learn and MAPIE; `truing fit`."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from mapie.risk_control import BinaryClassificationController
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import truing
from benchmarks.harness import TRUING, Row, best_of, cached, duration, faster, process, within
from benchmarks.inputs import choice_file, yes_no_frame


def _dated_file(rows):
    """Yes/no rows over a hundred days, with amounts."""

    def make(path):
        rng = np.random.default_rng(1)
        days = np.datetime64("2027-01-01") + np.arange(rows) * 100 // rows
        yes_no_frame(rows).with_columns(
            time=days, amount=rng.lognormal(3, 1, rows).round(2)
        ).write_csv(path)

    return cached(f"dated-{rows}.csv", make)


def _model(rows):
    """An overconfident classifier whose only feature is its own log-odds, and its outcomes."""
    rng = np.random.default_rng(rows)
    odds = rng.normal(3, 2.5, (rows, 1))
    label = (rng.random(rows) < expit(0.8 * odds[:, 0])).astype(int)
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    model.coef_[:], model.intercept_[:] = 1, 0
    return FrozenEstimator(model), odds, expit(odds[:, 0]), label


def _mapie(score, label):
    controller = BinaryClassificationController(
        lambda x: np.column_stack([1 - x, x]),
        risk="precision",
        target_level=0.98,
        confidence_level=0.95,
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(score, label)


def _in_process(rows, targets):
    model, odds, score, label = _model(rows)
    # With a frozen model there is nothing to cross-validate, so two folds are its quickest set-up.
    for method, name, target in (("platt", "sigmoid", 8), ("isotonic", "isotonic", None)):
        yield faster(
            f"`calibrate`, {method}, {rows:,} rows",
            best_of(lambda method=method: truing.calibrate(score, label, method=method), repeat=5),
            "`CalibratedClassifierCV`",
            best_of(
                lambda name=name: CalibratedClassifierCV(model, method=name, cv=2).fit(odds, label)
            ),
            at_least=targets and target,
        )
    yield faster(
        f"`certify`, {rows:,} rows",
        best_of(lambda: truing.certify(score, label, max_error=0.02), repeat=5),
        "MAPIE",
        best_of(lambda: _mapie(score, label), repeat=1 if targets else 3),
        at_least=targets and 20,
    )


def _one_item():
    model, odds, score, label = _model(5000)
    policy = truing.fit({"label": label, "probability": score}, max_error="2%")
    theirs = CalibratedClassifierCV(model).fit(odds, label)
    return faster(
        "`Policy.decide`, one item",
        best_of(lambda: policy.decide(probability=0.93), repeat=5, number=5000),
        "`CalibratedClassifierCV.predict_proba`",
        best_of(lambda: theirs.predict_proba(odds[:1]), repeat=5, number=200),
        at_least=20,
    )


def _commands(small, large):
    cases = {
        "--max-error 2%": choice_file,
        "--false-yes amount --false-no 20": _dated_file,
        "--capacity 47 --audit-rate 0": _dated_file,
    }
    with tempfile.TemporaryDirectory() as folder:
        for words, file in cases.items():
            command = [*TRUING, "fit", *words.split(), "-o", Path(folder, "policy.json")]
            runs = {rows: process(*command, file(rows)) for rows in (small, large // 10, large)}
            yield Row(f"`truing fit {words}`, {small:,} rows", duration(runs[small][0]))
            what = f"`truing fit {words}`, {large:,} rows, {runs[large][1]:,.0f} MB"
            yield within(
                what, runs[large][0], "a tenth of the rows", runs[large // 10][0], at_most=12
            )


def run(quick):
    yield from _in_process(2000, None)
    yield from _in_process(100_000 if quick else 1_000_000, not quick)
    yield _one_item()
    yield from _commands(10_000, 1_000_000 if quick else 10_000_000)
    for words in ("--help", "plan --max-error 1%"):
        yield Row(f"`truing {words}`", duration(process(*TRUING, *words.split(), repeat=3)[0]))
