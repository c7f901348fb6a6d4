"""``truing decide`` and ``import``, which take a table into a ledger."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from truing.cli.ledger_options import (
    by_option,
    pass_ledger,
    say,
)
from truing.cli.options import json_option, keep_apart, keep_json_apart, show
from truing.cli.reading import progress_bar, reading_options
from truing.errors import InputError

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger

_question_option = click.option(
    "-q", "--question", help="The question's name. It may be left out if the ledger has only one."
)
_model_option = click.option("--model", help="The exact model version, unless the file names it.")
_wording_option = click.option("--wording", help="What was asked, if not the settings' wording.")
_cohort_option = click.option(
    "--cohort",
    "cohorts",
    multiple=True,
    metavar="COLUMN",
    callback=lambda _context, _option, values: values or None,
    help="A column to record as a cohort, besides those that the settings name. By default, any "
    "named source, channel, region, document_type or amount_band.",
)
_content_option = click.option(
    "--content",
    multiple=True,
    metavar="COLUMN",
    callback=lambda _context, _option, values: values or None,
    help="A column that reviewers see. By default, the one named content or text.",
)
_trained_until_option = click.option(
    "--trained-until",
    metavar="DATE",
    help="The date of the last item that the model could have learnt from. Only later items can "
    "certify it.",
)
_SET_BY_QUESTION = (
    *("kind", "field_type", "members", "within", "order"),
    *("score_is_confidence", "second_label", "max_weight"),
)
_ABOUT_LABELS = ("expected", "label", "weight", "inclusion_probability", "sampled", "blank")


def _the_question(ledger: Ledger, named: str | None) -> str:
    names = [named] if named is not None else ledger.questions()
    if len(names) != 1:
        known = (
            f"Choose from {', '.join(names[:12])}." if names else "Run `truing configure` first."
        )
        raise InputError(f"Name the question with --question. {known}")
    return names[0]


@click.command()
@click.argument("file")
@_question_option
@_model_option
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="OUT",
    help="A .csv, .tsv, .parquet, .jsonl or .xlsx file. Without it, CSV goes to standard output.",
)
@click.option("--score-only", is_flag=True, help="Log a candidate's scores for known items only.")
@_trained_until_option
@by_option
@_cohort_option
@_content_option
@click.option("--review", metavar="COLUMN", help="A row with a reason here goes to a person.")
@_wording_option
@json_option
@reading_options(omit=_SET_BY_QUESTION + _ABOUT_LABELS)
@pass_ledger
def decide(
    ledger: Ledger,
    file: str,
    question: str | None,
    output: str,
    score_only: bool,
    trained_until: str | None,
    by: str,
    as_json: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Decide and record each row of a table, and add its route and answer.

    FILE needs an id column. Running it again is safe: a row already recorded gives its stored
    decision.
    """
    from truing.inputs.output.write import table_format, write_table

    question = _the_question(ledger, question)
    if score_only:
        del options["cohorts"], options["content"], options["review"]
        options |= {"trained_until": trained_until, "by": by}
        with progress_bar("Scoring") as progress:
            count = ledger.score(question, file, progress=progress, **options, **reading)
        return say(f"Logged {count:,} new scores.", as_json, scores=count)
    if trained_until:
        raise click.UsageError("--trained-until goes with --score-only.")
    keep_json_apart(output, as_json)
    table_format(output)
    keep_apart(ledger.location, file, output)
    with progress_bar("Deciding") as progress:
        decided = ledger.decide_many(question, file, progress=progress, **options, **reading)
    write_table(decided, output)
    counts = {
        route: int((decided["route"] == route).sum()) for route in ("automate", "suggest", "manual")
    }
    counts["audited"] = int(decided["audited"].sum())
    text = f"{len(decided):,} rows: " + ", ".join(f"{n:,} {name}" for name, n in counts.items())
    said, repeats, lacking = [f"{text}."], int(decided["repeat"].sum()), 0
    if repeats:
        said.append(f"Repeats, which keep the decisions already recorded: {repeats:,}.")
    if decided.columns[-1] == "ranker_score":  # and not a column of the file under that name
        unranked = decided["ranker_score"].is_null() & decided["answer"].is_not_null()
        lacking = int((unranked & ~decided["repeat"]).sum())
    if lacking:
        said.append(f"Sent to a person since a signal is missing or cannot be read: {lacking:,}.")
    counts |= {"repeats": repeats, "lacking_signal": lacking}
    return say(" ".join(said), as_json, err=output == "-", rows=len(decided), **counts)


