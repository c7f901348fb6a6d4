"""The loop under a floor on recall or a ceiling on false alarms."""

import tomllib
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from scipy.special import expit

import truing
from benchmarks.evidence._chargebacks import RECALL_FLOOR, recall_from_chargebacks
from benchmarks.populations import INVENTED
from tests.analysis.test_flags import false_alarms, payments, recall
from tests.loop.office import OWNER, PLAIN_REVIEW, Office, kinds
from truing.errors import ConflictError, InputError
from truing.evidence.manifest import check_pack


class Payments(Office):
    """A fifth of the items are a yes, so that few are needed. `yes` and `no` are mean log-odds."""

    @staticmethod
    def settings(lines, more=""):
        rate = "" if "audit_rate" in lines else 'audit_rate = "50%"'
        return f'[questions.q]\nkind = "yes_no"\n{rate}\n{lines}\n{more}\n{PLAIN_REVIEW}'

    def items(self, size, *, yes=2, no=-2):
        label = self.rng.random(size) < 0.2
        ids = [f"i-{len(self.truth) + at}" for at in range(size)]
        self.truth |= dict(zip(ids, np.where(label, "yes", "no").tolist(), strict=True))
        score = expit(self.rng.normal(np.where(label, yes, no), 2))
        return pl.DataFrame({"id": ids, "probability": score})

    def publish(self, size=5000, **goal):
        policy = truing.fit(payments(size, rate=0.2), **goal)
        self.ledger.publish("q", policy, model="m-1", **OWNER)
        return policy

    @property
    def rule(self):
        return self.ledger.policy("q", self.model.policy_version).rule

    @property
    def model(self):
        return self.ledger.status("q").models[0]


@pytest.fixture
def office(open_ledger, location, clock):
    return Payments(open_ledger(location, None), clock)


@pytest.fixture
def quick(open_ledger, clock):
    return Payments(open_ledger(":memory:", None), clock)


def recomputed(office, folder):
    office.ledger.evidence(f"{office.clock():%Y-%m}", folder)
    found = check_pack(folder)
    assert found.ok
    return [(each.record.scope, each.threshold) for each in found.thresholds]


def test_a_floor_is_certified_from_audits_stopped_by_a_fall_and_certified_again(office, tmp_path):
    office.configure('min_recall = "80%"')
    assert office.automates() == 0
    proposal = office.until("proposal", size=200)
    assert (proposal.kind, office.automates()) == ("certify", 0)
    office.ledger.approve(proposal.id, **OWNER)
    first = office.rule.at
    assert recall(first) > 0.8
    assert office.automates() > 0.2
    assert (office.model.standing, office.model.audit_rates) == ("certified", (0.5, 0.5))

    breach = office.until("breach", size=200, yes=-2)
    assert "were missed, where the goal is to flag at least 80%" in breach.message
    assert (office.automates(yes=-2), office.model.standing) == (0, "stopped")
    assert "recall was under its floor" in office.model.sentence
    assert office.model.stop.what.endswith(": recall was under its floor")
    recovery = office.until("proposal", size=200, yes=-2)
    assert (recovery.kind, office.automates(yes=-2)) == ("recover", 0)
    office.ledger.approve(recovery.id, **OWNER)
    assert 1 - false_alarms(office.rule.at) < 0.2  # a yes now scores as a no does
    assert "breach" not in kinds(office.day(yes=-2).alarms)
    assert recomputed(office, tmp_path / "pack") == [("recall", first), ("recall", office.rule.at)]


@pytest.mark.parametrize(("yes", "stops"), [(2, False), (0, True)])
def test_misses_that_only_outcomes_report_count(office, yes, stops):
    office.configure("audit_rate = 0")
    office.publish(min_recall="90%")
    decided = office.decide(2000, yes=yes)
    office.check(20)
    missed = decided.filter(route="automate")["id"].to_list()
    missed = [each for each in missed if office.truth[each] == "yes"]
    # No flagged item has been reviewed, so all of them might have been caught.
    office.ledger.import_outcomes("q", pl.DataFrame({"id": missed, "label": "yes"}), by="bank")
    assert "breach" not in kinds(office.check().alarms) or stops
    office.review(purposes=("review",))
    assert ("breach" in kinds(office.check(1).alarms)) == stops


