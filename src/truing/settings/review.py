"""Settings of the review."""

from functools import cached_property
from typing import Annotated, ClassVar, Literal

import msgspec

from truing.errors import InputError, did_you_mean
from truing.policy.values import label_key
from truing.settings.section import Positive, RateSetting, SettingsSection, lowered

UNCLASSIFIED = "unclassified"
Severity = Literal["low", "medium", "high"]


class ErrorClass(SettingsSection, frozen=True, kw_only=True):
    """``[review.error_classes.NAME]``: a new class, or changes to a standard one."""

    severity: Severity | None = None
    owner: str | None = None
    retired: bool = False


_STANDARD_CLASSES = {
    "misread": ErrorClass(severity="medium", owner="model team"),
    "wrong match": ErrorClass(severity="high", owner="model team"),
    "wrong category": ErrorClass(severity="medium", owner="model team"),
    "poor source": ErrorClass(severity="low", owner="intake"),
    "missing rule": ErrorClass(severity="high", owner="process owner"),
    "unclear guidance": ErrorClass(severity="medium", owner="process owner"),
    "reviewer slip": ErrorClass(severity="low", owner="review lead"),
}
_OTHER_CLASS = ErrorClass(severity="medium", owner="process owner")


def _class_name(name: str) -> str:
    return label_key(name.replace("_", " ").replace("-", " "))


class ReviewSettings(SettingsSection, frozen=True, kw_only=True, dict=True):
    """``[review]``"""

    second_review_rate: RateSetting = RateSetting(0.05)
    seeds_per_week: Annotated[float, msgspec.Meta(ge=0, le=100)] = 3
    promote_rulings: bool = True
    lease_minutes: Annotated[float, msgspec.Meta(ge=2, le=10_080)] = 10
    team_of_one: bool = False
    source_cohort: str = "source"
    error_classes: dict[str, ErrorClass] = msgspec.field(default_factory=dict)

    LOOSER: ClassVar = {
        "second_review_rate": lowered,
        "seeds_per_week": lowered,
        "promote_rulings": lowered,
        "team_of_one": lambda _, new: new,
    }

    def __post_init__(self) -> None:
        if not self.taxonomy:
            raise InputError("Every error class is retired. Keep one, or add your own.")
        if not self.taxonomy.keys().isdisjoint({"", UNCLASSIFIED}):
            raise InputError(f"An error class needs a name other than {UNCLASSIFIED!r}.")

    @cached_property
    def _all_classes(self) -> dict[str, ErrorClass]:
        classes = dict(_STANDARD_CLASSES)
        for name, stated in self.error_classes.items():
            usual = classes.get(_class_name(name), _OTHER_CLASS)
            classes[_class_name(name)] = msgspec.structs.replace(
                stated,
                severity=stated.severity or usual.severity,
                owner=stated.owner or usual.owner,
            )
        return classes

    @cached_property
    def taxonomy(self) -> dict[str, ErrorClass]:
        """The error classes that people may choose from."""
        return {name: each for name, each in self._all_classes.items() if not each.retired}

    def error_class(self, name: str) -> ErrorClass:
        """Give the severity and owner of a recorded class, in use or not."""
        return self._all_classes.get(name, _OTHER_CLASS)

    def class_named(self, typed: str) -> str:
        """Give the taxonomy's own spelling of an error class.

        >>> ReviewSettings().class_named("Wrong_category")
        'wrong category'
        """
        name = _class_name(str(typed))
        if name != UNCLASSIFIED and name not in self.taxonomy:
            hint = did_you_mean(name, self.taxonomy)
            raise InputError(f"There is no error class {name[:80]!r}. {hint}")
        return name


class QuestionReviewSettings(SettingsSection, frozen=True, kw_only=True):
    """``[questions.NAME.review]``"""

    guidance: str = ""
    capacity_per_day: Positive | None = None
    priority: Literal["expected_loss", "amount", "oldest"] = "expected_loss"
