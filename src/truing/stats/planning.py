"""What a random sample can prove about an error rate, and how large it must be."""

import math
from functools import lru_cache

_MOST = 10**12


def _at_most(errors: int, labels: int, rate: float) -> float:
    """Give the binomial chance of `errors` or fewer."""
    from scipy.special import betainc  # late, so that loading a policy stays quick

    return float(betainc(labels - errors, errors + 1, 1 - rate))


@lru_cache(maxsize=1024)
def labels_needed(max_error: float, risk: float = 0.05, errors: int = 0) -> int:
    """Give the fewest labels that show a tolerance when `errors` of them are wrong.

    >>> labels_needed(0.01), labels_needed(0.0001), labels_needed(0.02, errors=1)
    (299, 29956, 236)
    """
    low, high = errors, _MOST
    while high - low > 1:
        middle = (low + high) // 2
        passes = _at_most(errors, middle, max_error) <= risk
        low, high = (low, middle) if passes else (middle, high)
    return high


def labels_likely_enough(
    max_error: float, true_error: float, risk: float = 0.05, chance: float = 0.8
) -> int | None:
    """Give the labels that show a tolerance with the stated `chance`, at a true error rate.

    None if the true rate is too near the tolerance for 5,000 errors' worth of labels to show it.
    """
    errors = 0
    while true_error < max_error and errors <= 5000:
        labels = labels_needed(max_error, risk, errors)
        if _at_most(errors, labels, true_error) >= chance:
            return labels
        errors += 1 + errors // 50
    return None


def retry_risk(risk: float) -> float:
    """Give the risk for another try, after one that had `risk`: a fiftieth, rounded down.

    >>> retry_risk(0.05), retry_risk(0.05 / 3)
    (0.001, 0.0003)
    """
    digits, exponent = f"{risk / 50:.6e}".split("e")
    return float(f"{digits[0]}e{exponent}")


def round_up(labels: float) -> int:
    """Round a forecast number of labels up to two figures.

    >>> round_up(1234), round_up(7.5)
    (1300, 8)
    """
    unit: int = 10 ** max(math.floor(math.log10(labels)) - 1, 0)
    return math.ceil(labels / unit) * unit
