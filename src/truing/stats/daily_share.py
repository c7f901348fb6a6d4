"""Noticing that a daily share has risen above its own past. This is a hint, and no proof."""

import math

import msgspec

_FEWEST_ITEMS = 20
"""Smaller days are pooled until they hold so many."""
_LEARNING_DAYS = 7
_FADING = 0.97
"""What is left of a day's weight in the baseline on the next day."""
_ALLOWANCE, _LEVEL = 0.75, 4.0
"""In standard deviations: what each day may be over the baseline, and the sum that is a rise."""
_OUTLIER = 3.0


class DailyShare(msgspec.Struct, kw_only=True):
    """A cumulative sum of each day's excess over a baseline that earlier days have set.

    Real days differ by more than chance, as weekends do from weekdays. So that spread is learnt
    too, and an excess is measured against both.

    >>> share = DailyShare()
    >>> any(share.observe(hits, 200) for hits in [18, 22, 25, 17, 20, 23, 19, 21, 24])
    False
    >>> share.observe(60, 200)
    True
    """

    hits: float = 0.0
    items: float = 0.0
    """The baseline's totals, in which older days have faded."""
    days: int = 0
    spread: float = 0.0
    """The variance between days beyond that of chance, on the scale of `_angle`."""
    excess: float = 0.0
    pooled: tuple[int, int] = (0, 0)

    def observe(self, hits: int, items: int) -> bool:
        """Take in the next day, and say whether the share has now risen."""
        hits, items = self.pooled = hits + self.pooled[0], items + self.pooled[1]
        if items < _FEWEST_ITEMS:
            return False
        if self.days:
            gap = _angle(hits / items) - _angle(self.hits / self.items)
            chance = 1 / items + 1 / self.items
            deviation = math.sqrt(chance + max(self.spread, 0))
            if self.days >= _LEARNING_DAYS:
                self.excess = max(0.0, self.excess + gap / deviation - _ALLOWANCE)
                gap = min(abs(gap), _OUTLIER * deviation)  # one wild day must not hide the next
            self.spread += (gap**2 - chance - self.spread) * max(1 / self.days, 1 - _FADING)
        self.hits, self.items = _FADING * self.hits + hits, _FADING * self.items + items
        self.days, self.pooled = self.days + 1, (0, 0)
        if risen := self.excess > _LEVEL:
            self.excess = 0.0
        return risen


def _angle(share: float) -> float:
    """Put a share on the scale where chance gives it a variance of 1 / items, whatever it is."""
    return 2 * math.asin(math.sqrt(share))
