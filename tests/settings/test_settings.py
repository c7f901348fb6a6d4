import re
import tomllib
from importlib.resources import files

import pytest

from tests.ledgers import OWNER, SETTINGS, one_question, query
from truing import ConflictError, InputError, LimitError
from truing.settings.file import read_settings
from truing.store.controls.configuration import approve_settings, waiting_settings

FROZEN = {"model": "m", "threshold": 0.9, "wording": "Ok?", "max_error": "5%"}


def test_the_template_holds_with_each_of_its_examples():
    text = (files("truing.settings") / "template.toml").read_text()
    assert [*read_settings(tomllib.loads(text)).questions] == ["intent"]
    alternatives = "max_error = {|audits_per_month"
    everything = re.sub(rf"(?m)^# (?=\[|\w+ = )(?!{alternatives})", "", text)
    assert len(read_settings(tomllib.loads(everything)).questions) == 7


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"question": {}}, "no setting 'question'. Did you mean 'questions'"),
        (one_question(max_eror="2%"), r"\[questions.q\].*Did you mean 'max_error'"),
        (one_question(prices={"false_yess": 1}), r"questions.q.prices.*'false_yes'"),
        (one_question(kind="yes/no"), "Did you mean 'yes_no'"),
        ({"questions": {"q": {}}}, "needs the setting kind"),
        ({"questions": {"kind": "choice"}}, "must be a table"),
        ({"questions": {"": {"kind": "yes_no"}}}, "cannot name a question"),
        (one_question(max_error=2), "write 2%"),
        (one_question(max_error=True), "not a rate"),
        (one_question(max_error={"maybe": "2%"}), "not an answer"),
        (one_question(audit_rate=3), "questions.q.audit_rate.*write 3%"),
        (one_question(audit_rate=0, max_error="2%"), "audit_rate of 0"),
        (one_question(audit_rate="3%", audits_per_month=9), "not both"),
        (one_question(audit_multipliers={"notice": 3}), "cohort:value"),
        (one_question(audit_multipliers={"a:b": 0}), ">= 1"),
        (one_question(threshold=0.9), "one model"),
        (one_question(model="m", threshold=0.9, prices={"error": 1}), "Keep one"),
        (one_question(model="m", prices={}), "no prices"),
        (one_question(model="m", prices={"false_yes": "1,000", "false_no": 1}), "not a price"),
        (one_question(kind="choice", labels=["a", "A"]), "the same"),
        (one_question(kind="choice", labels="a, b"), "labels"),
        (one_question(labels=["yes", "no"]), "no first"),
        (one_question(kind="field", locale="xx_YY"), "not a locale"),
        (one_question(deadline_hours=4), "go together"),
        (one_question(wording="a\0"), "NUL"),
    ],
)
def test_a_mistake_is_named(settings, words):
    with pytest.raises(InputError, match=words):
        read_settings(settings)


def test_files_as_editors_save_them(tmp_path):
    path = tmp_path / "truing.toml"
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(SETTINGS.replace("\n", "\r\n").replace("2%", "2 %").encode(encoding))
        assert read_settings(path).questions["intent"].tolerance.single == 0.02
    for data, error, words in (
        (SETTINGS.replace('"2%"', "2%").encode(), InputError, "line 6.*double quotes"),
        (SETTINGS.replace('"2%"', "“2%”").encode(), InputError, "line 6.*curly"),
        (SETTINGS.replace('"2%"', "0,02").encode(), InputError, "line 6.*a point"),
        (SETTINGS.replace("= 0.9", "=\xa00.9").encode(), InputError, "no-break space"),
        (SETTINGS.replace("team", "équipe").encode("cp1252"), InputError, "UTF-8"),
        (b'[loop]\nnotify = "slack://password"', InputError, "'slack://…'. It must be a table"),
        (b"a = " + b"[" * 100_000, LimitError, "nests"),
    ):
        path.write_bytes(data)
        with pytest.raises(error, match=f"truing.toml.*{words}"):
            read_settings(path)


@pytest.fixture
def frozen(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(**FROZEN))
    return ledger


def route(ledger, probability, model="m"):
    (number,) = query(ledger, "SELECT count(*) FROM decisions")[0]
    return ledger.decide("q", item=number, model=model, probability=probability).route


def test_a_repeat_records_nothing(ledger):
    before = ledger.events()
    result = ledger.configure(tomllib.loads(SETTINGS))
    assert (result.changed, result.waiting, ledger.events()) == ([], {}, before)


