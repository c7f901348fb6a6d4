"""Settings of the loop."""

from typing import Annotated, ClassVar

import msgspec

from truing.errors import InputError
from truing.settings.section import RateSetting, SettingsSection, lowered

OWNER = "owner"
"""The recipient who gets every alarm and proposal."""

Days = Annotated[int, msgspec.Meta(ge=0, le=366)]


class LoopSettings(SettingsSection, frozen=True, kw_only=True):
    """``[loop]``: who is told. `notify` has Apprise addresses for the owner and class owners."""

    notify: dict[str, str | list[str]] = msgspec.field(default_factory=dict)
    send_content: bool = False

    LOOSER: ClassVar = {
        "notify": lambda old, new: OWNER in old and OWNER not in new,
        "send_content": lambda _, new: new,
    }

    def __post_init__(self) -> None:
        for recipient in self.notify:
            for address in self.addresses(recipient):
                if "://" not in address and not address.startswith("$"):
                    raise InputError(
                        f"An address of {recipient!r} in notify is not an Apprise URL. Write one "
                        'such as "slack://TOKEN/#channel", or "$NAME" for an environment variable.'
                    )

    def addresses(self, recipient: str) -> list[str]:
        """Give a recipient's addresses as they are written."""
        stated = self.notify.get(recipient, [])
        return [stated] if isinstance(stated, str) else stated


class QuestionLoopSettings(SettingsSection, frozen=True, kw_only=True):
    """``[questions.NAME.loop]``"""

    wait_days: Days = 0
    refit_days: Days = 30
    min_kappa: RateSetting = RateSetting(0.6)
    shared_mistakes: RateSetting = RateSetting(0.2)

    LOOSER: ClassVar = {"wait_days": lowered, "min_kappa": lowered, "shared_mistakes": lowered}

    def __post_init__(self) -> None:
        if self.shared_mistakes >= 1:
            raise InputError(
                "shared_mistakes cannot be 100%: reviewers who repeat every mistake of the model "
                "could show nothing. Give the share that they repeat, such as 20%."
            )

    def tolerance_to_show(self, max_error: float, *, outcomes_only: bool = False) -> float:
        """Give the error rate that labels must show, for the true one to be within `max_error`.

        A mistake that a person shares with the model looks like a right answer. Outside outcomes
        share none, so labels that are `outcomes_only` need no margin.

        >>> QuestionLoopSettings().tolerance_to_show(0.02)
        0.016
        """
        return max_error if outcomes_only else round(max_error * (1 - self.shared_mistakes), 12)
