import numpy as np
import polars as pl
import pytest
from scipy import stats

import truing
from tests.ledgers import one_question, query
from truing.policy.scopes import Scopes
from truing.store.controls.stored import set_audit_floors
from truing.store.draws import Draws


def live(open_ledger, **settings):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(model="m", threshold=0.9, **settings))
    return ledger


def send(ledger, name, sources):
    """Decide a day's items from these sources, and give each source's inclusion probability."""
    source = [each for each, items in sources.items() for _ in range(items)]
    ids = [f"{name}-{n}" for n in range(len(source))]
    table = {"id": ids, "probability": np.linspace(0, 1, len(ids)), "source": source}
    ledger.decide_many("q", table, model="m")
    return {each: ledger.decision("q", ids[source.index(each)]).inclusion for each in sources}


def test_draws_are_even_repeatable_and_unrelated_between_keys():
    names = [f"t-{n}" for n in range(20_000)]
    first, second = (Draws(key).many(names) for key in (b"one", b"two"))
    assert first[:50].tolist() == [Draws(b"one").one(name) for name in names[:50]]
    assert stats.kstest(first, "uniform").pvalue > 0.01
    for other in (second, np.roll(first, 1)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.02


def test_each_ledger_has_its_own_secret():
    secrets = [query(truing.open(":memory:"), "SELECT secret FROM ledger") for _ in range(2)]
    assert secrets[0] != secrets[1]


def test_all_routes_are_drawn_at_the_recorded_rate_and_fields_together(open_ledger):
    ledger, size = open_ledger(), 20_000
    scores = pl.DataFrame({"id": range(size), "confidence": np.linspace(0.5, 1, size)})
    fields = ledger.decide_many("total", scores.with_columns(predicted=pl.lit("1")), model="m-1")
    urgent = ledger.decide_many("urgent", scores.rename({"confidence": "probability"}), model="m-1")
    assert fields["audited"].equals(urgent["audited"])
    by_route = urgent.group_by("route").agg(pl.col("audited").sum(), pl.len())
    assert len(by_route) == 3
    for _, drawn, items in by_route.rows():
        assert stats.binomtest(drawn, items, 0.03).pvalue > 0.001


def test_multipliers_and_a_sources_first_month(open_ledger, clock):
    ledger = live(open_ledger, audit_multipliers={"Source:Notice": 3}, new_source={"times": 2})
    assert send(ledger, "a", {"app": 5, "notice": 5}) == pytest.approx(
        {"app": 0.06, "notice": 0.18}
    )
    clock.advance(days=29)
    assert send(ledger, "b", {"app": 5})["app"] == 0.06
    clock.advance(days=1)
    rates = send(ledger, "c", {"app": 5, "notice": 5, "fax": 5})
    assert rates == pytest.approx({"app": 0.03, "notice": 0.09, "fax": 0.06})
    assert query(ledger, "SELECT DISTINCT base_rate FROM decisions") == [(0.03,)]
    assert ledger.verify().ok


def test_a_multiplier_cannot_make_an_item_stand_for_less_than_itself(open_ledger):
    ledger = live(open_ledger, audit_rate="50%", audit_multipliers={"source:notice": 4})
    assert send(ledger, "a", {"app": 5, "notice": 5}) == {"app": 0.5, "notice": 1}


def test_a_monthly_number_is_shared_evenly_among_strata(open_ledger, clock):
    ledger = live(open_ledger, audits_per_month=900, audit_by="source")
    sources = {"big": 900, "mid": 97, "rare": 3}
    for day in range(3):
        rates = send(ledger, day, sources)
        daily = {source: rates[source] * items for source, items in sources.items()}
        assert sum(daily.values()) == pytest.approx(900 / 30.44, rel=0.01)
        clock.advance(days=1)
    assert rates["rare"] == 1
    assert daily["big"] == pytest.approx(daily["mid"])
    assert query(ledger, "SELECT count(*) FROM decisions WHERE base_rate > inclusion") == [(0,)]
    assert ledger.verify().ok


def test_a_monthly_number_does_not_audit_a_whole_first_day(open_ledger):
    ledger = live(open_ledger, audits_per_month=300)
    expected = sum(
        ledger.decide("q", item=n, model="m", probability=1).inclusion for n in range(2000)
    )
    assert 10 < expected < 150


def test_a_raised_rate_holds_in_its_scope_only(open_ledger):
    ledger = live(open_ledger, max_error={"*": "5%", "source:scan": "1%"})
    ledger.database.write(
        set_audit_floors, "q", 1, Scopes(default=0, cohort="source", each={"scan": 0.5}), 0
    )
    assert send(ledger, "a", {"scan": 2, "app": 2}) == {"scan": 0.5, "app": 0.03}
    assert ledger.verify().ok