def test_too_many_false_alarms_end_the_certificate_and_a_higher_cut_needs_an_owner(quick):
    quick.configure('max_false_alarm = "10%"')
    at = quick.publish(max_false_alarm="10%").rule.at
    quick.until("false_alarms", size=200, no=0)
    assert (quick.model.standing, quick.rule.at) == ("uncertified", at)
    assert not quick.ledger.decide(
        item="low", question="q", probability=0.01, model="m-1"
    ).certified
    quick.truth["low"] = "no"
    quick.ledger.rollback("q", **OWNER)
    quick.check()
    assert quick.model.standing == "uncertified"
    proposal = quick.until("proposal", size=200, no=0)
    assert quick.rule.at == at < proposal.limit.threshold
    quick.ledger.approve(proposal.id, **OWNER)
    assert quick.model.standing == "certified"
    assert "false_alarms" not in kinds(quick.check().alarms)


def test_an_uncertified_floor_is_called_so_until_the_loop_lowers_its_cut(quick, tmp_path):
    quick.configure("")
    table = payments(2000, rate=0.2).filter(~pl.col("label") | (pl.col("probability") > 0.999))
    policy = truing.fit(table, min_recall="80%")
    policy = truing.Policy.from_json(
        policy.to_json().replace(f'"at": {policy.rule.at}', '"at": 0.5')
    )
    quick.ledger.publish("q", policy, model="m-1", **OWNER)
    quick.decide(100)
    status = quick.ledger.status("q")
    assert status.uncertified == status.automated.count > 0
    assert recomputed(quick, tmp_path / "pack") == []
    for text in (str(status), (tmp_path / "pack" / "evidence.html").read_text()):
        assert "it needs 14 labels" in " ".join(text.split())
        assert "is certified" not in text
    for _ in range(4):
        assert not quick.day(200).proposals
    assert (quick.model.standing, quick.rule.at < 0.5) == ("certified", True)


def test_the_pack_recomputes_a_fitted_cut_from_its_import(quick, tmp_path):
    quick.configure("")
    table = payments(1500, rate=0.05).with_row_index("id")
    quick.ledger.import_labels("q", table, model="m-1", random=True, blind=True, by="owner")
    policy = truing.fit(table, min_recall="90%")
    quick.ledger.publish("q", policy, model="m-1", **OWNER)
    quick.decide(10)
    assert recomputed(quick, tmp_path / "pack") == [("recall", policy.rule.at)]


def test_a_fall_stops_a_rule_that_a_tolerance_caps(quick):
    quick.configure('max_error = "30%"')
    quick.publish(min_recall="90%", max_error="30%")
    assert quick.automates() > 0.3
    assert quick.until("breach", size=200, yes=-1).scope == "recall"
    assert quick.automates() == 0


def test_only_an_owner_who_drops_the_floor_ends_its_stop_without_labels(quick):
    quick.configure("")
    quick.publish(min_recall="90%")
    quick.ledger.changed("q", retire_labels=True, **OWNER)
    quick.publish(min_recall="95%")
    quick.check()
    assert quick.automates() == 0
    quick.publish(threshold=0.9)
    quick.check()
    assert quick.automates() > 0


def test_a_steady_rule_is_not_stopped_while_only_its_misses_are_reported(quick):
    quick.configure("")
    quick.publish(min_recall="90%")
    for _ in range(10):  # Nobody answers the queue, so every label that arrives is a miss.
        automated = quick.decide(500).filter(route="automate")["id"]
        missed = [each for each in automated if quick.truth[each] == "yes"]
        table = pl.DataFrame({"id": missed, "label": "yes"})
        quick.ledger.import_outcomes("q", table, random=True, by="bank")
        assert "breach" not in kinds(quick.check(2).alarms)


def test_labels_of_the_high_scores_alone_certify_nothing(quick):
    quick.configure('min_recall = "80%"')
    table = quick.items(1500)
    quick.ledger.decide_many("q", table, model="m-1")
    high = table.filter(pl.col("probability") > 0.5)["id"]
    outcomes = pl.DataFrame({"id": high, "label": [quick.truth[each] for each in high]})
    quick.ledger.import_outcomes("q", outcomes, random=True, by="bank")
    assert not quick.check(10).proposals
    quick.review()
    [proposal] = quick.check(1).proposals
    assert recall(proposal.limit.threshold) > 0.8


