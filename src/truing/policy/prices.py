"""Turning prices, as an owner states them, into a rule."""

from collections.abc import Mapping

from truing.errors import InputError
from truing.policy.question import Question
from truing.policy.rules import CostMatrix, Costs, ErrorCost, Price

PriceLike = Price | float | str
MatrixLike = Mapping[str, Mapping[str, float | str]]


def priced_rule(
    question: Question,
    *,
    false_yes: PriceLike | None = None,
    false_no: PriceLike | None = None,
    error: PriceLike | None = None,
    matrix: MatrixLike | None = None,
    review: PriceLike | None = None,
    has_capacity: bool = False,
) -> Costs | ErrorCost | CostMatrix | None:
    """Build the rule for these prices, or give None if there are none.

    `matrix` maps each truth to the price of each answer; a right answer is free unless priced.
    If the team `has_capacity`, that limits reviews, and they need no price.
    """
    stated = [false_yes is not None or false_no is not None, error is not None, matrix is not None]
    if sum(stated) > 1:
        raise InputError(
            "Errors are priced in more than one way. "
            "Give a false yes and a false no, or any error, or a matrix."
        )
    if not any(stated):
        if review is not None:
            raise InputError("A review has a price, but errors have none to weigh it against.")
        return None
    per_review = None if review is None else Price.parse(review, "The price of a review")
    if per_review and per_review.per_amount:
        raise InputError("The price of a review must be a number; it cannot depend on the amount.")
    fee = None if per_review is None else per_review.fixed
    rule: Costs | ErrorCost | CostMatrix
    if matrix is not None:
        rule = CostMatrix(costs=_square(matrix, question), review=fee)
    elif error is not None:
        price = Price.parse(error, "The price of an error")
        rule = ErrorCost(error=price, review=0.0 if fee is None and has_capacity else fee)
        if question.score_is_probability:
            rule = Costs(false_yes=price, false_no=price, review=fee)
    elif false_yes is None or false_no is None:
        raise InputError("A false yes and a false no both need a price; only one has.")
    else:
        rule = Costs(
            false_yes=Price.parse(false_yes, "The price of a false yes"),
            false_no=Price.parse(false_no, "The price of a false no"),
            review=fee,
        )
    rule.check(question)
    return rule


def _square(matrix: MatrixLike, question: Question) -> tuple[tuple[float, ...], ...]:
    prices: dict[tuple[str, str], float] = {}
    for truth, row in matrix.items():
        for answer, stated in row.items():
            price = Price.parse(stated, f"The price of answering {answer!r} for {truth!r}")
            if price.per_amount:
                raise InputError("A cost matrix holds numbers; they cannot depend on the amount.")
            pair = question.resolve_label(truth), question.resolve_label(answer)
            if prices.setdefault(pair, price.fixed) != price.fixed:
                raise InputError(
                    f"The cost matrix has two prices for answering {pair[1]!r} when the truth is "
                    f"{pair[0]!r}. Keep one."
                )
    prices = {(label, label): 0.0 for label in question.labels} | prices
    try:
        return tuple(tuple(prices[t, a] for a in question.labels) for t in question.labels)
    except KeyError as missing:
        truth, answer = missing.args[0]
        raise InputError(
            f"The cost matrix has no price for answering {answer!r} when the truth is {truth!r}."
        ) from None
