"""The kinds of question, and what each must declare."""

from typing import Literal, NamedTuple

Kind = Literal["yes_no", "choice", "field"]


class Traits(NamedTuple):
    """Each is described at the `Question` property of its name."""

    has_label_list: bool
    score_is_probability: bool
    has_probability_vector: bool
    values_are_erasable: bool


KINDS: dict[Kind, Traits] = {
    "yes_no": Traits(
        has_label_list=True,
        score_is_probability=True,
        has_probability_vector=False,
        values_are_erasable=False,
    ),
    "choice": Traits(
        has_label_list=True,
        score_is_probability=False,
        has_probability_vector=True,
        values_are_erasable=False,
    ),
    "field": Traits(
        has_label_list=False,
        score_is_probability=False,
        has_probability_vector=False,
        values_are_erasable=True,
    ),
}
