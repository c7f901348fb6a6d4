import pytest
from hypothesis import given
from hypothesis import strategies as st

from truing.errors import InputError
from truing.inputs.options import ReadOptions
from truing.inputs.read import read_scored
from truing.policy.question import Question


def equal(field_type, first, second, locale=None):
    question = Question(kind="field", field_type=field_type, locale=locale)
    return question.same(first, second)


@pytest.mark.parametrize(
    ("field_type", "first", "second", "locale"),
    [
        ("text", " Café  Noir", "cafe\u0301 noir", None),
        ("identifier", "gb29 nwbk 6016", "GB29NWBK6016", None),
        ("money", "R 1 250,00", "1250.00", None),
        ("money", "EUR 1,250.50", "1.250,5 €", None),
        ("money", "$5", "5.00 CAD", None),
        ("money", "US$5", "$5 USD", None),
        ("money", "R 5", "ZAR 5", None),
        ("money", "RM25.00", "25", None),
        ("money", "Rs. 1,25,000.00", "125000", None),
        ("money", "(12.50)", "-12.5", None),
        ("money", "12.50-", "−12,50", None),
        ("money", "$.50", "0.50", None),
        ("money", "CHF 1'250.-", "1250", None),
        ("money", "1,250", "1250", "en_US"),
        ("money", "1.250", "1250", "de-DE"),
        ("date", "31/01/2024", "2024-01-31", None),
        ("date", "Jan 2nd, 2024", "2 January 24", None),
        ("date", "01/02/2024", "2024-02-01", "en_GB"),
        ("date", "01/02/2024", "2024-01-02", "en_US"),
        ("date", "3. März 2024", "20240303", "de_DE"),
    ],
)
def test_equal_values(field_type, first, second, locale):
    assert equal(field_type, first, second, locale)


@pytest.mark.parametrize(
    ("field_type", "first", "second"),
    [
        ("text", "007", "7"),
        ("text", "25,00", "25.00"),
        ("identifier", "007", "7"),
        ("identifier", "12-3", "1-23"),
        ("money", "1,250", "1250"),
        ("money", "1,250", "1.25"),
        ("money", "-5.00", "5.00"),
        ("money", "S5.00", "5.00"),
        ("money", "5.0O", "5.0"),
        ("money", "5k", "5"),
        ("money", "$5", "€5"),
        ("money", "5 USD", "5 EUR"),
        ("money", "US$5", "A$5"),
        ("money", "R$5", "R 5"),
        ("money", "£5", "5 USD"),
        ("money", "1 2.50", "12.50"),
        ("date", "01/02/2024", "2024-02-01"),
        ("date", "01/02/2024", "2024-01-02"),
        ("date", "30/02/2024", "2024-03-01"),
    ],
)
def test_different_or_doubtful_values(field_type, first, second):
    assert not equal(field_type, first, second)


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouping_never_changes_an_amount(cents, marks):
    plain = f"{cents / 100:.2f}"
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert equal("money", written, plain)
    assert not equal("money", written, f"{(cents + 1) / 100:.2f}")


@given(st.text(max_size=30), st.sampled_from(["text", "identifier", "money", "date"]))
def test_any_text_has_a_key(text, field_type):
    assert equal(field_type, text, f" {text} ", "en_ZA")


def test_typed_answers_resolve_to_labels():
    refund = Question(kind="yes_no", labels=("deny", "approve"))
    assert [refund.resolve_label(a) for a in (" DENY", "Yes", 1, False)] == [
        "deny", "approve", "approve", "deny",
    ]  # fmt: skip
    with pytest.raises(InputError, match="Did you mean 'approve'"):
        refund.resolve_label("aprove")


def test_words_for_yes_follow_the_labels_and_not_their_order():
    assert Question(kind="yes_no", labels=("yes", "no")).find_label("TRUE") == 0
    assert Question(kind="choice", labels=("cat", "dog")).find_label("yes") is None
    assert Question(kind="choice", labels=("0", "1", "2")).find_label("2.0") == 2
    assert Question(kind="choice", labels=("7", "007")).find_label("007") == 1


def test_a_table_tells_currencies_apart():
    truths, answers = ["$5", "$5", "$5", "5"], ["€5", "5.00", "USD 5", "€5"]
    table = {"expected": truths, "predicted": answers, "confidence": [0.9] * 4}
    assert read_scored(table, ReadOptions(field_type="money")).correct.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("labels", "typed", "meant"),
    [
        (("card_arrival", "card_lost"), "Card  arrival", "card_arrival"),
        (("a_b", "a b"), "A B", "a b"),
        (("a_b c", "a b_c"), "a b c", None),
        (("3", "4"), "4,0", "4"),
        (("2.5", "3"), "2,5", "2.5"),
        (("1", "1000"), "1,000", None),
        (("1.1", "2"), "1.10", None),
        (("4", "5"), "4,5", None),
    ],
)
def test_a_person_may_type_a_label_loosely_if_no_other_could_be_meant(labels, typed, meant):
    question = Question(kind="choice", labels=labels)
    if meant is None:
        with pytest.raises(InputError, match="not an answer"):
            question.parse_answer(typed)
    else:
        assert question.parse_answer(typed) == meant
    # A model's answers are read as strictly as ever, so that stored policies decide as they did.
    assert (question.find_label(typed) is None) == (typed != "A B")
