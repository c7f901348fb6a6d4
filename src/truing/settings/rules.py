"""Rules that an owner states outright. They need no labels, and are not certified."""

from __future__ import annotations

from truing.errors import InputError
from truing.policy.policy import Policy
from truing.policy.prices import priced_rule
from truing.policy.question import Forecaster, Question
from truing.policy.rules import PricedRule, Rule, Threshold, WithinCapacity
from truing.settings.section import RateSetting, SettingsSection
from truing.stats.maps import Identity, base_rate_correction

RULE_SETTINGS = ("threshold", "prices", "base_rate")


class PriceSettings(SettingsSection, frozen=True, kw_only=True):
    """What errors cost, and perhaps a review."""

    false_yes: float | str | None = None
    false_no: float | str | None = None
    error: float | str | None = None
    matrix: dict[str, dict[str, float]] | None = None
    review: float | str | None = None


class BaseRateSettings(SettingsSection, frozen=True, kw_only=True):
    """The share of yes that the model was trained on, and the share in traffic."""

    trained: RateSetting
    actual: RateSetting


class RuleSettings(SettingsSection, frozen=True, kw_only=True):
    """A frozen threshold, or prices."""

    threshold: RateSetting | None = None
    prices: PriceSettings | None = None
    base_rate: BaseRateSettings | None = None
    suggest_at: RateSetting = RateSetting(0.7)

    @property
    def has_rule(self) -> bool:
        """Whether these settings automate anything by themselves."""
        return self.threshold is not None or self.prices is not None

    @property
    def capacity(self) -> float | None:
        """The tasks a day within which prices must keep, if they must."""
        return None

    def policy(self, question: Question, forecaster: Forecaster) -> Policy | None:
        """Give the policy that these settings state, if they state one."""
        rule = self._rule(question)
        if self.base_rate and (not question.score_is_probability or rule is None):
            raise InputError("base_rate is for a yes/no question with prices or a threshold.")
        if rule is None:
            return None
        stated, capacity = self.base_rate, isinstance(rule, PricedRule) and self.capacity
        return Policy(
            question=question,
            forecaster=forecaster,
            calibration=base_rate_correction(trained=stated.trained, actual=stated.actual)
            if stated
            else Identity(),
            rule=rule,
            within_capacity=WithinCapacity(tasks_a_day=capacity) if capacity else None,
            suggest_at=float(self.suggest_at),
        )

    def _rule(self, question: Question) -> Rule | None:
        if self.threshold is not None and self.prices:
            raise InputError("threshold and prices are different rules. Keep one.")
        if self.threshold is not None:
            return Threshold(float(self.threshold))
        if prices := self.prices:
            stated = {name: getattr(prices, name) for name in prices.__struct_fields__}
            return priced_rule(question, **stated, has_capacity=bool(self.capacity))
        return None

    def loosened_rule(self, new: RuleSettings) -> list[str]:
        """Name the changes by which `new` may automate what this does not, or differently."""
        changed = [name for name in RULE_SETTINGS if getattr(self, name) != getattr(new, name)]
        if not new.has_rule:
            return []
        if changed == ["threshold"] and self.threshold is not None and new.threshold is not None:
            return [] if new.threshold > self.threshold else changed
        return changed
