"""``truing publish``, ``rollback``, ``pause`` and ``resume``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from truing.cli.ledger_options import by_option, pass_ledger, reason_option, say
from truing.cli.options import json_option

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger


@click.command()
@click.argument("question")
@click.argument("policy")
@click.option("--model", help="The exact model version, if the policy does not name it.")
@click.option("--wording", help="The wording, if the model is asked in more than one.")
@by_option
@reason_option
@json_option
@pass_ledger
def publish(ledger: Ledger, question: str, policy: str, as_json: bool, **options: Any) -> None:
    """Put a policy from `truing fit` in force for one model.

    Every running process obeys it from its next decision.
    """
    version = ledger.publish(question, policy, **options)
    live = ledger.policy(question, version)
    model, kind = live.forecaster.model, "certified" if live.certified else "not certified"
    text = f"Policy {version} of {question} is in force for {model}. It is {kind}."
    if live.population:
        text += (
            f" It is only for items where {live.population}. Any other, or one that is decided "
            "without those cohorts, goes to a person."
        )
    say(text, as_json, question=question, model=model, version=version, certified=live.certified)


@click.command()
@click.argument("question")
@click.option(
    "--to", type=click.IntRange(1, 2**31), metavar="VERSION", help="The version to go to."
)
@click.option("--model", help="Undo the latest publication for this model.")
@by_option
@reason_option
@json_option
@pass_ledger
def rollback(ledger: Ledger, question: str, as_json: bool, **options: Any) -> None:
    """Go back to the policy that the latest one replaced.

    If it replaced none, the model goes back to its shadow period.
    """
    version = ledger.rollback(question, **options)
    now = f"Policy {version} of {question} is in force again."
    text = now if version else f"That model has no policy of its own for {question} now."
    say(text, as_json, question=question, version=version)


@click.command()
@click.argument("question", required=False)
@by_option
@reason_option
@json_option
@pass_ledger
def pause(ledger: Ledger, question: str | None, by: str, reason: str, as_json: bool) -> None:
    """Send every item to people, for one question or for all."""
    names = ledger.pause(question, by=by, reason=reason)
    say(
        f"Paused {', '.join(names)}." if names else "Already paused. Your reason is recorded too.",
        as_json,
        paused=names,
    )


@click.command()
@click.argument("question", required=False)
@by_option
@reason_option
@json_option
@pass_ledger
def resume(ledger: Ledger, question: str | None, by: str, reason: str, as_json: bool) -> None:
    """Undo a pause. A stop after a breach stays until fresh labels lift it."""
    names = ledger.resume(question, by=by, reason=reason)
    say(f"Resumed {', '.join(names)}." if names else "Nothing was paused.", as_json, resumed=names)
