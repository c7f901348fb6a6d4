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

    LOOSER: ClassVar = {"wait_days": lowered, "min_kappa": lowered}
