"""The readable file in which a sample waits for its labels."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import msgspec

from truing.errors import InputError
from truing.files import make_folder, write_text
from truing.policy.certificate import Learning
from truing.policy.ranker import Ranker
from truing.policy.scopes import Per
from truing.result import to_json
from truing.stats.adaptive.study import Step

STATE = "state.json"
SampleDesign = Literal["certify", "uniform", "stratified", "count"]


class SampleSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is fixed before the first label, and so can never be tuned to the labels."""

    design: SampleDesign
    budget: int
    seed: int
    max_error: float | None = None
    confidence_level: float = 0.95
    rounds: int = 1
    by: str | None = None
    show: tuple[str, ...] = ()
    sheet_format: Literal["csv", "xlsx"] = "csv"
    question: str = ""
    model: str = ""
    wording: str = ""
    per: Per = "item"
    signals: tuple[str, ...] = ()
    reading: dict[str, Any] = {}


class Round(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """One sheet. Its lists run in the order of the sheet's tickets."""

    step: Step | None = None
    """How the search chose it. None for an audit."""
    positions: list[int]
    """Where its items stand among the rows that were read, counting from 0."""
    ids: list[str | None] | None = None
    labels: list[str | None] | None = None
    """None until the sheet is taken in. Then each is as typed, or None if it was left blank."""
    errors: int | None = None
    """How many of them count against the model."""

    def __post_init__(self) -> None:
        if any(len(each) != len(self.positions) for each in (self.ids, self.labels) if each):
            raise ValueError("A round's lists differ in length")


class Ranking(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the first round of a sample with signals settled, for good."""

    learning: Learning
    ranker: Ranker | None = None
    """None if the search goes on with the raw confidence."""
    left_out: list[float | None] = []
    """The score of each of that round's items, had it been left out of the training."""


class State(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A sample so far. It holds no answer or score of an item that is still to be labelled."""

    format: Literal[1, 2] = 1
    """A search of format 1 draws from every row, and goes on so. Format 2 allows for clusters."""
    source: str | None
    """The scores' path from the sample's folder, or None if they came as a table."""
    scores_sha256: str
    settings: SampleSettings
    allowed: list[str] = []
    """Answers that the model never gives, and that were confirmed not to be slips."""
    rounds: list[Round] = []
    ranking: Ranking | None = None

    @classmethod
    def load(cls, folder: Path) -> State | None:
        """Read the folder's state, if it has one."""
        try:
            return msgspec.json.decode((folder / STATE).read_text("utf-8-sig"), type=cls)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(
                f"{folder / STATE} cannot be read as a sample's state: {error}. Restore it as "
                "Truing wrote it."
            ) from None

    def save(self, folder: Path) -> None:
        """Write the state, whole or not at all."""
        make_folder(folder)
        write_text(folder / STATE, to_json(self) + "\n")
