"""What an empty truth means: that nobody labelled the row, or that there is no true answer."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from truing.inputs.scored import Scored

_POOL_SHARE = 0.5
_FIELD_POOL_SHARE = 0.25
"""With at most this share labelled, a table is a pool of scores that holds a labelled sample."""


def with_open_blanks(scored: Scored) -> Scored:
    """Mark the empty truths that could mean either, for a table that does not say which.

    People leave a field's truth empty when the document lacks it, so there the doubt starts sooner.
    """
    labels = np.count_nonzero(scored.labelled)
    if labels in (0, len(scored)):
        return scored
    blank = ~(scored.labelled | scored.refused | scored.unresolved)
    if scored.weights is not None:
        blank &= ~np.isnan(scored.weights)  # A row without a weight was never drawn.
    if not (blanks := np.count_nonzero(blank)):
        return scored
    of_values = not (scored.question.has_label_list or scored.graded)
    if labels > (labels + blanks) * (_FIELD_POOL_SHARE if of_values else _POOL_SHARE):
        return replace(scored, blank=blank)
    if not of_values:
        return scored
    note = (
        f"The {blanks:,} rows with an empty truth are taken to be unlabelled. Where a labelled "
        "document lacks the field, its truth must say 'not present'."
    )
    return replace(scored, notes=(*scored.notes, note))