def test_a_sorted_import_certifies_a_floor_on_all_its_labels(quick, tmp_path):
    quick.configure('min_recall = "80%"')
    table = payments(2500, rate=0.05).sort("probability", descending=True).with_row_index("id")
    quick.ledger.import_labels("q", table, model="m-1", random=True, blind=True, by="owner")
    [proposal] = quick.check().proposals
    assert proposal.limit.labels == table["label"].sum()
    assert recall(proposal.limit.threshold) > 0.8
    quick.ledger.approve(proposal.id, **OWNER)
    quick.decide(10)
    assert recomputed(quick, tmp_path / "pack") == [("recall", proposal.limit.threshold)]


@pytest.mark.parametrize(
    ("goal", "shift", "alarm"),
    [
        ({"min_recall": "90%"}, {"yes": 0}, "breach"),
        ({"max_false_alarm": "5%"}, {"no": 0}, "false_alarms"),
    ],
)
def test_matured_outcomes_show_what_the_items_that_passed_by_default_were(
    office, goal, shift, alarm
):
    office.configure('audit_rate = 0\ndeadline_hours = 1\ndefault_answer = "no"')
    office.publish(**goal)
    office.decide(1000, **shift)
    office.check(1)
    day = f"{office.clock():%Y-%m-%d}"
    office.check(40)
    frauds = {"id": [item for item, truth in office.truth.items() if truth == "yes"]}
    table = pl.DataFrame(frauds).with_columns(label=pl.lit("yes"))
    office.ledger.import_outcomes("q", table, by="bank")
    assert alarm not in kinds(office.check(1).alarms)
    office.ledger.import_outcomes("q", table, covers="no", complete_to=day, empty=True, by="bank")
    assert alarm in kinds(office.check().alarms)


def test_the_dashboard_says_what_is_certified(serve, open_ledger, tmp_path, clock):
    office = Payments(open_ledger(tmp_path / "truing.db", None), clock)
    office.configure("")
    office.publish(size=100, min_recall="95%")
    office.day()
    owner = serve(office.ledger).person("olga", "owner")
    assert "it needs 59 labels" in owner.get("/dashboard/question?name=q").text
    assert "is certified" not in owner.get("/dashboard").text
    office.publish(min_recall="95%")
    assert "certified to flag at least 95%" in owner.get("/dashboard").text


def test_a_higher_floor_holds_at_once_and_a_lower_one_waits(quick):
    quick.configure('min_recall = "90%"')
    for weaker in ({"min_recall": "80%"}, {"min_recall": "90%", "confidence_level": 0.8}):
        with pytest.raises(ConflictError):
            quick.publish(**weaker)
    quick.publish(min_recall="90%")
    quick.configure('min_recall = "80%"')
    assert kinds(quick.check().proposals) == ["settings"]
    assert quick.automates() > 0
    quick.configure('min_recall = "95%"')
    assert quick.automates() == 0


@pytest.mark.parametrize(
    "lines",
    [
        'min_recall = "100%"',
        'flag = "yes"',
        'min_recall = "90%"\nmax_error = "2%"',
        'min_recall = "90%"\nmax_false_alarm = "2%"',
        'min_recall = "90%"\nflag = "perhaps"',
    ],
)
def test_settings_that_cannot_be_kept_are_refused(quick, lines):
    with pytest.raises(InputError):
        quick.ledger.configure(tomllib.loads(quick.settings(lines)))


def mature(office, table, day, **options):
    """Import the chargebacks of a table's items that got the answer no."""
    passed = [each for each in table["id"] if office.truth[each] == "yes"]
    outcomes = pl.DataFrame({"id": passed, "label": "yes"})
    declared = {"covers": "no", "complete_to": day, "empty": not passed}
    office.ledger.import_outcomes("q", outcomes, by="bank", **declared, **options)