@click.command("import")
@click.argument("file")
@_question_option
@click.option(
    "--random/--selective",
    default=None,
    help="Whether the rows were drawn at random from traffic, or chosen. One is needed.",
)
@click.option(
    "--blind/--assisted",
    default=None,
    help="Whether they were labelled without sight of the model's answer. One is needed.",
)
@click.option("--outcomes", is_flag=True, help="FILE has an id and an outcome for decided items.")
@click.option(
    "--covers",
    metavar="ANSWER",
    help="With --outcomes: the answer that they overturn.",
)
@click.option(
    "--complete-to",
    metavar="DATE",
    help="Items given that answer up to this day were right unless an outcome says otherwise.",
)
@click.option("--empty", is_flag=True, help="With --covers: no new outcomes came.")
@click.option(
    "--skip-unknown",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="With --outcomes: leave out the ids that have no decision, which must be exactly N.",
)
@click.option(
    "--replace",
    is_flag=True,
    help="With --outcomes: this corrects earlier outcomes, or moves --complete-to back.",
)
@click.option(
    "--from",
    "from_date",
    metavar="DATE",
    help="The first day on which its items occurred, if it has no time column.",
)
@click.option("--to", "to_date", metavar="DATE", help="The last such day.")
@_model_option
@_trained_until_option
@_cohort_option
@_content_option
@_wording_option
@by_option
@json_option
@reading_options(omit=_SET_BY_QUESTION)
@pass_ledger
def import_(
    ledger: Ledger,
    file: str,
    question: str | None,
    random: bool | None,
    blind: bool | None,
    outcomes: bool,
    covers: str | None,
    complete_to: str | None,
    empty: bool,
    skip_unknown: int,
    replace: bool,
    by: str,
    as_json: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Record a past labelled file, or outcomes that came later.

    Only labels that were drawn at random and made blind can certify a threshold, so say how these
    were made. Outcomes that come only for some items, such as appeals, are --selective. If all
    that will ever come for one answer are in up to a date, as with chargebacks, give --covers and
    --complete-to instead: those items can then certify. If the question has two answers, FILE then
    needs only the ids.
    """
    declares = covers is not None or complete_to is not None or empty
    if not outcomes and (declares or skip_unknown or replace):
        raise click.UsageError(
            "--covers, --complete-to, --empty, --skip-unknown and --replace describe outcomes. "
            "Add --outcomes."
        )
    if declares:
        random = bool(random)
    if random is None or (blind is None and not outcomes):
        both = "" if outcomes else ", and --blind or --assisted"
        raise click.UsageError(f"Say how these labels were made: --random or --selective{both}.")
    if outcomes and (blind is False or any(options.values())):
        raise click.UsageError(
            "--outcomes takes no --assisted, dates, model, wording, cohort or content."
        )
    question = _the_question(ledger, question)
    with progress_bar("Importing") as progress:
        stated = {"random": random, "by": by, "progress": progress, **reading}
        if outcomes:
            result = ledger.import_outcomes(
                question,
                file,
                covers=covers,
                complete_to=complete_to,
                empty=empty,
                skip_unknown=skip_unknown,
                replace=replace,
                **stated,
            )
        else:
            result = ledger.import_labels(question, file, blind=bool(blind), **stated, **options)
    show(result, as_json=as_json)
