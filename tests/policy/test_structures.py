"""Tags, records and rows are equal just when they mean the same."""

import json
import random
from collections import Counter
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from truing import InputError, Question
from truing.inputs.interpret.structured import differences, same_structures
from truing.review.seeding import _wrong_parts
from truing.settings.question import QuestionSettings
from truing.settings.section import read_section

TAGS = ("billing", "Café", "late fee", "007", "a, b")
MEMBERS = {"unit_name": "text", "code": "identifier", "amount": "money", "day": "date"}
# The spellings in one list mean the same, and no two lists do.
MEANINGS = {
    "unit_name": [["Café au lait", " CAFÉ  au lait", "Cafe\u0301 au lait"], ["a|b"], ['a", "b']],
    "code": [["AB 12", "ab12"], ["7", 7, 7.0, np.int64(7)], ["007"]],
    "amount": [["1.250,00", "1.250", 1250, "1 250 €"], [1.25, "1,25", Decimal("1.250")], [1.125]],
    "day": [["03.04.2026", "2026-04-03", date(2026, 4, 3), "3. April 2026"], ["04.03.2026"]],
}
ABSENT = [None, "", "Not present", float("nan")]


def asking(field_type, **more):
    parts = {"tags": TAGS} if field_type == "tags" else {"members": MEMBERS}
    return Question(kind="field", field_type=field_type, **({"locale": "de_DE"} | parts | more))


def meaning_of(field_type, rng):
    if field_type == "tags":
        return [tag for tag in TAGS if rng.random() < 0.5]
    lines = 1 if field_type == "record" else rng.randrange(4)
    return [
        tuple(rng.randrange(-(name != "code"), len(MEANINGS[name])) for name in MEMBERS)
        for _ in range(lines)
    ]


def nearby(field_type, meaning, rng):
    """Give the same meaning, or one with a part dropped, repeated, replaced or moved across."""
    other, change = list(meaning), rng.randrange(6)
    if change == 0 and field_type != "record":
        other = other[1:]
    elif change == 1 and field_type == "rows":
        other += other[:1]
    elif change == 2:
        other = [*dict.fromkeys(other[1:] + meaning_of(field_type, rng)[:1])]
    elif change == 3 and field_type == "rows" and len(other) > 1:
        other[:2] = other[0][:2] + other[1][2:], other[1][:2] + other[0][2:]
    return other


def spelt(field_type, meaning, rng):
    def line(numbers):
        pairs = [
            (rng.choice([name, name.title().replace("_", "")]), rng.choice(spellings))
            for name, at in zip(MEMBERS, numbers, strict=True)
            if (spellings := MEANINGS[name][at] if at >= 0 else ABSENT[: rng.randrange(5)])
        ]
        return dict(rng.sample(pairs, len(pairs)))

    parts = rng.sample(meaning, len(meaning))
    if field_type == "tags":
        value = [rng.choice([tag, tag.upper(), f" {tag} "]) for tag in parts + parts[:1]]
        forms = [value, set(value), tuple(value), np.array(value), json.dumps(value), repr(value)]
        return rng.choice([*forms, str(np.array(value)), "; ".join(value) or "none"])
    value = line(parts[0]) if field_type == "record" else [*map(line, parts)]
    plain = json.dumps(value, default=lambda v: str(v) if isinstance(v, date) else float(v))
    return rng.choice([value, plain])


@pytest.mark.parametrize("field_type", ["tags", "record", "rows"])
def test_values_are_equal_just_when_they_mean_the_same(field_type):
    question, rng, seen = asking(field_type), random.Random(18), Counter()
    for _ in range(1000):
        first = meaning_of(field_type, rng)
        second = nearby(field_type, first, rng)
        is_equal = Counter(first) == Counter(second)
        given = [spelt(field_type, each, rng) for each in (first, second)]
        stored = [*map(question.parse_answer, given)]
        assert question.same(*given) == question.same(*stored[::-1]) == is_equal, given
        assert (len({*map(question.value_key, stored)}) == 1) == is_equal, given
        assert [*map(question.parse_answer, stored)] == stored
        seen[is_equal] += 1
    assert min(seen[True], seen[False]) > 100


@pytest.mark.parametrize("field_type", ["tags", "record", "rows"])
def test_columns_are_compared_as_their_values_are(field_type):
    question, rng, pairs = asking(field_type), random.Random(1), [("(erased)", "not present")]
    for _ in range(200):
        meaning = meaning_of(field_type, rng)
        both = meaning, nearby(field_type, meaning, rng)
        pairs.append([question.parse_answer(spelt(field_type, each, rng)) for each in both])
    structure, before = question.structure, dict(vars(question.structure))
    columns = [pl.Series(each) for each in zip(*pairs, strict=True)]
    same = [question.same(*pair) for pair in pairs]
    assert same_structures(structure, *columns).tolist() == same
    assert [not found for found in differences(structure, *columns)] == same
    assert vars(structure) == before  # so no value is remembered


