"""Noticing a column that says how each case ended, in a table that is read for its ids alone."""

from __future__ import annotations

import re

import polars as pl

from truing.errors import InputError
from truing.inputs.formats.headers import header_key
from truing.inputs.interpret.survey import RESERVED
from truing.inputs.options import Where, conditions
from truing.inputs.table import LoadedTable
from truing.policy.question import Question
from truing.policy.values import text_key
from truing.reports import words

# These match a whole cell or heading, in lower case and with only its letters and digits.
_CASE = "(?:disputed?|chargeback|cb|case|claim|appeal|inquiry|(?:pre)?arbitration|representment)"
_AROUND = f"(?:{_CASE}|closed|resolved|final|auto|partially|warning|second|issuer|merchant|seller)*"
_FAVOUR = "(?:in)?(?:favou?rof(?:the)?(?:{0})|(?:{0})s?favou?r)"
_LOST = (
    "lost|loss|accepted|chargeback|chargedback|undefended|verloren|perdue?|perdid[ao]|"
    + _FAVOUR.format("buyer|customer|cardholder")
)
_NOT_LOST = (
    "won|win|withdrawn(?:by.+)?|reversed|reversal|prevented|warningclosed|cancell?edbybuyer|"
    "needsresponse|underreview|evidencerequired|waitingfor.+response|"
    "gewonnen|gagn[eé]e?|ganad[ao]|ganh[ao]|" + _FAVOUR.format("seller|merchant")
)
_VAGUE = (
    "open|pending|processing|inprogress|unresolved|cancell?ed|rejected|denied|dismissed|"
    "defended|responded|notificationofchargeback"
)
"""Words that leave a case short of lost, but also describe orders and payments."""
_STATUS_HEADING = re.compile(
    f"(?:{_CASE}|final|current)*(?:status|result|resolution|outcome|disposition|verdict|ruling)"
    f"(?:code)?|{_CASE}+(?:state|decision)"
)
_WON_HEADING = re.compile(f"(?:is|was|date)?{_CASE}?(?:won|withdrawn|reversed)(?:at|on|date)?")
_ORDINARY_HEADING = re.compile("reason|currency|ccy|(?:first|last|given|sur)name")
_CODE = re.compile(r"\w{1,2}|[\W\d]*\d[\W\d]*")


def refuse_unused_outcomes(
    table: LoadedTable, question: Question, implied: str, id_column: str, where: Where
) -> None:
    """Raise if a column casts doubt on every listed item having the `implied` outcome.

    One by which `where` chose the rows has been used, so it may hold any statuses.
    """
    chosen_by = {table.require(name) for name in conditions(where)}
    otherwise = f"If every listed item is {implied!r}, pass --expected ''."
    for column in table.columns:
        if column == id_column or table.frame[column].dtype.is_nested():
            continue
        cells = table.text(column)
        answers = {text: question.find_label(text) for text in cells.drop_nulls().unique()}
        if _has_both_answers(answers, question):
            raise InputError(
                f"In {table.name}, {column!r} may hold the outcomes, so nothing was recorded. If "
                f"it does, pass --expected {column!r}, and leave out any rows that have no answer "
                f"there with --where. {otherwise}"
            )
        if column not in chosen_by and _has_statuses(column, cells, question, implied):
            shown = words.listing([repr(words.shorten(each, 30)) for each in sorted(answers)])
            raise InputError(
                f"In {table.name}, {column!r} seems to say how each case ended: it has {shown}. "
                f"Every listed item would be taken as {implied!r}, so nothing was recorded. Keep "
                f"only the rows that are, with --where {f'{column.strip()}=VALUE'!r} for each such "
                f"value, or name a column of true answers with --expected. {otherwise}"
            )


def _has_both_answers(answers: dict[str, int | None], question: Question) -> bool:
    """Say whether some cells give each answer, and not as 0 and 1 or NO and SI do among codes."""
    if not {0, 1} <= {*answers.values()}:
        return False
    others = [text for text, at in answers.items() if at is None and text.lower() not in RESERVED]
    written = {text_key(text) for text in answers if not text[0].isdigit()}
    return {*map(text_key, question.labels)} <= written or not any(map(_CODE.fullmatch, others))


def _has_statuses(column: str, cells: pl.Series, question: Question, implied: str) -> bool:
    """Say whether a column shows, by its heading or its words, that not every case was lost."""
    heading = header_key(column)
    keys = cells.str.to_lowercase().str.replace_all(r"[\W_]+", "").fill_null("")
    is_blank = (keys == "") | cells.str.to_lowercase().is_in([*RESERVED]).fill_null(True)

    def says(pattern: str) -> pl.Series:
        return keys.str.contains(f"^{_AROUND}(?:{pattern}){_AROUND}$") & (
            keys != header_key(implied)
        )

    is_lost, not_lost = says(_LOST) | (keys == header_key(implied)), says(_NOT_LOST)
    if _WON_HEADING.fullmatch(heading):
        return not (is_blank | keys.str.contains("^(?:no?|f|false|0+)$")).all()
    if _STATUS_HEADING.fullmatch(heading):
        differ = keys.n_unique() > 1 and not is_lost.all()
        return differ or bool((not_lost | says(_VAGUE)).any())
    if _ORDINARY_HEADING.search(heading):
        return bool(says("won").any() and says("lost").any())
    is_answer = keys.is_in([*map(header_key, question.labels)])
    is_status = is_lost | not_lost | is_answer | says(f"{_VAGUE}|closed|expired|chargerefunded")
    return bool(not_lost.any() and 2 * is_status.sum() >= (~is_blank).sum())
