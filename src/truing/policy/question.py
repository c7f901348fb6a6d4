"""What is asked about an item, and which model is answering.

What a kind of question means is decided here. Other code asks the `Question`, and does not compare
its `kind`.
"""

from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from truing.errors import InputError, did_you_mean
from truing.policy import scale
from truing.policy.field_types import PLAIN_TYPES, Doubt, FieldType, MemberType, Text, check_parts
from truing.policy.given import MAX_VALUE, checked_text, is_collection, one_value
from truing.policy.kinds import KINDS, Kind
from truing.policy.rows import OneRecord, Rows
from truing.policy.spellings import Spellings
from truing.policy.structures import Structure
from truing.policy.tags import Tags
from truing.policy.values import (
    NOT_PRESENT,
    text_key,
)
from truing.stats.arrays import complement


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of the immutable parts of a policy file."""


class Question(Record, frozen=True, kw_only=True, dict=True):
    """One thing that is decided about an item.

    Parameters
    ----------
    kind
        ``"yes_no"``, ``"choice"`` for one answer from a list, or ``"field"`` for any value.
    name
        What the ledger and a provider's response call it.
    labels
        A choice's answers, or a yes/no question's words for no and yes, in that order. A field
        has none.
    field_type, locale
        When two values of a field are equal: as ``"text"``, ``"identifier"``, ``"money"`` or
        ``"date"``. A locale such as ``"de_DE"`` settles how ``1.250`` or ``01/02/2026`` is read.
        A value with parts is ``"tags"``, a ``"record"`` or ``"rows"``. A policy that was
        fitted on fields of several types has ``"mixed"``, and takes any value.
    tags
        The tags that there are. If none is listed, any text is a tag.
    members
        The field type of each member of a record, or of each line of rows. If none is listed, any
        member is taken, and compared as text.
    within
        For a choice whose `labels` are in order, how many places off an answer may be and still
        count as right. With 0 they are ordered and must match, and with None they have no order.

    Examples
    --------
    >>> refund = Question(kind="yes_no", name="refund", labels=("deny", "approve"))
    >>> refund.parse_answer("Yes")
    'approve'
    """

    kind: Kind
    name: str = ""
    labels: tuple[str, ...] = ()
    field_type: FieldType | Literal["mixed"] = "text"
    locale: str | None = None
    tags: tuple[str, ...] = ()
    members: dict[str, MemberType] = msgspec.field(default_factory=dict)
    within: int | None = None

    def __post_init__(self) -> None:
        if self.tags or self.members:
            check_parts(self.field_type, self.tags, self.members)

    def __hash__(self) -> int:
        return hash((self.kind, self.name, self.labels, self.field_type))

    @cached_property
    def structure(self) -> Structure | None:
        """How a value's parts are read and compared. None unless it has parts."""
        if self.field_type == "tags":
            return Tags(self.tags)
        if self.field_type not in ("record", "rows"):
            return None
        members = {
            name: Question(kind="field", name=name, field_type=stated, locale=self.locale)
            for name, stated in self.members.items()
        }
        return (Rows if self.field_type == "rows" else OneRecord)(members, Question(kind="field"))

    @cached_property
    def has_label_list(self) -> bool:
        """Whether every answer is one of `labels`, and not free text."""
        return KINDS[self.kind].has_label_list

    @cached_property
    def score_is_probability(self) -> bool:
        """Whether the score is the probability of yes, and not the confidence in an answer."""
        return KINDS[self.kind].score_is_probability

    @cached_property
    def has_probability_vector(self) -> bool:
        """Whether a probability for every label says more than the score, and so is kept."""
        return KINDS[self.kind].has_probability_vector

    @cached_property
    def values_are_erasable(self) -> bool:
        """Whether an answer may hold personal data, and so must be possible to erase."""
        return KINDS[self.kind].values_are_erasable

    @property
    def is_choice(self) -> bool:
        """Whether an answer is picked from `labels` that are more than words for yes and no."""
        return self.has_label_list and not self.score_is_probability

    @property
    def is_ordered(self) -> bool:
        """Whether `labels` run from lowest to highest."""
        return self.within is not None

    @property
    def reach(self) -> int:
        """How many places off an answer may be and still be right. It is 0 if they must match."""
        return self.within or 0

    @property
    def is_amount(self) -> bool:
        """Whether a value is money, which may name its currency."""
        return self.field_type == "money"

    @property
    def is_date(self) -> bool:
        """Whether a value is a day."""
        return self.field_type == "date"

    @property
    def has_dates_or_amounts(self) -> bool:
        """Whether a value, or any member of one, is a day or money."""
        return not {self.field_type, *self.members.values()}.isdisjoint(("date", "money"))

    @property
    def is_tags(self) -> bool:
        """Whether a value is a set of tags."""
        return self.field_type == "tags"

    @property
    def is_record(self) -> bool:
        """Whether a value is one object with named members."""
        return self.field_type == "record"

    @property
    def is_mixed(self) -> bool:
        """Whether it stands for fields of several types, so that each row must say its own."""
        return self.field_type == "mixed"

    @property
    def lacks_members(self) -> bool:
        """Whether a value has members that are not listed, so that no form can ask for them."""
        return isinstance(self.structure, Rows) and not self.members

    @property
    def has_format(self) -> bool:
        """Whether a value can fail to be well formed, as a date can and free text cannot."""
        return not self.has_label_list and self._values.has_format

    def confidence(self, score: Any) -> Any:
        """Turn a score, or an array of scores, into the confidence in the model's own answer.

        Returns
        -------
        float or numpy.ndarray
            For yes/no, the larger of `score` and one minus it. For other kinds, `score` itself.

        Examples
        --------
        >>> Question(kind="yes_no", labels=("no", "yes")).confidence(0.07)
        0.93
        """
        if not self.score_is_probability:
            return score
        if isinstance(score, np.ndarray):
            return np.where(score >= 0.5, score, complement(score))
        return score if score >= 0.5 else float(complement(score))

    def find_label(self, answer: object) -> int | None:
        """Find an answer among the labels, however it is spelt.

        Returns
        -------
        int or None
            The position of `answer` in `labels`, or None if it is none of them.
        """
        return self._spellings.find(answer)

    def respell(self, typed: str) -> str:
        """Spell as the question does a label that a person typed.

        A person may write ``card arrival`` for ``card_arrival``, or ``4,0`` for ``4``, if
        no other label could be meant. From a model those are no labels.

        Returns
        -------
        str
            The label, or `typed` itself if it is none.
        """
        position = self._spellings.find_typed(typed) if self.has_label_list else None
        return typed if position is None else self.labels[position]

    def resolve_label(self, answer: object) -> str:
        """Spell a label as the question does.

        Returns
        -------
        str
            The one of `labels` that `answer` means.

        Raises
        ------
        InputError
            If it means none of them.
        """
        position = self.find_label(answer)
        if position is None:
            raise InputError(
                f"{str(answer)[:80]!r} is not an answer to {self._title}. "
                f"{did_you_mean(str(answer), self.labels)}"
            )
        return self.labels[position]

    def parse_answer(self, answer: object) -> str:
        """Check an answer that a person or an outcome gives.

        Returns
        -------
        str
            The `answer` as it is stored. A label gets the question's own spelling. A field's value
            is trimmed, and an empty one means that the field is not present. Tags, a record or
            rows become JSON.

        Raises
        ------
        InputError
            If it is missing, of the wrong form, none of the labels, or text that cannot be stored.
        """
        has_parts = self.structure and is_collection(answer)
        value = answer if has_parts else one_value(answer, "An answer")
        if value is None:
            raise InputError(
                f"The answer is missing for {self._title}. Give one; for a field that the "
                "document lacks, give truing.review.NOT_PRESENT."
            )
        if self.has_label_list:
            return value if value in self.labels else self.resolve_label(self.respell(str(value)))
        if self.structure:
            try:
                value = self.structure.stored(value)
            except InputError as error:
                problem = self.structure.with_form(error)
                raise InputError(f"That is no answer to {self._title}: {problem}") from None
        text = checked_text(str(value).strip(), "An answer", MAX_VALUE)
        return NOT_PRESENT if text_key(text) in ("", NOT_PRESENT) else text

    def standard_form(self, answer: str) -> str | None:
        """Write an amount or a date in the one way that needs no locale to read.

        Returns
        -------
        str or None
            An amount with a point, at least two decimals and no currency, or a date as year, month
            and day. None if `answer` is not plainly one of those, or the field is of another type.
            A value with parts is JSON, with each amount and date written so.

        Examples
        --------
        >>> Question(kind="field", field_type="money", locale="de_DE").standard_form("1.234 €")
        '1234.00'
        >>> Question(kind="field", field_type="date", locale="en_GB").standard_form("03/04/2026")
        '2026-04-03'
        """
        return self._values.standard_form(answer)

    def is_well_formed(self, answer: str) -> bool:
        """Check a value against its field's type.

        Returns
        -------
        bool
            Whether `answer` reads as an amount, a date or an identifier, or each of its members as
            its own type. Any text does.
        """
        return self._values.is_well_formed(answer)

    def doubt(self, answer: str) -> Doubt | None:
        """Say why a date or an amount, or one among a value's members, is compared as text.

        Returns
        -------
        Doubt or None
            None if `answer` reads as exactly one, or has no digit and so is not meant for one.

        Examples
        --------
        >>> Question(kind="field", field_type="date").doubt("03/04/2026").kind
        'two_ways'
        """
        return self._values.doubt(answer)

    def in_words(self, answer: str) -> str:
        """Write a stored answer for a person to read.

        Returns
        -------
        str
            The `answer` as it is, unless it has parts, which are then listed without JSON's marks.
        """
        return self.structure.in_words(answer) if self.structure else answer

    def value_key(self, answer: object) -> str:
        """Reduce an answer to a form that is shared by all those which could mean the same.

        Returns
        -------
        str
            A key for grouping. An `answer` that cannot be read as its field's type, or only by
            guessing, is keyed as text. An amount's key leaves out its currency, which either
            answer may omit, so only `same` says whether two amounts are equal.
        """
        if self.has_label_list:
            position = self.find_label(answer)
            return text_key(answer if position is None else self.labels[position])
        return self._values.key(answer)

    def same(self, first: object, second: object) -> bool:
        """Say whether two answers mean the same.

        Returns
        -------
        bool
            Whether `first` equals `second`. None, which is no answer, equals nothing.

        Examples
        --------
        >>> money = Question(kind="field", field_type="money")
        >>> [money.same("$1 250,00", each) for each in ("1250.00", "1250 USD", "€1250")]
        [True, True, False]
        """
        if first is None or second is None:
            return False
        if isinstance(first, str) and isinstance(second, str) and first == second:
            return True
        if self.has_label_list:
            return self.value_key(first) == self.value_key(second)
        return self._values.same(first, second)

    def is_right(self, answer: object, truth: object) -> bool:
        """Say whether an answer counts as right: the `same` as the truth, or `within` reach of it.

        Returns
        -------
        bool
            Whether `answer` will do for `truth`. None, which is no answer, never does.

        Examples
        --------
        >>> stars = Question(kind="choice", labels=("1", "2", "3", "4", "5"), within=1)
        >>> stars.is_right(4, 5), stars.is_right(3, 5)
        (True, False)
        """
        if self.within and answer is not None and truth is not None:
            one, other = self.find_label(answer), self.find_label(truth)
            if one is not None and other is not None:
                return abs(one - other) <= self.within
        return self.same(answer, truth)

    def is_right_at(self, answer: Any, truth: Any) -> Any:
        """Do what `is_right` does where `answer` and `truth` are positions in `labels`, or arrays.

        Returns
        -------
        bool or numpy.ndarray
            A position outside the labels is right only for the same position.
        """
        if not self.within:
            return answer == truth
        return scale.is_near(answer, truth, self.within, len(self.labels))

    def chance_right(self, probabilities: Any, answer: Any) -> Any:
        """Give the probability that an answer is right, from that of each label.

        Returns
        -------
        float or numpy.ndarray
            The sum of `probabilities` over the labels for which `answer`, a position, is right.
            For a table, each row has its own.
        """
        position = np.expand_dims(answer, -1)
        if not self.within:
            return np.take_along_axis(probabilities, position, -1)[..., 0][()]
        return scale.chance_near(probabilities, position, self.within, len(self.labels))

    def keeps_distances(self, other: "Question") -> bool:
        """Say whether another question would judge answers among the labels of both as this does.

        Returns
        -------
        bool
            Whether `other` has the same `within`, and the shared labels lie as far apart.
        """
        if not self.within or self.within != other.within:
            return self.reach == other.reach
        return scale.keeps_distances([*map(other.find_label, self.labels)])

    def check_order(self) -> None:
        """Check that `within` suits the question.

        Raises
        ------
        InputError
            If it is no choice, or if one answer would be right whatever the truth.
        """
        if self.within is None:
            return
        if not self.is_choice:
            raise InputError("within is for a choice whose labels are in order. Leave it out.")
        scale.check_reach(self.within, len(self.labels))

    @property
    def leeway(self) -> str:
        """A sentence that says how far off an answer may be, or "" if it must be exact."""
        if not self.within:
            return ""
        return (
            f"On the scale from {self.labels[0][:30]} to {self.labels[-1][:30]}, an answer that is "
            f"off by at most {self.within} counts as right."
        )

    @property
    def kind_in_words(self) -> str:
        """What is asked for, such as "a choice" or "a money field"."""
        if self.has_label_list:
            return "a choice" if self.is_choice else "yes or no"
        if self.is_mixed:
            return "fields of several types"
        return f"{'an' if self.field_type[0] in 'aeiou' else 'a'} {self.field_type} field"

    @property
    def _title(self) -> str:
        return repr(self.name) if self.name else "this question"

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.labels, is_yes_no=self.score_is_probability)

    @cached_property
    def _values(self) -> Text | Structure:
        """What reads and compares a field's values."""
        return self.structure or PLAIN_TYPES[self.field_type](self.locale)


class Forecaster(Record, frozen=True, kw_only=True):
    """A question's exact wording on an exact model version. Empty means not stated."""

    model: str = ""
    wording: str = ""
