"""Money and outcomes as blocks, for the terminal, the dashboard and the pack."""

from __future__ import annotations

from datetime import date

from truing.reports import words
from truing.reports.blocks import Block, Note, Table, Text
from truing.stats.losses import Sum
from truing.status.money import Money, MoneyMonth, Outcomes

_METHOD = (
    "Loss is the price of the wrong answers that were acted on. Outcomes are "
    "counted in full, and people's answers and audits estimate the rest. A figure with no interval "
    "is a full count. Intervals are 95%, and allow for reviewers who slip up to {} of the time. "
    "They are wide where a few large amounts could have escaped the audits. Reviewing everything "
    "is taken to lose nothing. Reviewing nothing acts on the policy's answer for every item."
)
_WIDEST = 0.5
"""A recall whose limits are further apart is shown by them alone."""


def outcomes_sentence(outcomes: Outcomes) -> str:
    """Say what has been imported, and how far it is complete."""
    text = (
        f"Outcomes: {outcomes.imported:,} imported, the latest on {outcomes.last_import:%Y-%m-%d}"
    )
    parts = [
        f"“{words.shorten(each.answer)}” up to {each.complete_to:%Y-%m-%d}"
        for each in outcomes.complete
    ]
    return f"{text}; complete for {words.listing(parts, 3)}." if parts else f"{text}."


def _amount(found: Sum) -> str:
    if found.lower == found.upper:
        return words.number(found.lower)
    span = words.span(found.lower, found.upper)
    return span if found.estimate is None else f"{words.number(found.estimate)} ({span})"


def _share(found: Sum | None) -> str:
    if found is None:
        return words.DASH
    if found.lower == found.upper:
        return words.percent(found.lower)
    span = words.interval(found.lower, found.upper)
    if found.estimate is None or found.upper - found.lower > _WIDEST:
        return span
    return f"{words.percent(found.estimate)} ({span})"


def _month(month: MoneyMonth) -> str:
    return month.month + " maturing" * month.maturing


def _table(money: Money, columns: list[str], rows: list[list[str]], caption: str = "") -> Table:
    """Make a table whose last column is a recall, which only a yes/no question has."""
    kept = len(columns) - (money.sought is None)
    return Table(columns[:kept], [row[:kept] for row in rows], caption)


def _reviewing(cost: float | None, reviews: int) -> str:
    return words.count(reviews, "review") if cost is None else words.number(cost)


def _own_table(money: Money, months: list[MoneyMonth], caption: str) -> Table:
    rows = [
        [_month(m), _amount(m.loss), _reviewing(m.review_cost, m.reviews), _share(m.recall)]
        for m in months
    ]
    return _table(money, ["Month", "Loss", "Review cost", "Recall"], rows, caption)


def money_in_brief(money: Money, last_day: date, caption: str) -> Table:
    """Give the last month that has matured, and the latest other one that is at least half over."""
    months = money.months[::-1]
    if months[1:] and last_day.day < 15 and months[0].month == f"{last_day:%Y-%m}":
        del months[0]
    first = min(months, key=lambda each: each.maturing)
    months.remove(first)
    return _own_table(money, [first, *months[:1]], caption)


def recall_sentence(money: Money) -> str:
    """Say what recall means for a question, if it has one."""
    if not money.sought:
        return ""
    sought = f"“{words.shorten(money.sought)}”"
    return f"Recall is the share of the items that are really {sought} which got that answer."


def money_blocks(money: Money) -> list[Block]:
    """Give every month, the latest first, and then what reviewing all or none would have given."""
    about = "A wrong answer is taken to cost its item's amount, since no prices are set."
    if money.prices:
        about = "Every month is at the latest prices."
    about += f" {recall_sentence(money)}".rstrip()
    if any(each.maturing for each in money.months):
        about += (
            " Outcomes may still come for a month that is maturing, so its upper limit holds "
            "every amount that people let through."
        )
    others = [
        [
            _month(each),
            _reviewing(each.cost_reviewing_everything, each.items),
            _amount(each.loss_reviewing_nothing),
            _share(each.recall_reviewing_nothing),
        ]
        for each in money.months[::-1]
    ]
    columns = ["Month", "Cost if all reviewed", "Loss if none reviewed", "Recall if none"]
    blocks: list[Block] = [
        _own_table(money, money.months[::-1], about),
        _table(money, columns, others),
        Note(_METHOD.format(words.percent(money.slips)), page_only=True),
    ]
    if lacking := sum(each.without_amount for each in money.months):
        text = f"The loss leaves out the amount of {words.count(lacking, 'item')} that had none."
        blocks.append(Text(text, "warning"))
    return blocks