def test_an_empty_set_is_neither_blank_nor_absent():
    for question in (asking("tags"), asking("tags", tags=()), asking("rows")):
        assert {question.parse_answer(each) for each in ([], set(), "[]", "None")} == {"[]"}
        assert question.parse_answer("") == question.parse_answer("N/A") == "not present"
        assert not any(question.same([], other) for other in ("not present", "", None))
    assert asking("record").parse_answer({"code": None}) == "not present"
    assert asking("tags", tags=("none", "x")).parse_answer("None") == '["none"]'


def test_lines_are_paired_so_that_currencies_fit():
    def lines(*amounts):
        return [{"amount": each} for each in amounts]

    same = asking("rows").same
    assert same(lines("5", "$5"), lines("5 USD", "€5"))
    assert same(lines("5", "$5"), lines("5", "€5"))
    assert not same(lines("$5", "$5"), lines("5", "€5"))


def test_typed_values():
    rows = asking("rows", members={"item": "text", "amount": "money"})
    assert rows.parse_answer("Tea | 3,50;\nCake |") == (
        '[{"item":"Tea","amount":"3,50"},{"item":"Cake"}]'
    )
    assert rows.standard_form('[{"amount":"1.250 €"}]') == '[{"amount":"1250.00"}]'
    assert rows.standard_form('[{"amount":"lots"}]') is None
    record = asking("record", members=rows.members)
    assert record.parse_answer("Tea; hot | 3") == '{"item":"Tea; hot","amount":"3"}'
    assert asking("tags", tags=()).parse_answer("b, A,\nc,") == '["A","b","c"]'
    assert asking("tags").parse_answer("A, B") == '["a, b"]'


@pytest.mark.parametrize(
    ("question", "value", "why"),
    [
        (asking("tags"), ["biling"], "billing"),
        (asking("tags"), "billing, 007", "not one of the tags"),
        (asking("tags"), [["billing"]], "list or an object"),
        (asking("tags"), {"billing": 0.2}, "not a list"),
        (asking("tags", tags=()), "a, b; c", "part of a tag"),
        (asking("tags", tags=()), "-", "no tag"),
        (asking("tags", tags=()), "{a,b}", "not valid JSON"),
        (asking("tags", tags=()), ["\ud800"], "surrogate"),
        (asking("tags", tags=()), "[" * 100_000, "not valid JSON"),
        (asking("record"), '{"code": 1, "code": 2}', "twice"),
        (asking("record"), {"code": 1, "Code": 2}, "twice"),
        (asking("record"), {"amout": 1}, "amount"),
        (asking("record"), [{"code": 1}], "it is a list"),
        (asking("rows"), {"code": 1}, "one object"),
        (asking("rows"), ["x"], "not an object"),
        (asking("rows"), "a | b | c", "4 values"),
        (asking("rows"), "tea", "neither"),
        (asking("rows"), [{"code": "x" * 100}] * 100, "limit"),
    ],
    ids=range(18),
)
def test_a_value_that_does_not_fit_is_refused_with_the_reason(question, value, why):
    with pytest.raises(InputError, match=why):
        question.parse_answer(value)


def test_a_questions_parts_are_checked():
    for field_type, parts in (
        ("tags", {"tags": ("a", "A")}),
        ("rows", {"members": {"a b": "text", "A_B": "text"}}),
        ("rows", {"members": {"a": "rows"}}),
        ("money", {"members": MEMBERS}),
        ("record", {"tags": TAGS}),
    ):
        with pytest.raises(InputError):
            Question(kind="field", field_type=field_type, **parts)


def test_members_and_tags_change_only_with_approval():
    def settings(**given):
        return read_section({"kind": "field"} | given, QuestionSettings)

    rows = settings(field_type="rows", members=MEMBERS)
    assert rows.tightened(settings(field_type="rows", members={"code": "text"})) == (
        rows,
        ["members"],
    )
    tags = settings(field_type="tags", tags=TAGS)
    assert tags.tightened(settings(field_type="tags")) == (tags, ["tags"])
    with pytest.raises(InputError, match="needs members"):
        settings(field_type="record").check("q")


@pytest.mark.parametrize("field_type", ["tags", "record", "rows"])
def test_a_seeded_mistake_is_a_valid_answer_and_a_wrong_one(field_type):
    question, rng = asking(field_type), random.Random(1)
    for _ in range(50):
        meaning = meaning_of(field_type, rng)
        value = question.parse_answer(spelt(field_type, meaning, rng))
        mistakes = _wrong_parts(question, question.structure, value)
        assert mistakes or not meaning
        assert not any(question.same(question.parse_answer(each), value) for each in mistakes)


@pytest.mark.parametrize("digits", ["12345678901234567.89", "-0.12345678901234567891"])
def test_a_printed_decimal_keeps_every_digit(digits):
    rows = Question(kind="field", field_type="rows", members={"item": "text", "amount": "money"})
    printed = f"[{{'item': \"Decimal('1')\", 'amount': Decimal('{digits}')}}]"
    assert rows.parse_answer(printed) == f'[{{"item":"Decimal(\'1\')","amount":"{digits}"}}]'
    for spoilt in ("Decimal('1e')", "float('1')"):
        with pytest.raises(InputError, match="not valid JSON"):
            rows.parse_answer(f"[{{'amount': {spoilt}}}]")