@pytest.mark.parametrize(
    "edit",
    [
        {"threshold": 0.8},
        {"max_error": "6%"},
        {"max_error": None},
        {"max_error": {"yes": "1%", "no": "9%"}},
        {"audit_rate": "1%"},
        {"audits_per_month": 5},
        {"model": "m-2"},
        {"wording": "Fine?"},
        {"threshold": None, "prices": {"error": 1}},
        {"interim": {"threshold": 0.5}},
        {"deadline_hours": 1, "default_answer": "yes"},
    ],
)
def test_loosening_waits_for_an_owner(frozen, edit):
    edited = one_question(**FROZEN | edit)
    for _ in range(2):
        assert [*frozen.configure(edited).waiting] == ["q"]
    assert "automate" not in (route(frozen, 0.85), route(frozen, 1, "m-2"))
    assert frozen.decision("q", 0).inclusion >= 0.03
    with frozen.database.transaction() as tx:
        (waiting,) = waiting_settings(tx)
        approve_settings(tx, waiting.id, 0, **OWNER)
    result = frozen.configure(edited)
    assert (result.changed, result.waiting) == ([], {})
    assert frozen.events("q", kind="settings")[0].by == "owner"
    assert frozen.verify().ok


def test_the_tightening_half_of_an_edit_holds_at_once(frozen):
    result = frozen.configure(one_question(**FROZEN | {"threshold": 0.95, "audit_rate": "1%"}))
    assert result.waiting == {"q": "audit_rate from 0.03 to 0.01"}
    assert [route(frozen, p) for p in (0.92, 0.96)] == ["suggest", "automate"]
    frozen.configure(one_question(**FROZEN | {"threshold": None, "audit_rate": "5%"}))
    assert route(frozen, 1) == "manual"


def test_a_later_edit_overtakes_one_that_waits(frozen):
    frozen.configure(one_question(**FROZEN | {"threshold": 0.6}))
    (waiting,) = frozen.database.write(waiting_settings)
    assert frozen.configure(one_question(**FROZEN)).waiting == {}
    with pytest.raises(ConflictError, match="overtaken"), frozen.database.transaction() as tx:
        approve_settings(tx, waiting.id, 0, **OWNER)
    frozen.configure(one_question(**FROZEN | {"threshold": 0.6}), **OWNER)
    assert route(frozen, 0.65) == "automate"


def test_a_new_wording_is_a_new_forecaster_and_shorter_retention_needs_an_owner(frozen):
    result = frozen.configure(
        one_question(**FROZEN | {"wording": "Fine?"}) | {"retention": {"content_days": 1}}
    )
    assert result.waiting.keys() == {"q", ""}
    assert route(frozen, 1) == "manual"
    assert "wording" in result.waiting["q"]


def test_an_interim_rule_serves_any_model_without_a_policy(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(max_error="2%", interim={"threshold": 0.99}))
    assert [route(ledger, p, "new") for p in (0.995, 0.98)] == ["automate", "suggest"]
    assert (ledger.decision("q", 0).certified, ledger.decision("q", 0).inclusion) == (False, 0.03)


def test_labels_may_be_reordered_but_past_answers_keep_their_meaning(ledger):
    reordered = SETTINGS.replace('"billing", "sales"', '"Sales", "billing"')
    assert ledger.configure(tomllib.loads(reordered)).changed == []
    ledger.decide("urgent", item="a", model="m-1", probability=1)
    with pytest.raises(ConflictError, match="name of its own"):
        ledger.configure(tomllib.loads(SETTINGS.replace("yes_no", "field")), **OWNER)


def test_a_tightening_edit_does_not_bring_back_a_rule_that_was_rolled_back(frozen):
    frozen.rollback("q", by="owner", reason="doubt")
    frozen.configure(one_question(**FROZEN | {"threshold": 0.95}))
    assert route(frozen, 0.99) != "automate"


def test_removing_a_rule_does_not_fall_back_on_a_looser_interim_one_unasked(open_ledger):
    ledger, interim = open_ledger(settings=None), {"interim": {"threshold": 0.6}}
    ledger.configure(one_question(model="m", threshold=0.9, **interim))
    assert "threshold" in ledger.configure(one_question(model="m", **interim)).waiting["q"]
    assert route(ledger, 0.7) != "automate"


@pytest.mark.parametrize(
    ("setting", "ending"),
    [
        ({"wording": 3}, "It must be text in double quotes."),
        ({"model": 3}, "It must be text in double quotes."),
        ({"cohorts": "region"}, 'It must be a list, as in ["a", "b"].'),
        ({"cohorts": [3]}, "It must be text in double quotes."),
        ({"audit_multipliers": 3}, 'It must be a table, as in { name = "value" }.'),
        ({"deadline_hours": "soon"}, "It must be a number."),
        ({"loop": {"wait_days": "long"}}, "It must be a whole number."),
        ({"loop": {"wait_days": 400}}, "Expected int <= 366."),
    ],
)
def test_msgspec_still_words_its_errors_as_the_messages_for_settings_assume(setting, ending):
    with pytest.raises(InputError) as raised:
        read_settings(one_question(**setting))
    assert str(raised.value).endswith(f". {ending}")
