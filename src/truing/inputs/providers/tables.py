"""What the makers of tables from a classifier's output share: the user's own columns."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.cells import as_text
from truing.inputs.formats.frames import as_frame
from truing.inputs.interpret.structured import likely_tags, weakest_tag
from truing.inputs.interpret.survey import RESERVED
from truing.inputs.providers.payloads import plain
from truing.policy.tags import Tags
from truing.policy.values import plain_key, text_key, truth_value
from truing.stats.arrays import Floats, as_probabilities


def further_columns(
    columns: Mapping[str, Any], rows: int, classes: Collection[str], yes: str | None
) -> dict[str, pl.Series]:
    """Check the columns that stand beside the scores. Given `yes`, truths become true or false."""
    extra = {name: pl.Series(plain(each), strict=False) for name, each in columns.items()}
    for name, column in extra.items():
        if len(column) != rows:
            raise InputError(
                f"{name!r} has {len(column):,} values for {rows:,} rows of probabilities. "
                "Give one for each row."
            )
        if yes is not None and name in ("label", "expected"):
            text = as_text(column)
            sides = {word: _is_yes(word, classes, yes) for word in text.unique().drop_nulls()}
            extra[name] = text.replace_strict(sides, default=None, return_dtype=pl.Boolean)
    return extra


def tags_table(shares: Floats, names: list[str], columns: Mapping[str, Any]) -> pl.DataFrame:
    """Make a table from a probability for each tag. Its confidence is the weakest verdict's."""
    tags, shares = (
        Tags(names),
        as_probabilities(shares.ravel(), "probabilities").reshape(shares.shape),
    )
    codes, spellings = answers = likely_tags(tags, names, shares)
    given = {name: plain(each) for name, each in columns.items()}
    for name in given.keys() & {"label", "expected"}:
        marks = np.array(given[name], dtype=object)
        if marks.shape == shares.shape and all(each in (0, 1) for each in marks.flat):
            true_codes, truths = likely_tags(tags, names, marks.astype(float))
            given[name] = truths.gather(true_codes)
    scores = {
        "predicted": spellings.gather(codes),
        "confidence": weakest_tag(tags, names, shares, answers),
    }
    return as_frame(given | scores).lazy().collect()


def _is_yes(truth: str, classes: Collection[str], yes: str) -> bool | None:
    """Read a true answer, which is a class or else a word for yes or no. None if it is missing."""
    if truth in classes:
        return truth == yes
    if plain_key(truth) in map(plain_key, [yes, *classes]):
        return plain_key(truth) == plain_key(yes)
    if text_key(truth) in RESERVED:
        return None
    return truth_value(truth) == (truth_value(yes) is not False)
