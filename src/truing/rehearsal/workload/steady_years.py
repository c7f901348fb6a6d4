"""The audit rates that steering sets while nothing is wrong, found by running its own rule."""

from collections import Counter
from functools import lru_cache

import numpy as np

from truing.loop.monitors.steering import BURST, DayOfAudits, Dial, count_bursts

_YEARS = 20


@lru_cache(maxsize=256)
def steady_year(dial: Dial, error: float, most: float) -> tuple[dict[float, float], float]:
    """Give the days of an average year at each rate, and its bursts. No rate is over `most`.

    Automated items are wrong at the rate `error`, and audits are settled on the day.

    >>> days, bursts = steady_year(Dial(0.05, 0.02, 240), error=0, most=1)
    >>> days, bursts
    ({0.02: 365.0}, 0.0)
    """
    rng, suspicion, rates = np.random.default_rng(0), 0.0, []
    for _ in range(365 * _YEARS):
        rates.append(rate := min(dial.rate(suspicion), most))
        audits = rng.poisson(rate * dial.automated_a_day)
        suspicion = dial.after(suspicion, [DayOfAudits(audits, rng.binomial(audits, error))])
    bursts = count_bursts(rate >= BURST * dial.usual_rate for rate in rates)
    return {rate: days / _YEARS for rate, days in Counter(rates).items()}, bursts / _YEARS
