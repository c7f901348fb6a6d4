"""The usual names of the column for each role, and finding a role's column by them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache

from truing.errors import InputError
from truing.inputs.formats.headers import Header, header_key
from truing.inputs.options import ReadOptions, conditions

# For each role: Truing's own names, which win, and then the names in published result files.
USUAL_NAMES = {
    "truth": (
        "expected label",
        "truth true_label y_true ground_truth gold gold_label actual actual_label target true "
        "true_class expected_label expected_answer expected_value correct_answer correct_label "
        "labels outcome y",
    ),
    "answer": (
        "predicted",
        "prediction pred y_pred predicted_label pred_label predicted_class pred_class "
        "predicted_answer predicted_value predictions preds model_answer y_hat "
        "prediction_label predict",
    ),
    "confidence": ("confidence", "conf confidence_score max_prob max_probability certainty"),
    "probability": (
        "probability",
        "prob proba p score y_prob y_proba y_score y_pred_proba pred_prob pred_proba "
        "predicted_probability prediction_score model_score probabilities scores",
    ),
    "was_right": ("correct", "is_correct was_correct was_right"),
    "second_label": ("second_label", "expected_2 label_2 second_expected"),
    "id": ("id", "item item_id"),
    "time": ("time", "timestamp datetime date created_at scored_at"),
    "weight": ("weight", "weights sample_weight sampling_weight"),
    "inclusion_probability": (
        "inclusion_probability",
        "inclusion inclusion_prob sampling_probability",
    ),
    "sampled": ("sampled", ""),
    "state": ("label_state", ""),
    "amount": ("amount", ""),
    "model_column": ("model", "model_version model_name"),
    "prompt": ("prompt", "prompt_version"),
}
_OPTION = {"truth": "expected", "answer": "predicted", "was_right": "label"}
ALSO_CLASSES = ("true", "y", "p")
"""Names of columns that are common labels too."""


def synonyms(role: str) -> list[str]:
    """List all the usual names of a role's column."""
    return " ".join(USUAL_NAMES[role]).split()


def expected_names(options: ReadOptions, others: Iterable[str] = ()) -> list[str]:
    """Give the names by which the header can be told from a title."""
    roles = ("truth", "answer", "confidence", "probability", "was_right", "id")
    known = [name for role in roles for name in synonyms(role) if name not in ALSO_CLASSES]
    return [*known, *_named_columns(options).values(), *conditions(options.where), *others]


def _named_columns(options: ReadOptions) -> dict[str, str]:
    """Give the columns that the options name, by role."""
    named = {role: getattr(options, _OPTION.get(role, role), None) for role in USUAL_NAMES}
    named |= {"truth": options.label if options.expected is None else options.expected}
    return {role: name for role, name in named.items() if name is not None and role != "was_right"}


def distinct_columns(*columns: str | None) -> list[str]:
    """List the columns that were found, each once."""
    return list(dict.fromkeys(column for column in columns if column is not None))


@cache
def _with_units(names: str) -> dict[str, str]:
    """Map each of some usual names, plain and as a column of per cent, to its key."""
    spellings = (f"{name}{unit}" for name in names.split() for unit in ("", "pct", "percent"))
    return {spelling: header_key(spelling) for spelling in spellings}


class ColumnFinder:
    """Finds a role's column: the one named, or else the only one that could be meant."""

    def __init__(self, header: Header, options: ReadOptions, spoken_for: Collection[str]) -> None:
        self.header = header
        self.named = {
            role: header.require(name) if name else None
            for role, name in _named_columns(options).items()
        }
        self.taken = set(self.named.values())
        self.spoken_for = set(map(header_key, spoken_for))

    def candidates(self, names: str) -> list[str]:
        found = self.header.find_each(_with_units(names))
        return [column for column in distinct_columns(*found) if column not in self.taken]

    def __call__(self, role: str, *, needed: bool = True) -> str | None:
        if role in self.named:
            return self.named[role]
        own, others = map(self.candidates, USUAL_NAMES[role])
        found = own[:1] or [
            column for column in others if header_key(column) not in self.spoken_for
        ]
        if len(found) > 1 and needed:
            option = _OPTION.get(role, role).replace("_", "-")
            raise InputError(
                f"In {self.header.name}, {' and '.join(map(repr, found))} could each be the "
                f"{option} column. Name the right one with --{option}."
            )
        return found[0] if found else None