@pytest.mark.parametrize(
    ("goal", "cut", "kept", "ended"),
    [
        ('min_recall = "80%"', 0.3, lambda at: 0.8 < recall(at) < 0.95, "stopped"),
        ('max_false_alarm = "10%"', 0.95, lambda at: 0.04 < false_alarms(at) < 0.1, "uncertified"),
    ],
)
def test_matured_items_certify_a_cut_until_the_date_is_moved_back(
    quick, tmp_path, goal, cut, kept, ended
):
    quick.configure("audit_rate = 0")
    before = f"{quick.clock():%Y-%m-%d}"
    quick.clock.advance(days=1)
    policy = truing.fit(payments(2000, rate=0.2), threshold=cut, flag="yes")
    quick.ledger.publish("q", replace(policy, suggest_at=None), model="m-1", **OWNER)
    decided = quick.decide(2000)
    quick.review(purposes=("review", "audit"))
    quick.configure(f'audit_rate = "0.01%"\n{goal}')
    for proposal in quick.check(10).proposals:
        assert proposal.kind == "settings"
        quick.ledger.approve(proposal.id, **OWNER)
    mature(quick, decided.filter(route="automate"), f"{quick.clock() - timedelta(5):%Y-%m-%d}")
    for proposal in quick.check().proposals:
        quick.ledger.approve(proposal.id, **OWNER)
    assert quick.model.standing == "certified"
    assert kept(quick.rule.at)
    quick.decide(10)
    assert [at for _, at in recomputed(quick, tmp_path / "pack")] == [quick.rule.at]

    mature(quick, decided.head(0), before, replace=True)
    assert quick.model.standing == ended
    assert "retracted" in kinds(quick.check(1).alarms)


def test_chargebacks_certify_no_false_cut_though_reviewers_confirm_some_false_alarms():
    """The model calls a sixth of the genuine payments fraud, and they a fifth of those."""
    [true_recall] = recall_from_chargebacks(INVENTED, 0, per_day=300, shared=0.2)
    assert RECALL_FLOOR <= true_recall < 0.995
    # As if silence meant that a payment was fine:
    [true_recall] = recall_from_chargebacks(INVENTED, 0, per_day=300, shared=0.2, wait=0)
    assert true_recall < RECALL_FLOOR


def test_catches_that_a_reviewer_alone_speaks_for_do_not_help_a_floor(quick):
    quick.configure('min_recall = "80%"\naudit_rate = "0.01%"')
    policy = truing.fit(payments(5000, rate=0.2), min_recall="99%")
    quick.ledger.publish("q", replace(policy, suggest_at=None), model="m-1", **OWNER)
    decided = quick.decide(2000)
    truth = dict(quick.truth)
    quick.truth |= dict.fromkeys(decided.filter(route="manual")["id"], "yes")  # all are blocked
    quick.review(purposes=("review", "audit"))
    quick.truth = truth
    quick.clock.advance(days=10)
    mature(quick, decided.filter(route="automate"), f"{quick.clock() - timedelta(5):%Y-%m-%d}")
    quick.check()
    [attempt] = quick.ledger.events(kind="attempt")
    doubted = decided.filter(pl.col("probability") < 0.5, route="manual")
    assert attempt.detail["unresolved"] == len(doubted) > 100


@pytest.mark.parametrize(
    ("goal", "taken", "standing"),
    [
        ({"min_recall": "90%"}, pl.col("probability") > 0.9, "stopped"),
        ({"min_recall": "90%"}, pl.col("probability") < 0.02, "certified"),
        ({"max_false_alarm": "10%"}, pl.col("probability") < 0.05, "uncertified"),
        ({"max_false_alarm": "10%"}, pl.col("probability") > 0.9, "certified"),
    ],
)
def test_a_rule_that_takes_the_items_which_help_a_goal_ends_its_certificate(
    quick, goal, taken, standing
):
    quick.configure("audit_rate = 0")
    quick.publish(**goal)
    table = quick.items(2000).with_columns(why=pl.when(taken).then(pl.lit("Over the limit")))
    quick.ledger.decide_many("q", table, model="m-1", review="why")
    for _ in range(2):
        assert ("diverted" in kinds(quick.check(1).alarms)) == (standing != "certified")
        assert quick.model.standing == standing


def test_the_plan_gives_the_days_that_the_loop_takes_to_a_first_cut(quick):
    settings = tomllib.loads(quick.settings('min_recall = "80%"'))
    with pytest.raises(InputError, match="--share yes=2%"):
        truing.plan_workload(settings)
    plan = truing.plan_workload(settings, per_day=60, shares={"yes": "20%"})
    assert (plan.scopes[0].automation_rate, plan.scopes[0].certify_days) == (0.8, 5)
    assert "20% missed" in str(plan)
    quick.ledger.configure(settings)
    quick.check()
    assert 4 <= next(day for day in range(1, 9) if quick.day(60).proposals) <= 6
