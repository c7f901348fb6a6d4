"""Checking the options that start a sample, and that a later call does not contradict them."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, get_args

import msgspec

from truing.analysis.sampling.state import SampleDesign, SampleSettings
from truing.errors import InputError, LimitError, check_options, did_you_mean
from truing.inputs.interpret.signals import signal_names
from truing.inputs.options import ReadingOptions, conditions
from truing.policy.scopes import Per, Tolerance, ToleranceLike
from truing.rates import RateLike, parse_rate
from truing.stats.adaptive.search import ROUNDS
from truing.stats.adaptive.study import MAX_ROUNDS
from truing.stats.arrays import whole_number

MAX_BUDGET = 1_000_000
_ONLY_FOR = {
    "stratified": "by",
    "certify": "max_error per document signals rounds confidence_level question model wording",
}


class DesignOptions(TypedDict, total=False):
    """The keywords that say what to draw. `SampleSettings` holds their checked values."""

    budget: Annotated[int | None, "The most labels to ask for."]
    max_error: Annotated[ToleranceLike | None, 'The one tolerance to certify, such as "2%".']
    per: Annotated[
        Per | None,
        'With "document", the tolerance is for whole documents, as for `fit`. The budget still'
        " counts fields.",
    ]
    document: Annotated[str | None, "The column of documents' ids, if it is not called document."]
    signals: Annotated[
        str | Sequence[str] | None,
        "What else may tell right answers from wrong ones, as for `fit`. The first round then takes"
        " a fifth of the budget, and trains a ranker.",
    ]
    design: Annotated[
        SampleDesign | None,
        '"certify", the default, ends in a policy. The others are one-off audits: "uniform" with'
        ' equal chances, "stratified" with more for small groups, and "count" with more where they'
        " sharpen a count.",
    ]
    by: Annotated[str | None, "The column to stratify by, in place of confidence bands."]
    show: Annotated[
        str | Sequence[str] | None,
        "Columns for labellers to see. By default, the id and columns such as text or url.",
    ]
    sheet_format: Annotated[
        Literal["csv", "xlsx"] | None,
        '"csv", or "xlsx", which is the default for extracted values.',
    ]
    rounds: Annotated[int | None, "The most sheets. Fewer rounds need somewhat more labels."]
    seed: Annotated[int | None, "Repeats an earlier draw. By default it is random."]
    confidence_level: Annotated[RateLike | None, "How sure the certificate is. By default, 95%."]
    question: Annotated[str | None, "The question's name, for the policy."]
    model: Annotated[str | None, "The model that gave the scores, for the policy."]
    wording: Annotated[str | None, "The question's exact wording, for the policy."]


class SampleOptions(DesignOptions, ReadingOptions):
    """The keywords of `sample` that its first call fixes."""


def stated(options: Mapping[str, Any]) -> dict[str, Any]:
    """Give the options that were set, as the state keeps them."""
    check_options(options, SampleOptions.__annotations__)
    given = {name: value for name, value in options.items() if value is not None}
    readers: dict[str, Callable[[Any], Any]] = {
        "budget": lambda value: whole_number(value, "budget", 1),
        "seed": lambda value: whole_number(value, "seed", 0),
        "rounds": lambda value: whole_number(value, "rounds", 2, MAX_ROUNDS),
        "confidence_level": lambda value: parse_rate(value, "confidence_level"),
        "max_error": _one_tolerance,
        "show": lambda value: (value,) if isinstance(value, str) else tuple(value),
        "signals": signal_names,
        "where": conditions,
        "order": lambda value: value if isinstance(value, str) else [*map(str, value)],
    }
    return given | {name: read(given[name]) for name, read in readers.items() if name in given}


def _one_tolerance(value: Any) -> float:
    tolerance = Tolerance.parse(value)
    if tolerance.single is None:
        raise InputError(
            "A sample aims at one tolerance. For one per answer or cohort, draw an audit with "
            "--design stratified and give it to truing fit."
        )
    return tolerance.single


def new_settings(given: dict[str, Any]) -> SampleSettings:
    """Complete the options of a first call."""
    design = given.get("design", "stratified" if "by" in given else "certify")
    if design not in get_args(SampleDesign):
        raise InputError(
            f"design cannot be {design!r}. {did_you_mean(str(design), get_args(SampleDesign))}"
        )
    if "budget" not in given or (design == "certify" and "max_error" not in given):
        raise InputError(
            "There is no sample to carry on. To start one, give --budget, the most labels to ask "
            "for, and either --max-error to end in a policy or --design for a one-off audit."
        )
    if given["budget"] > MAX_BUDGET:
        raise LimitError(f"The budget is over {MAX_BUDGET:,} labels, the most that a sheet holds.")
    for other, names in _ONLY_FOR.items():
        misplaced = [name for name in names.split() if name in given]
        if other != design and misplaced:
            raise InputError(
                f"--{misplaced[0].replace('_', '-')} is for the design {other!r}, and this "
                f"sample's is {design!r}. Leave one of them out."
            )
    own = {name: value for name, value in given.items() if name in SampleSettings.__struct_fields__}
    defaults = {"seed": secrets.randbelow(10**9), "rounds": ROUNDS if design == "certify" else 1}
    reading = {name: value for name, value in given.items() if name not in own}
    try:
        return msgspec.convert(
            defaults | own | {"design": design, "reading": reading}, SampleSettings
        )
    except msgspec.ValidationError as error:
        raise InputError(f"An option cannot be used: {error}.") from None


def check_unchanged(settings: SampleSettings, given: dict[str, Any], folder: Path) -> None:
    """Refuse a change of course, which the labels seen so far might have prompted."""
    for name, value in given.items():
        if (fixed := getattr(settings, name, settings.reading.get(name))) != value:
            raise InputError(
                f"{folder} was started with {name} = {fixed!r}, which cannot become {value!r} "
                "part-way. Leave the option out, or start a sample in a new folder with -o."
            )
