"""``truing simulate``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from truing.cli.options import RATE, html_option, json_option, keep_apart, max_error_option, show
from truing.cli.reading import progress_bar, reading_options
from truing.errors import InputError
from truing.rates import parse_rate

if TYPE_CHECKING:
    from truing.ledger.simulation.traffic import Incident


def _incident(text: str) -> Incident:
    from truing.ledger.simulation.traffic import Incident

    parts = [part.strip() for part in text.split(":")]
    if len(parts) != 3 or not all(part.isdecimal() and 0 < len(part) < 7 for part in parts[:2]):
        raise InputError(
            f"--incident is {text[:60]!r}. Write its first day, its length in days and its error "
            "rate, as in 90:60:15%."
        )
    error = parse_rate(parts[2], "The incident's error rate", closed=True)
    return Incident(start=max(int(parts[0]) - 1, 0), days=int(parts[1]), error=error)


@click.command()
@click.argument("file", required=False)
@click.option(
    "--scenario",
    metavar="NAME",
    help="Instead of a file: steady, incident, holiday, new-model or prices.",
)
@click.option("--settings", metavar="TOML", help="The truing.toml to try.")
@click.option("--question", help="Which of its questions the file answers, if it has several.")
@max_error_option
@click.option("--per-day", type=int, default=300, show_default=True, help="Items a day.")
@click.option("--days", type=int, default=180, show_default=True, help="Days to simulate.")
@click.option(
    "--slips", type=RATE, default="5%", show_default=True, help="How often a reviewer is wrong."
)
@click.option(
    "--fooled",
    type=RATE,
    help="How often a reviewer repeats a mistake of the model's: 20%, or never with --slips 0.",
)
@click.option(
    "--skips", type=RATE, default="0", help="How often a reviewer skips a mistake of the model's."
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 86_400),
    default=20,
    show_default=True,
    help="How long a review takes.",
)
@click.option(
    "--incident",
    multiple=True,
    metavar="DAY:DAYS:RATE",
    help="From DAY, for DAYS, answers are wrong at RATE whatever their scores.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed is another run.")
@html_option
@json_option
@reading_options(omit=("time", "id", "sampled", "second_label"))
def simulate(
    file: str | None,
    incident: tuple[str, ...],
    html: str | None,
    as_json: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Try a configuration on simulated traffic and reviewers before going live.

    Rows of the labelled FILE are drawn at random and run through a real ledger, which is then
    thrown away. Give your --settings, or just a --max-error. No notification is sent.
    """
    from truing.ledger.simulation.scenarios import simulate

    keep_apart(file, options["settings"], html)
    incidents = [*map(_incident, incident)]
    with progress_bar("Simulating") as progress:
        result = simulate(file, incidents=incidents, progress=progress, **options, **reading)
    show(result, as_json=as_json, html=html)
