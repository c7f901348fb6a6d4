import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import binom

import truing
from truing.analysis.certification import certificate_for
from truing.analysis.examples import messages, refunds
from truing.inputs.read import read_scored


def scored(rows, seed=0, truth=lambda odds: odds, **columns):
    """Yes/no rows whose true log-odds are `truth` of the stated ones."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(1, 3, rows)
    label = rng.random(rows) < expit(truth(odds))
    return pl.DataFrame({"label": label, "probability": expit(odds), **columns})


def evidence(policy):
    return policy.evidence["fit"]


def test_a_fit_certifies_what_the_report_does_and_survives_saving(tmp_path):
    table = messages(3000)
    policy, report = (
        truing.fit(table, max_error="2%", model="m-1"),
        truing.evaluate(table, max_error="2%"),
    )
    assert policy.certificate == report.certificate
    routes = truing.apply(policy, table)["route"]
    assert (routes == "automate").mean() == pytest.approx(policy.certificate.automation_rate)
    policy.save(tmp_path / "policy.json")
    assert truing.Policy.load(tmp_path / "policy.json") == policy


def test_a_map_is_used_only_if_it_helps_on_unseen_labels():
    bent = truing.fit(scored(4000, truth=lambda odds: odds / 2))
    assert bent.calibration.slope == pytest.approx(0.5, abs=0.05)
    assert evidence(bent)["calibration"]["gain"]["lower"] > 0
    overfitted = truing.fit(scored(300), method="isotonic")
    assert overfitted.calibration.method == "none"
    assert evidence(overfitted)["calibration"]["gain"]["estimate"] < 0


def test_a_map_is_said_to_help_only_if_its_gain_is_more_than_chance():
    slight, clear = (truing.fit(scored(4000, truth=lambda x, k=k: x * k)) for k in (0.8, 0.5))
    gain = evidence(slight)["calibration"]["gain"]
    assert gain["lower"] < 0 < gain["estimate"]
    assert "its gain may be chance" in " ".join(str(slight).split())
    assert "Platt scaling helps" in " ".join(str(clear).split())
    unused = truing.fit(scored(300), method="isotonic")
    assert evidence(unused)["calibration"]["gain"]["upper"] > 0
    assert "is not shown to help" in " ".join(str(unused).split())


def test_the_latest_rows_are_held_back_and_cannot_move_the_fit():
    days = np.repeat(np.datetime64("2027-01-01") + np.arange(10), 300)
    table = scored(3000, truth=lambda odds: odds / 3, time=days).sample(
        fraction=1, shuffle=True, seed=1
    )
    late = pl.col("time") >= np.datetime64("2027-01-08")
    changed = table.with_columns(label=pl.col("label") | (late & (pl.col("probability") < 0.01)))
    first, second = (
        truing.fit(each, min_recall="90%", held_back="30%") for each in (table, changed)
    )
    assert (evidence(first)["held_back_since"], evidence(first)["held_back"]) == ("2027-01-08", 900)
    assert (first.rule, first.calibration) == (second.rule, second.calibration)


def test_a_suggestion_is_hidden_where_it_is_right_too_seldom():
    table = scored(60_000, truth=lambda odds: odds / 2)
    for floor in (0.7, 0.9):
        wanted = floor**2 / (
            floor**2 + (1 - floor) ** 2
        )  # the stated odds are the true ones squared
        assert truing.fit(table, min_accuracy=floor).suggest_at == pytest.approx(wanted, abs=0.03)
    assert truing.fit(scored(2000, truth=lambda odds: 0 * odds)).suggest_at is None


def test_tolerances_per_scope_share_the_risk():
    rng, runs, any_wrong = np.random.default_rng(1), 150, 0
    table = {"probability": [0.9] * 2400, "branch": [f"b{at % 8}" for at in range(2400)]}
    read = read_scored(table | {"label": [0, 1] * 1200}, cohorts=("branch",))
    for _ in range(runs):
        right = rng.random(2400) > 0.101
        truth = replace(read.expected, codes=right.astype(np.int32))
        rows = replace(read, expected=truth, correct=right.astype(float))
        any_wrong += certificate_for(rows, "branch:*=10%").certified
    assert any_wrong <= binom.ppf(0.999, runs, 0.05)  # at 5% each it would be a quarter of runs


def test_each_answer_keeps_its_own_tolerance():
    table = refunds(30_000)
    policy = truing.fit(table, max_error={"Approve": "1%", "deny": "15%"})
    acted = truing.apply(policy, refunds(100_000, seed=9)).filter(route="automate")
    wrong = dict(acted.group_by("answer").agg((pl.col("label") != pl.col("answer")).mean()).rows())
    assert 0.005 < wrong["approve"] < 0.01 < 0.05 < wrong["deny"] < 0.15


@pytest.mark.parametrize(
    "rule",
    [
        {"false_yes": 5, "false_no": 20},
        {"capacity": 12},
        {"capacity": 12, "top_k": True},
        {"capacity": 12, "false_yes": 5, "false_no": 20},
        {"min_recall": "20%", "flag": "deny"},
        {"max_false_alarm": "1%", "flag": "deny"},
        {"threshold": 0.6},
    ],
)
def test_a_tolerance_caps_every_rule(rule):
    table, fresh = refunds(12_000).drop("customer"), refunds(60_000, seed=9)
    errors = []
    for cap in (None, "1%"):
        policy = truing.fit(table, max_error=cap, **rule)
        acted = truing.apply(policy, fresh).filter(route="automate")
        errors.append((acted["answer"] != acted["label"]).mean())
        assert policy.certified == bool(cap or "flag" in rule)
        assert len(acted) > 25_000
    assert errors[1] < 0.01 < errors[0]


@pytest.mark.parametrize(
    "rule",
    [
        {"min_recall": "90%"},
        {"max_false_alarm": "10%"},
        {"false_yes": 20, "false_no": 20, "review_cost": 2},
    ],
)
def test_the_labels_that_shaped_a_rule_do_not_certify_it(rule):
    days = np.repeat(np.datetime64("2027-01-01") + np.arange(10), 300)
    table = scored(3000, time=days)
    policy = truing.fit(table, max_error="5%", **rule)
    held = table.filter(pl.col("time") >= np.datetime64(evidence(policy)["held_back_since"]))
    automated = truing.apply(policy, held).filter(route="automate")
    [limit] = policy.certificate.limits
    assert (limit.items, limit.error.total) == (1500, len(automated))


def test_recall_and_false_alarms_hold_on_fresh_rows():
    table, fresh = scored(20_000), scored(50_000, seed=1)
    recall = truing.apply(truing.fit(table, min_recall="95%"), fresh).filter("label")
    alarms = truing.apply(truing.fit(table, max_false_alarm="2%"), fresh).filter(~pl.col("label"))
    assert (recall["answer"] == "yes").mean() == pytest.approx(0.95, abs=0.01)
    assert (alarms["answer"] == "yes").mean() == pytest.approx(0.02, abs=0.007)


def test_the_counts_reconcile_with_open_labels_and_refusals():
    rng = np.random.default_rng(2)
    table = scored(
        3000, sampled=rng.random(3000) < 0.9, region=rng.choice(["n", "s"], 3000)
    ).with_columns(
        label=pl.when(pl.col("sampled") & (rng.random(3000) < 0.9)).then("label"),
        probability=pl.when(pl.Series(rng.random(3000) < 0.97)).then("probability"),
    )
    [seen] = evidence(truing.fit(table, min_recall="80%", by="region"))["replays"]
    parts = [seen[name] for name in ("labelled", "pending", "unlabelled", "refusals")]
    assert (sum(parts), min(parts) > 0) == (seen["eligible"], True)
    for alerts in (seen["alerts"], *seen["cohorts"]):
        parts = [alerts[name] for name in ("true_positives", "false_positives", "unresolved")]
        assert (sum(parts), min(parts) > 0) == (alerts["flagged"], True)
    assert sum(each["flagged"] for each in seen["cohorts"]) == seen["alerts"]["flagged"]


def test_capacity_is_replayed_day_by_day_in_both_forms():
    alerts = [2] * 7 + [5, 0, 4]
    table = {
        "time": [f"2027-01-{day + 1:02}" for day in range(10) for _ in range(10)],
        "probability": [0.9 if row < count else 0.1 for count in alerts for row in range(10)],
    }
    nothing_else = {"review": {"second_review_rate": 0, "seeds_per_week": 0}}
    policy = truing.fit(table, capacity=2, audit_rate=0, settings=nothing_else)
    fixed, ranked = (each["workload"] for each in evidence(policy)["replays"])
    assert (fixed["reviews"], fixed["backlog"], fixed["overflow_days"]) == ([5, 0, 4], [3, 1, 3], 2)
    assert (ranked["reviews"], ranked["backlog"], ranked["overflow_days"]) == (
        [2, 2, 2],
        [0, 0, 0],
        0,
    )


def test_prices_find_a_cut_that_a_fixed_grid_would_miss():
    table = {"probability": np.repeat([0, 0.991, 0.993, 1], 10), "label": [0] * 20 + [1] * 20}
    policy = truing.fit(table, false_yes=1, false_no=1)
    assert [policy.decide(probability=p).answer for p in (0.991, 0.993)] == ["no", "yes"]


def test_the_cost_on_held_back_rows_is_what_the_decisions_cost():
    table = refunds(6000).drop("customer")
    policy = truing.fit(table, false_yes="amount", false_no=20, review_cost=2)
    held = table.filter(pl.col("time") >= np.datetime64(evidence(policy)["held_back_since"]))
    error = pl.when(answer="approve").then("amount").otherwise(20) * (
        pl.col("answer") != pl.col("label")
    )
    paid = (
        truing.apply(policy, held)
        .select(pl.when(route="automate").then(error).otherwise(2).mean())
        .item()
    )
    spending = evidence(policy)["replays"][0]["spending"]
    assert spending["per_item"]["estimate"] == pytest.approx(paid)
    assert paid < min(*spending["curve"], spending["raw_answers"])


@pytest.mark.parametrize(("large", "verdict"), [(2000, "own_calibration"), (110, "not_automated")])
def test_an_amount_band_that_is_off_is_treated_apart(large, verdict):
    amount = np.r_[np.full(large, 900.0), np.full(20_000, 10.0)]
    table = scored(len(amount), truth=lambda odds: odds - 3 * (amount > 500), amount=amount)
    policy = truing.fit(table, false_yes="amount", false_no=900, amount_bands=[500], method="none")
    assert [band["verdict"] for band in evidence(policy)["amount_bands"]] == ["calibrated", verdict]
    assert policy.decide(probability=0.8, amount=10)[:2] == ("automate", "yes")
    assert policy.decide(probability=0.8, amount=900)[:2] != ("automate", "yes")


def test_prices_and_two_rates_need_no_file(cli):
    words = [
        "fit",
        "--false-yes",
        "5",
        "--false-no",
        "20",
        "--trained-rate",
        "50%",
        "--actual-rate",
        "92%",
    ]
    policy = truing.Policy.from_json(cli(*words, "--json").stdout)
    assert [policy.decide(probability=p).answer for p in (0.021, 0.022)] == ["no", "yes"]
    assert "uncertified" in cli(*words).stdout


def test_a_cost_matrix_is_read_from_a_file(tmp_path, real_data):
    table = pl.read_parquet(real_data("cifar10_with_votes")).filter(model="resnet-110")
    labels = sorted(table["expected"].unique())
    prices = {a: [0 if t == a else 50 if t == "cat" else 1 for t in labels] for a in labels}
    pl.DataFrame({"truth": labels, **prices}).write_csv(tmp_path / "prices.csv", separator=";")
    policy = truing.fit(table, cost_matrix=tmp_path / "prices.csv")
    spending = evidence(policy)["replays"][0]["spending"]
    assert policy.calibration.method == "temperature"
    assert spending["per_item"]["estimate"] < spending["raw_answers"] / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_eror": "2%"}, "Did you mean 'max_error'"),
        ({"max_error": 2}, "write 2%"),
        ({"max_error": "region:nort=1%"}, "Did you mean 'north'"),
        ({"max_error": "aprove=1%"}, "Did you mean 'approve'"),
        ({"max_error": "customer:*=1%"}, "limit is 200"),
        ({"max_error": ["deny=1%", "region:north=1%"]}, "more than one way"),
        ({"capacity": 5, "min_recall": 0.9}, "one rule"),
        ({"capacity": 5, "audit_rate": "90%"}, "no room for reviews"),
        ({"capacity": 5, "top_k": True, "error_cost": 1}, "cannot weigh prices"),
        ({"threshold": 0.9, "audit_rate": 0}, "audit_rate needs a capacity"),
        (
            {"capacity": 5, "question": "b", "settings": {"questions": {"a": {"kind": "yes_no"}}}},
            "no question 'b'",
        ),
        ({"capacity": 5, "time": ""}, "needs a time"),
        ({"false_yes": 5}, "both need a price"),
        ({"method": "temperature"}, "p_<label>"),
        ({"trained_rate": 0.5}, "both trained_rate and actual_rate"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(options, message):
    with pytest.raises(truing.InputError, match=message):
        truing.fit(refunds(1000), **options)


def test_the_command_never_writes_over_its_input(cli, tmp_path):
    path = tmp_path / "rows.csv"
    scored(100).write_csv(path)
    assert "would be overwritten" in cli("fit", path, "-o", path, status=2).output
    assert len(pl.read_csv(path)) == 100


@pytest.mark.parametrize(
    "words",
    [
        "--max-error 0.01%",
        "--max-error approve=1% --max-error deny=1%",
        "--false-yes amount --false-no 20 --by region",
        "--capacity 17 --top-k --max-error 3%",
        "--max-false-alarm 0% --flag deny",
    ],
)
def test_every_rule_is_shown_as_text_and_as_a_page(cli, examples, tmp_path, words):
    files = "-o", tmp_path / "p.json", "--full", "--html", tmp_path / "p.html"
    text = cli("fit", examples / "refunds.csv", *words.split(), *files).stdout
    assert "Calibration" in text
    assert "Calibration" in (tmp_path / "p.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "p.json").read_text())["format"] == 2


def test_labels_that_follow_the_score_make_no_policy_unless_they_are_weighted():
    rng, table = np.random.default_rng(3), scored(20_000)
    chance = np.where((table["probability"] - 0.5).abs() > 0.45, 0.2, 0.02)
    table = table.with_columns(label=pl.when(pl.Series(rng.random(20_000) < chance)).then("label"))
    with pytest.raises(truing.InputError, match="not a random sample"):
        truing.fit(table, max_error="5%")
    assert truing.fit(table.with_columns(inclusion_probability=chance), max_error="5%").certified


@pytest.mark.parametrize(
    "options",
    [
        {"seed": -1},
        {"capacity": "47"},
        {"max_weight": "heavy"},
        {"flag": "no"},
        {"by": "label"},
        {"amount_bands": [50], "false_yes": 5, "false_no": 20},
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(options):
    with pytest.raises(truing.InputError, match=next(iter(options))):
        truing.fit({"probability": [0.9, 0.2], "label": [1, 0]}, **options)


def test_the_policy_is_not_written_over_the_cost_matrix(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "costs.csv").write_text(prices := "truth,no,yes\nno,0,5\nyes,20,0\n")
    cli("fit", "--cost-matrix", "costs.csv", "-o", "costs.csv", status=2)
    assert (tmp_path / "costs.csv").read_text() == prices


def test_an_edited_threshold_is_not_ignored(tmp_path):
    policy = truing.fit({"probability": [0.9, 0.1] * 150, "label": [1, 0] * 150}, max_error="2%")
    fields = policy.to_dict()
    fields["certificate"]["threshold"] = 0.99
    (tmp_path / "policy.json").write_text(json.dumps(fields))
    with pytest.raises(truing.InputError, match="has been edited"):
        truing.Policy.load(tmp_path / "policy.json")


@pytest.mark.parametrize(
    "audits",
    [
        {"audit_multipliers": {"Region:north": 4}},
        {"audit_multipliers": {"region:north": 4}, "audit_by": "region"},
        {"audit_multipliers": {"region:north": 30}, "new_source": {}},
        {"new_source": {"times": 2}},
    ],
)
def test_a_capacity_counts_the_audits_that_a_ledger_draws(audits, open_ledger, clock, tmp_path):
    region = np.tile(["North", "south", "south", "south", None], 200)
    day = scored(1000, id=range(1000), region=region.tolist(), source=["app"] * 1000)
    settings = {"questions": {"q": {"kind": "yes_no", **audits}}}
    table = day.with_columns(time=pl.lit("2027-01-01"))
    [seen, _] = evidence(truing.fit(table.drop("id"), capacity=900, settings=settings))["replays"]
    ledger = open_ledger(settings=None)
    ledger.configure(settings)
    ledger.decide_many("q", day.with_columns(pl.col("id") + 1000), model="m")
    clock.advance(days=1)
    ledger.decide_many("q", day, model="m")
    ledger.export(path := tmp_path / "cases.parquet")
    chance = pl.read_parquet(path)["inclusion_probability"].tail(1000).mean()
    tasks = seen["workload"]["mean_tasks"]
    assert chance > 0.04
    assert tasks["audits"] / seen["eligible"] == pytest.approx(chance, rel=0.05)


def test_the_settings_say_what_is_asked_and_which_cohorts_are_needed():
    table = scored(300, time=["2027-01-01"] * 300)
    table = table.with_columns(pl.col("label").replace_strict({True: "pay", False: "hold"}))
    asked = {"kind": "yes_no", "labels": ["hold", "pay"]}
    policy = truing.fit(table, capacity=60, settings={"questions": {"q": asked}})
    assert policy.question.labels == ("hold", "pay")
    asked["audit_multipliers"] = {"region:north": 4}
    with pytest.raises(truing.InputError, match="by their 'region'"):
        truing.fit(table, capacity=60, settings={"questions": {"q": asked}})


def overstated_fraud(rows=6000):
    """A model that was trained on far more fraud than there is."""
    rng = np.random.default_rng(0)
    odds = rng.normal(-4, 3, rows)
    label = rng.random(rows) < expit(odds - 3)
    days = np.datetime64("2026-01-01") + np.arange(rows) // 100
    columns = {"label": label, "probability": expit(odds), "time": days}
    return pl.DataFrame(columns).with_columns(amount=rng.lognormal(3, 0.3, rows))


@pytest.mark.parametrize(
    "goal",
    [
        {"false_yes": 20, "false_no": "amount", "review_cost": 2},
        {"false_yes": 20, "false_no": "amount", "capacity": 12},
        {"capacity": 20},
        {"capacity": 20, "top_k": True},
        {"min_recall": "90%"},
        {"threshold": 0.97},
        {"max_error": ["no=1%", "yes=5%"]},
    ],
    ids=lambda goal: "+".join(goal),
)
def test_suggestions_are_judged_on_the_items_that_reach_people(goal):
    table = overstated_fraud()
    policy = truing.fit(table, **goal)
    lower, routed = evidence(policy)["lower_threshold"], truing.apply(policy, table)
    shown = routed.filter(route="suggest")
    right = (shown["answer"] == "yes") == shown["label"]
    assert len(shown) == 0 or right.mean() > 0.68
    assert lower["shown_accuracy"]["total"] == pytest.approx(0.3 * len(shown), rel=0.1, abs=10)
    if "max_error" in goal:
        report = truing.evaluate(table, **goal)
        assert json.loads(report.to_json())["lower_threshold"] == lower


def test_a_few_lucky_labels_at_the_top_show_no_suggestions():
    label = np.arange(300) % 3 == 0
    label[-10:] = True
    table = {"label": label, "probability": np.linspace(0.5, 0.95, 300)}
    assert all(truing.fit(table, threshold=at).suggest_at is None for at in (0.95, 0.99))


@pytest.mark.parametrize(
    "goal", [{"false_yes": 20, "false_no": "amount", "review_cost": 2}, {"threshold": 0.97}]
)
def test_what_a_rule_recalls_and_what_slips_through_add_up(goal):
    policy = truing.fit(overstated_fraud(), **goal)
    recall = evidence(policy)["replays"][0]["alerts"]["recall"]
    slipped = evidence(policy)["rare"]["slipped"]
    assert recall["count"] + slipped["count"] == recall["total"] == slipped["total"]
    assert "or goes to a person" in " ".join(str(policy).split())


def test_a_fit_and_a_report_list_the_same_errors_under_a_ranker():
    table = messages(3000)
    wrong = (table["expected"] != table["predicted"]).to_numpy()
    table = table.with_columns(doubt=wrong ^ (np.random.default_rng(0).random(3000) < 0.05))
    asked = {"max_error": "1%", "signals": "doubt"}
    policy, report = truing.fit(table, **asked), truing.evaluate(table, **asked)
    assert policy.ranker
    listed = json.loads(report.to_json())["automated"]["answers"]
    assert evidence(policy)["automated_errors"] == listed
