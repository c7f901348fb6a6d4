"""``truing plan``"""

from typing import Any

import click

import truing
from truing.cli.options import (
    RATE,
    confidence_level_option,
    html_option,
    json_option,
    keep_apart,
    show,
)

_FOR_SETTINGS = ("per_day", "shares", "seconds")
_FOR_A_SAMPLE = ("max_error", "labels", "errors", "confidence_level")


def _named(texts: tuple[str, ...]) -> dict[str, str]:
    pairs = (text.rpartition("=") for text in texts)
    return {name.strip() or "*": value for name, _, value in pairs}


def _volumes(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, int]:
    return {name: click.INT(value, param, ctx) for name, value in _named(texts).items()}


@click.command()
@click.argument("settings", required=False)
@click.option("--max-error", type=RATE, help="The tolerance to show, such as 1%.")
@click.option(
    "--expected-error",
    type=RATE,
    help="The error rate you expect among automated items.  [default: half the tolerance]",
)
@click.option(
    "--automation-rate",
    type=RATE,
    help="The share of items you expect to automate.  [default: 100%, or 80% with SETTINGS]",
)
@click.option(
    "--per-day",
    multiple=True,
    default=["300"],
    show_default=True,
    callback=_volumes,
    metavar="[QUESTION=]N",
    help="With SETTINGS: items a day. Repeat it for questions that differ.",
)
@click.option(
    "--share",
    "shares",
    multiple=True,
    callback=lambda _context, _option, texts: _named(texts),
    metavar="NAME=RATE",
    help="With SETTINGS: the share of items of an answer (fraud=5%) or a cohort's value "
    "(region:north=20%). Those not given split the remainder equally.",
)
@click.option(
    "--seconds",
    type=float,
    default=20,
    show_default=True,
    help="With SETTINGS: how long a review takes.",
)
@click.option("--labels", type=int, help="Say what a sample of this size proves.")
@click.option("--errors", type=int, default=0, help="The errors found among those labels.")
@confidence_level_option
@html_option
@json_option
def plan(settings: str | None, html: str | None, as_json: bool, **options: Any) -> None:
    """Say what a tolerance takes in labels, or a truing.toml in reviewer hours and days.

    \b
    truing plan --max-error 1%
    truing plan --labels 300 --errors 0
    truing plan truing.toml --per-day 2000 --automation-rate 70%
    """
    context = click.get_current_context()
    for name in _FOR_A_SAMPLE if settings else _FOR_SETTINGS:
        del options[name]
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            flag = next(each.opts[0] for each in context.command.params if each.name == name)
            context.fail(f"{flag} {'does not go with' if settings else 'needs'} a truing.toml.")
    keep_apart(settings, html)
    given = {name: value for name, value in options.items() if value is not None}
    if settings:
        from truing.rehearsal.workload.plan import plan_workload

        show(plan_workload(settings, **given), as_json=as_json, html=html)
    else:
        show(truing.plan(**given), as_json=as_json, html=html)
