"""Whether the report's intervals, its cohort flags and the comparison's gate allow for noise."""

import numpy as np
import polars as pl
from scipy.special import expit

import truing
from benchmarks.harness import DATA, Row
from truing.stats.metrics import Ranking

MEASURES = ("ece", "brier", "log_loss", "auc")


def coverage(score, hit, labels, runs, *, weighted=False, seed=0):
    """Give how often each measure's interval holds its value in the whole population."""
    rng, whole = np.random.default_rng(seed), Ranking.of(score, hit)
    weight = np.where(score > np.median(score), 3.0, 1.0) if weighted else np.ones(len(score))
    rows = rng.choice(len(score), runs * labels, p=1 / weight / np.sum(1 / weight))
    samples = Ranking.of(
        score[rows],
        hit[rows],
        weight[rows],
        group=np.arange(runs).repeat(labels),
        groups=runs,
        max_weight=weight.max(),
    )
    covered = {}
    for name in MEASURES:
        truth, found = getattr(whole, name)()[0].estimate, getattr(samples, name)()
        covered[name] = np.mean([each.lower <= truth <= each.upper for each in found if each])
    return covered


def cohort_flags(rng, values, rows, *, bad_error=0.05):
    """Give the values flagged when all sit at a 5% tolerance, but for value 0 at `bad_error`.

    A clean value that is as large as the rest together lets the whole be certified.
    """
    region = np.append(np.arange(values).repeat(rows), np.full(values * rows, values))
    error = np.select([region == 0, region == values], [bad_error, 0], 0.05)
    table = {
        "label": rng.random(len(region)) >= error,
        "probability": np.full(len(region), 0.95),
        "region": region,
    }
    found = truing.evaluate(table, max_error="5%", by="region")
    assert found.certificate.certified
    return [int(each.value) for each in found.cohorts if each.over_tolerance]


def two_models(rng, rows, *, noise=1.0, stretch=1.0, decimals=15):
    """Two honest yes/no models with equally noisy views of each item, unless told otherwise."""
    label = rng.random(rows) < 0.5
    shared = np.where(label, 2.5, -2.5) + rng.normal(size=rows)

    def model(spread, bent):
        seen = shared + rng.normal(0, spread, rows)
        chance = expit(bent * 5 * seen / (1 + spread**2))
        return {"label": label, "probability": chance.round(decimals)}

    return model(1.0, 1.0), model(noise, stretch)


def gate_fails(rng, rows, **candidate):
    prices = {"false_yes": 5, "false_no": 20}
    return not truing.compare(*two_models(rng, rows, **candidate), max_error="2%", **prices).passed


def _real(name, model):
    table = pl.read_parquet(DATA / f"{name}.parquet")
    return table.filter(model=model) if model else table


def _populations():
    for name in ("imdb_with_rechecks", "census_employment_drift", "speaker_verification_rare"):
        table = _real(name, None)
        yield table["probability"].to_numpy(), table["label"].to_numpy() == 1
    for name, model in (("cifar10_with_votes", "resnet-110"), ("banking77_two_models", "logistic")):
        table = _real(name, model)
        right = (table["expected"] == table["predicted"]).to_numpy()
        yield table["confidence"].cast(pl.Float64).to_numpy(), right


def _swapped_gate_fails(rng, first, second, rows):
    """Give each item's two real answers to the sides at random, so that neither is better."""
    some, swap = rng.integers(len(first), size=rows), pl.Series(rng.random(rows) < 0.5)
    a, b = first[some], second[some]
    sides = [
        pl.DataFrame({name: x[name].zip_with(swap, y[name]) for name in a.columns})
        for x, y in ((a, b), (b, a))
    ]
    return not truing.compare(*sides, max_error="2%").passed


def _at_most(what, events):
    share = np.mean(events)
    return Row(what, f"{share:.1%} of {len(events):,}", target="≤ 5%", met=share <= 0.05)


def run(quick):
    rng, runs = np.random.default_rng(0), 10 if quick else 400
    if DATA.exists():
        found = [
            coverage(*population, labels, 100 if quick else 1000, weighted=weighted)
            for population in _populations()
            for labels in (100, 2000)
            for weighted in (False, True)
        ]
        for name in MEASURES:
            worst = min(each[name] for each in found)
            what = f"95% interval of {name}: worst coverage in {len(found)} real settings"
            yield Row(what, f"{worst:.1%}", target="≥ 93%", met=None if quick else worst >= 0.93)
        models = "resnet-110", "densenet-bc-L190-k40"
        columns = "expected", "predicted", "confidence"
        pair = [_real("cifar10_with_votes", m).sort("id").select(columns) for m in models]
        fails = [_swapped_gate_fails(rng, *pair, 2000) for _ in range(runs)]
        yield _at_most("Gate fails between equal mixtures of two real models, 2,000 labels", fails)
    for rows, decimals in ((300, 15), (3000, 15), (3000, 1)):
        fails = [gate_fails(rng, rows, decimals=decimals) for _ in range(runs)]
        what = f"Gate fails between equal simulated models, {rows:,} labels"
        yield _at_most(what + ", scores in tenths" * (decimals == 1), fails)
    for what, worse in (
        ("two points less accurate", {"noise": 1.25}),
        ("overconfident", {"stretch": 3}),
    ):
        caught = np.mean([gate_fails(rng, 3000, **worse) for _ in range(runs // 4)])
        yield Row(f"Gate fails a candidate that is {what}, 3,000 labels", f"{caught:.0%}")
    for values, rows in ((5, 1000), (200, 100)):
        flagged = [bool(cohort_flags(rng, values, rows)) for _ in range(runs)]
        yield _at_most(f"Any of {values} cohorts flagged, all exactly at tolerance", flagged)
    caught = np.mean([0 in cohort_flags(rng, 20, 300, bad_error=0.12) for _ in range(runs // 4)])
    yield Row("A cohort of 300 at 12% against 5% is flagged, among 20", f"{caught:.0%}")
