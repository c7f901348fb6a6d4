"""Labels in order, such as ratings, where an answer within reach of the truth counts as right.

An answer here is a position among `size` labels, or an array of them.
"""

from typing import Any

import numpy as np

from truing.errors import InputError
from truing.stats.agreement.codes import require_few


def check_reach(within: int, size: int) -> None:
    """Refuse a reach under which one answer would be right whatever the truth."""
    most = (size - 2) // 2
    if not 0 <= within <= most:
        raise InputError(
            f"within is {within}, but with {size:,} labels it must be from 0 "
            f"to {most}. Beyond that, the middle label would be right whatever the truth."
        )
    require_few(size)


def is_near(answer: Any, truth: Any, within: int, size: int) -> Any:
    """Say whether an answer is within reach. One that is off the scale is near only itself."""
    listed = (np.minimum(answer, truth) >= 0) & (np.maximum(answer, truth) < size)
    return (answer == truth) | (listed & (abs(answer - truth) <= within))


def chance_near(probabilities: Any, answer: Any, within: int, size: int) -> Any:
    """Add up the probabilities of the labels within reach of an answer, along the last axis."""
    near = is_near(answer, np.arange(size), within, size)
    # Rounding makes 0.1 + 0.2 reach a threshold of 0.3 whichever way the numbers were stored.
    return np.minimum(np.where(near, probabilities, 0).sum(-1, np.float64).round(6), 1)[()]


def keeps_distances(places: list[int | None]) -> bool:
    """Say whether labels lie as far apart on another scale, given their `places` on it, if any."""
    pairs = [(own, other) for own, other in enumerate(places) if other is not None]
    is_shifted = len({own - other for own, other in pairs}) <= 1
    is_reversed = len({own + other for own, other in pairs}) <= 1
    return is_shifted or is_reversed
