"""Kappa and alpha against published values, their intervals' coverage, and careless reviewers."""

import numpy as np
import polars as pl

import truing
from benchmarks.evidence.counts import coverage_row
from benchmarks.harness import DATA, Row


def reference_values():
    """Give each statistic's name, our value and the printed one."""

    def measure(example, **options):
        path = DATA / "agreement_reference.parquet"
        return truing.reviewers(path, where={"example": example}, **options).questions[0]

    levels = {"nominal": "0.743", "ordinal": "0.815", "interval": "0.849", "ratio": "0.797"}
    for level, printed in levels.items():
        found = measure("krippendorff", level=level).alpha
        yield f"Krippendorff's example, {level} alpha", found.estimate, printed
    yield "Fleiss (1971), kappa", measure("fleiss_1971").fleiss.estimate, "0.4302445"
    fields = ("estimate", "standard_error", "normal_lower", "normal_upper")
    for weights, values in (
        (None, "0.4842 0.1380 0.2137 0.7547"),
        ("linear", "0.4701 0.1457 0.1845 0.7558"),
    ):
        found = measure("cohen_sas", weights=weights).pairs[0].kappa
        for field, printed in zip(fields, values.split(), strict=True):
            yield f"SAS example, {found.name}: {field}", getattr(found, field), printed
    found = measure("anaesthetists", level="ordinal")
    yield "Anaesthetists, Fleiss' kappa", found.fleiss.estimate, "0.582435"
    yield "Anaesthetists, ordinal alpha", found.alpha.estimate, "0.811892"
    yield "Anaesthetists, nominal alpha", measure("anaesthetists").alpha.estimate, "0.584291"


def coverage(rng, items, shares, true, runs, people=2):
    """How often our interval and the textbook's hold, among the runs that define the statistic."""
    held = []
    for _ in range(runs):
        common = rng.choice(len(shares), items, p=shares)
        own = rng.choice(len(shares), (people, items), p=shares)
        answers = np.where(rng.random((people, items)) < true**0.5, common, own)
        if people == 2:
            found = truing.kappa(*answers)
        else:
            found = truing.alpha(np.tile(np.arange(items), people), answers.ravel())
        if found.estimate is not None:
            textbook = found.normal_lower <= true <= found.normal_upper
            held.append((found.lower <= true <= found.upper, textbook))
    return np.mean(held, axis=0)


def run(quick):
    for name, value, printed in reference_values():
        ours = f"{value:.{len(printed) - 2}f}"
        yield Row(name, ours, printed, target="to the printed digit", met=ours == printed)
    rng, runs = np.random.default_rng(6), 20 if quick else 1000
    for name, people in (("Kappa", 2), ("Alpha for 4 reviewers", 4)):
        found = [
            coverage(rng, items, shares, true, runs, people)
            for items in (30, 300)
            for shares in ([0.5, 0.5], [0.95, 0.05], [0.4, 0.3, 0.2, 0.1])
            for true in (0.3, 0.8, 0.97)
        ]
        ours, textbook = np.min(found, axis=0)
        what = f"{name}, worst of {len(found)} settings"
        yield coverage_row(what, ours, runs, "Textbook interval", textbook)
    crowd = pl.read_parquet(DATA / "crowd_ratings_timed.parquet").filter(task="weather")
    for how, table in (("with", crowd), ("without", crowd.drop("truth"))):
        named = truing.reviewers(table).careless
        met = {"74", "27"} <= set(named) and "79" not in named
        what = f"Weather reviewers named, of 110, {how} known answers"
        yield Row(what, ", ".join(named), target="74 and 27, not 79", met=met)
