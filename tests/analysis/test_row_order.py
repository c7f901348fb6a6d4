"""The same rows in any order give the same policy and the same figures."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

import truing
from truing.analysis.holdout import random_rows
from truing.analysis.row_order import key_of, sorted_by

PRICES = {"false_yes": 5, "false_no": "amount", "review_cost": 2}
SIGNALS = {"max_error": "10%", "signals": "check,region,answer"}
FITS = {
    "a tolerance": ("yes_no", {"max_error": "10%"}),
    "by cohort": ("choice", {"max_error": "region:*=15%"}),
    "signals": ("choice", SIGNALS),
    "a field's length": ("field", {"max_error": "10%", "signals": "length"}),
    "prices": ("yes_no", {**PRICES, "by": "region"}),
    "prices within a tolerance": ("yes_no", PRICES | SIGNALS),
    "a recall floor": ("yes_no", {"min_recall": "80%", "held_back": "40%"}),
    "a capacity": ("yes_no", {"capacity": 30, "top_k": True}),
    "vectors": ("choice", {"method": "temperature"}),
}


def table_of(kind, seed, *, related, dated, rows=600):
    """Rows without ids, many of which tie on the score, and some on everything."""
    rng = np.random.default_rng(seed)
    if kind == "yes_no":
        odds = rng.normal(0, 4, rows).round()
        label = rng.random(rows) < expit(odds)
        columns, right = {"probability": expit(odds), "label": label}, label == (odds >= 0)
    elif kind == "choice":
        vectors = softmax(rng.normal(0, 4, (rows, 3)).round(), axis=1)
        truth = (rng.random((rows, 1)) > vectors.cumsum(axis=1)[:, :2]).sum(axis=1)
        columns = {f"p_{name}": vectors[:, at] for at, name in enumerate("abc")}
        columns["expected"], right = np.array([*"abc"])[truth], truth == vectors.argmax(axis=1)
    else:
        value, confidence = 7 ** rng.integers(1, 20, rows), rng.choice([0.8, 0.9, 0.99], rows)
        right = rng.random(rows) < np.where(value < 10**12, 0.99, confidence - 0.4)
        columns = {"predicted": value, "expected": value + ~right, "confidence": confidence}
    columns["check"] = right ^ (rng.random(rows) < 0.1)
    columns["region"] = rng.choice(["north", "south"], rows)
    columns["amount"] = rng.choice([5, 50], rows)
    if related:
        columns["document"] = [f"d{n}" if n > 20 else None for n in rng.integers(0, 300, rows)]
    if dated:
        columns["time"] = [date(2026, 1, 1) + timedelta(int(n)) for n in rng.integers(0, 8, rows)]
    return pl.DataFrame(columns)


def figures(result, number):
    """Give a result without its examples of rows, which are named by their places."""
    examples = ("confidently_wrong", "worst_broken", "worst_fixed")
    return json.loads(
        result.to_json(),
        parse_float=number,
        object_hook=lambda found: {k: v for k, v in found.items() if k not in examples},
    )


def same_figures(first, second):
    roughly = figures(second, lambda text: pytest.approx(float(text), abs=1e-6))
    assert figures(first, float) == roughly


@pytest.mark.parametrize("goal", FITS)
@given(seed=st.integers(0, 999), related=st.booleans(), dated=st.booleans())
@settings(max_examples=5, deadline=None, derandomize=True)
def test_a_policy_does_not_depend_on_the_order_of_the_rows(goal, seed, related, dated):
    kind, options = FITS[goal]
    table = table_of(kind, seed, related=related, dated=dated or "capacity" in options)
    options = options | ({"kind": kind} if kind == "field" else {})
    shuffled, policy = (
        table.sample(fraction=1, shuffle=True, seed=seed),
        truing.fit(table, **options),
    )
    assert truing.fit(shuffled, **options) == policy
    with pytest.MonkeyPatch.context() as patch:  # as a large table, whose rows stay where they are
        patch.setattr("truing.analysis.fit.fit._CHEAP_TO_REORDER", 0)
        same_figures(policy, truing.fit(shuffled, **options))


@given(seed=st.integers(0, 999), related=st.booleans(), dated=st.booleans())
@settings(max_examples=5, deadline=None, derandomize=True)
def test_nor_does_a_report_or_a_comparison(seed, related, dated):
    table = table_of("choice", seed, related=related, dated=dated).with_row_index("id")
    other = table.with_columns(p_a="p_b", p_b="p_a")
    shuffled = table.sample(fraction=1, shuffle=True, seed=seed)
    for options in ({}, SIGNALS | {"by": "region"}):
        same_figures(truing.evaluate(table, **options), truing.evaluate(shuffled, **options))
    same_figures(
        truing.compare(table, other, max_error="10%"),
        truing.compare(shuffled, other.reverse(), max_error="10%"),
    )


def test_rows_that_are_alike_are_still_held_back_one_by_one():
    wrong = np.arange(20_000) < 2000
    held = random_rows(np.ones_like(wrong), [key_of(wrong)])
    assert [held[wrong].mean(), held[~wrong].mean()] == pytest.approx([0.3, 0.3], abs=0.03)


@given(st.lists(st.tuples(st.integers(0, 99), st.sampled_from([0, 1, 2**63, 2**64 - 1]))))
def test_keys_are_sorted_exactly_even_where_they_differ_only_in_their_last_bits(rows):
    first, second = np.array(rows, dtype=np.uint64).reshape(-1, 2).T
    assert sorted_by([first, second]).tolist() == np.lexsort((second, first)).tolist()
