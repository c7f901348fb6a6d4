"""Settings of the review."""

from truing.store.settings.section import Section


class ReviewSettings(Section, frozen=True, kw_only=True):
    """``[review]``"""


class QuestionReviewSettings(Section, frozen=True, kw_only=True):
    """``[questions.NAME.review]``"""
