"""Ready-made simulations: replaying a labelled file, and the built-in scenarios."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from truing.analysis import examples
from truing.errors import InputError, LimitError, did_you_mean
from truing.files import PathLike
from truing.inputs.options import ReadingOptions, ReadOptions, lists_options
from truing.inputs.read import Source, read_scored
from truing.inputs.table import read_table
from truing.ledger.simulation.people import Team
from truing.ledger.simulation.results import Simulation
from truing.ledger.simulation.simulator import Simulator
from truing.ledger.simulation.traffic import Incident, ModelChange, Stream
from truing.policy.scopes import Tolerance, ToleranceLike
from truing.progress import Progress
from truing.rates import RateLike, parse_rate
from truing.settings.file import read_settings

MAX_ITEMS = 10_000_000
"""A simulated ledger is held in memory, at about 400 bytes an item."""

SCENARIOS = ("steady", "incident", "holiday", "new-model", "prices")
_ROWS = 20_000
_TURNING_POINT = 45
"""The day on which a scenario's world changes."""


@lists_options(ReadingOptions, omit=("time", "id", "sampled", "second_label"))
def simulate(
    source: Source | None = None,
    *,
    scenario: str | None = None,
    settings: PathLike | Mapping[str, Any] | None = None,
    question: str | None = None,
    max_error: ToleranceLike | None = None,
    per_day: int = 300,
    days: int = 180,
    slips: RateLike = 0.05,
    fooled: RateLike | None = None,
    skips: RateLike = 0,
    seconds: float = 20,
    incidents: Sequence[Incident] = (),
    seed: int = 0,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Simulation:
    """Run a labelled table, or a built-in `scenario`, through a ledger that is then thrown away.

    Parameters
    ----------
    source
        A labelled table, whose rows are drawn at random as items. Give this or `scenario`.
    scenario
        ``"steady"``, ``"incident"``, ``"holiday"``, ``"new-model"`` or ``"prices"``.
    settings
        The path of a ``truing.toml``, or the same as a mapping. Without it, the question is worked
        out from the table.
    question
        The table's question, if the settings have several.
    max_error
        The tolerance. A table with no `settings` needs one.
    per_day, days
        How many items arrive each day, and for how many days.
    slips
        How often a simulated reviewer answers wrongly.
    fooled
        How often one repeats a mistake of the model's: by default 20%, or never with no `slips`.
    skips
        How often one skips an item that the model got wrong. Others are skipped a tenth as often.
    seconds
        A simulated reviewer's average time over a task.
    incidents
        Spells in which the model is wrong more often than its scores say.
    seed
        The same seed gives the same items, audits and slips.
    progress
        Called after each day with the number done, and `days`.

    Returns
    -------
    Simulation
        The automation, true errors and reviewer hours of each day, and the alarms and approvals.

    Raises
    ------
    InputError
        If the arguments conflict, the scenario or question is unknown, or the table has no labels.
    LimitError
        If it would take more than ten million items.

    Examples
    --------
    >>> result = simulate(scenario="steady", per_day=20, days=2)
    >>> result.questions[0].automation.count  # two days are too few to certify a threshold
    0
    """
    if (source is None) == (scenario is None):
        raise InputError(f"Give a labelled file, or else a scenario: {', '.join(SCENARIOS)}.")
    size = f"A simulation needs at least one item and one day, and at most {MAX_ITEMS:,} items."
    if min(per_day, days) < 1:
        raise InputError(size)
    if per_day * days > MAX_ITEMS:
        raise LimitError(size)
    if settings is not None and max_error is not None:
        raise InputError("The settings state the tolerance, so max_error cannot be given too.")
    team = Team.of(
        parse_rate(slips, "slips", closed=True),
        fooled=None if fooled is None else parse_rate(fooled, "fooled", closed=True),
        skips=parse_rate(skips, "skips", closed=True),
        seconds=seconds,
    )
    if source is None:
        if settings is not None:
            raise InputError("A scenario brings its own settings. Give a file to try yours on.")
        settings, stream, team = _scenario(str(scenario), max_error, per_day, team)
    else:
        if isinstance(source, str) and source == "-":  # it can be read only once
            source = read_table(source, encoding=reading.get("encoding")).frame
        settings = settings or _settings_for(source, question or "question", max_error, reading)
        stream, team = _stream_from_table(source, settings, question, per_day, reading, team)
    stream = replace(stream, incidents=[*stream.incidents, *incidents])
    with Simulator(settings, [stream], team, seed=seed) as simulator:
        return simulator.run(days, progress)


def _tolerance_setting(max_error: ToleranceLike) -> dict[str, float]:
    return dict(Tolerance.parse(max_error).rates)


def _settings_for(
    source: Source, name: str, max_error: ToleranceLike | None, reading: Mapping[str, Any]
) -> dict[str, Any]:
    if max_error is None:
        raise InputError("There is nothing to simulate. Give a truing.toml, or a max_error.")
    asked = read_scored(source, ReadOptions.of(**reading)).question
    if asked.lacks_members:
        raise InputError(
            "A ledger must know the members of a record or rows, since reviewers fill them in. "
            "Give --members, or a truing.toml."
        )
    stated: dict[str, Any] = {"kind": asked.kind, "labels": asked.labels, "within": asked.within}
    stated["max_error"] = _tolerance_setting(max_error)
    if not asked.has_label_list:
        stated |= {"field_type": asked.field_type, "locale": asked.locale, "members": asked.members}
    return {"questions": {name: stated}}


def _stream_from_table(
    source: Source,
    settings: PathLike | Mapping[str, Any],
    name: str | None,
    per_day: int,
    reading: Mapping[str, Any],
    team: Team,
) -> tuple[Stream, Team]:
    questions = read_settings(settings).questions
    if name is None and len(questions) == 1:
        [name] = questions
    if name not in questions:
        fact = f"The settings have no question {name!r}." if name else "Name the file's question."
        raise InputError(f"{fact} {did_you_mean(name or '', questions)}")
    stated = questions[name]
    if capacity := stated.review.capacity_per_day:
        shares = [(int(capacity) + n) // len(team.reviewers) for n in range(len(team.reviewers))]
        people = [replace(p, per_day=n) for p, n in zip(team.reviewers, shares, strict=True) if n]
        team = replace(team, reviewers=people)
    stream = Stream(
        questions={name: source},
        per_day=per_day,
        model=stated.model or "simulated",
        cohorts=[*stated.named_cohorts],
        reading=reading,
    )
    return stream, team


def _scenario(
    name: str, max_error: ToleranceLike | None, per_day: int, team: Team
) -> tuple[dict[str, Any], Stream, Team]:
    if name not in SCENARIOS:
        raise InputError(f"There is no scenario {name!r}. {did_you_mean(name, SCENARIOS)}")
    if name == "prices":
        refund = {
            "kind": "yes_no",
            "labels": ["deny", "approve"],
            "model": "simulated",
            "prices": {"false_yes": "amount", "false_no": 20, "review": 2},
            "max_error": max_error and _tolerance_setting(max_error),
        }
        stream = Stream(questions={"refund": examples.refunds(_ROWS)}, per_day=per_day)
        return {"questions": {"refund": refund}}, stream, team

    table, tolerance = examples.messages(_ROWS), _tolerance_setting(max_error or 0.05)
    stream = Stream(questions={"intent": table}, per_day=per_day, cohorts=["channel"])
    if name == "incident":
        error = min(1.0, 3 * max(tolerance.values()))
        stream = replace(stream, incidents=[Incident(start=_TURNING_POINT, days=60, error=error)])
    elif name == "new-model":
        bolder = {"intent": table.with_columns(table["confidence"] ** 0.5)}
        change = ModelChange(day=_TURNING_POINT, model="simulated-2", questions=bolder)
        stream = replace(stream, changes=[change])
    elif name == "holiday":
        away = range(_TURNING_POINT, _TURNING_POINT + 21)
        team = replace(team, reviewers=[replace(each, away=away) for each in team.reviewers])
    return _settings_for(table, "intent", tolerance, {}), stream, team
