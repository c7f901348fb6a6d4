"""Settings of the loop."""

from truing.store.settings.section import Section


class LoopSettings(Section, frozen=True, kw_only=True):
    """``[loop]``"""


class QuestionLoopSettings(Section, frozen=True, kw_only=True):
    """``[questions.NAME.loop]``"""
