"""Writing a pack's folder: the page, and the data behind it.

A field's values are item content, so only the answers to questions with labels are written.
"""

from __future__ import annotations

import shutil
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING

from truing.errors import InputError
from truing.evidence import queries
from truing.files import PathLike, write_text, writing_errors
from truing.store.controls.cohort_names import MAX_COHORT_NAMES
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    from truing.evidence.pack import Evidence


def check_folder(folder: PathLike) -> None:
    """Refuse to write among a user's files, such as an earlier pack."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")


def write_pack(tx: Transaction, pack: Evidence, start: int, end: int, folder: PathLike) -> None:
    """Write the folder, whole or not at all."""
    # These load Polars, which a pack that is only shown does not need.
    from truing.evidence.frames import decision_frame, to_frame
    from truing.inputs.output.write import write_table

    questions = [each.status.question for each in pack.questions]
    names = _cohort_names(pack)
    # Format 1 allowed too many for a column each. They then stay together, as JSON.
    too_many = len(names) > MAX_COHORT_NAMES
    cohort_columns = {} if too_many else {name: f"cohort_{name}" for name in names}
    decisions = (
        decision_frame(tx, page, cohort_columns).drop([] if too_many else ["cohorts"])
        for page in queries.pack_decision_pages(tx, questions, start, end)
    )
    reviews = map(to_frame, queries.pack_review_pages(tx, start, end))
    target = Path(folder).resolve()
    scratch = target.with_name(f".{token_hex(4)}.evidence")
    try:
        with writing_errors(folder):
            scratch.mkdir(parents=True)
            pack.to_html(scratch / "evidence.html")
            write_text(scratch / "evidence.json", pack.to_json() + "\n")
            write_table(decisions, scratch / "decisions.csv")
            write_table(reviews, scratch / "reviews.csv")
            scratch.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _cohort_names(pack: Evidence) -> list[str]:
    """List the cohorts of the month, including those too large to be broken down on the page."""
    names: set[str] = set()
    for each in pack.questions:
        if detail := each.status.detail:
            names.update(cohort.name for cohort in detail.cohorts)
            names.update(detail.large_cohorts)
    return sorted(names)
