"""The screen reads amounts and dates for itself, and must agree with the server."""

import json
import random
from itertools import pairwise, product

from truing.policy.question import Question
from truing.web.review_sheet import value_format

LOCALES = (None, "en_US", "en_GB", "de_DE", "de_CH", "fr_FR", "sv_SE", "ja_JP", "tr_TR")
DIGITS = (
    "0 0.00 5 05 12.50 .5 1.234 1,234 1,234.5 1.234,50 1'234.50 12,34,567 1.2.3 12o4 1234.567 １２"
)
BEFORE = ("", "", "", "$", "US$ ", "R ", "Rs.", "eur ", "-", "−", "(", "k", "₿", "€ ", "-£")
AFTER = ("", "", "", " €", " USD", ",-", ")", "-", "x", " kr.", " zł", ".", " a b c")
PARTS = "1 03 04 12 13 29 31 02 00 26 99 2024 2026 1st Feb sept. März août Mayıs of x"
TEXTS = ("Straße", "STRASSE", " a  b", "A\nB", "ab", "é", "e\u0301", "ＡＢ", "a\u200bb", "")


def samples(field_type, draw):
    if field_type == "money":
        digits = [*DIGITS.split(), "1 234,5", "9" * 30]
        return [draw(BEFORE) + draw(digits) + draw(AFTER) for _ in range(600)]
    if field_type == "date":
        dates = [
            draw(("/", "-", ".", ". ", " ")).join(draw(PARTS.split()) for _ in "dmy")
            for _ in range(1500)
        ]
        return [*dates, "20260403", "2026-04-03T00:00:00", "3rd of April 2026", "29/02/2026"]
    return [draw(TEXTS) for _ in range(100)]


def test_the_screen_and_the_server_read_values_alike(desks):
    page, draw = desks().sit(), random.Random(1).choice
    script = """async ([text, format]) => {
        const { read, same } = await import("/static/review/values.js");
        const compare = ([a, b]) => [read(a, format)?.standard ?? null, same(a, b, format)];
        return JSON.stringify(JSON.parse(text).map(compare));
    }"""
    for field_type, locale in product(("money", "date", "text", "identifier"), LOCALES):
        question = Question(kind="field", field_type=field_type, locale=locale)
        values = sorted(samples(field_type, draw), key=question.value_key)
        pairs = [*pairwise(values)]  # neighbours, so that many are the same or nearly
        found = page.evaluate(script, [json.dumps(pairs), value_format(field_type, locale)])
        expected = [[question.standard_form(a), question.same(a, b)] for a, b in pairs]
        compared = zip(pairs, json.loads(found), expected, strict=True)
        assert [each for each in compared if each[1] != each[2]] == [], locale
        assert {same for _, same in expected} == {True, False}
