"""Rates as people write them."""

from decimal import Decimal

from truing.errors import InputError

RateLike = float | str


def parse_rate(value: RateLike, name: str, *, closed: bool = False) -> float:
    """Read ``"2%"`` or ``0.02``. The ends, 0 and 1, are allowed only when `closed`.

    >>> parse_rate("0,7 %", "max_error")
    0.007
    """
    text = str(value).strip().replace(",", ".")
    try:
        rate = float(Decimal(text.removesuffix("%").strip()) / (100 if text.endswith("%") else 1))
    except ArithmeticError:
        raise InputError(f"{name} is {value!r}, which is not a rate. Write 2% or 0.02.") from None
    if not (0 <= rate <= 1 if closed else 0 < rate < 1):
        span = "from 0% to 100%" if closed else "above 0% and below 100%"
        hint = (
            f" For {text} per cent, write {text}%." if 1 <= rate < 100 and "%" not in text else ""
        )
        raise InputError(f"{name} is {value}, but must be {span}.{hint}")
    return rate
