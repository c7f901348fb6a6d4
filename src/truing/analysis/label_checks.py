"""Whether a set of labels may certify, whichever door it came through."""

from __future__ import annotations

from truing.analysis.certification import sign_of_selection
from truing.inputs.scored import Scored


def why_labels_cannot_certify(
    scored: Scored, *, random: bool = True, blind: bool = True
) -> str | None:
    """Give the cause and its remedy if these labels may certify nothing, however good they look.

    `random` and `blind` are what is known or declared of them. Pass the whole table, with any
    unlabelled rows, since those show whether the labelled ones are typical.
    """
    if not random:
        return (
            "These rows are a selection, not a random sample. To certify a threshold, label a "
            "sample from truing sample."
        )
    if not blind:
        return (
            "These labels were not made blind, and people tend to agree with an answer that they "
            "can see. To certify a threshold, label a sample from truing sample."
        )
    if scored.chosen_by:
        return (
            f"The filter on {scored.chosen_by!r} chooses rows by their labels, which nobody knows "
            "when an item is decided. Leave it out of --where."
        )
    if column := scored.mixed_by:
        return (
            f"These rows mix values of {column!r}, and evidence about one says nothing about "
            "another. Pick one value with --where."
        )
    return sign_of_selection(scored)
