"""Which of a table's rows were drawn for labelling, and how much traffic each stands for."""

from truing.inputs.scored import Scored
from truing.stats.arrays import Bools, Floats
from truing.stats.pool import traffic_weights


def drawn(scored: Scored) -> Bools:
    """Mark the rows that were drawn for labelling, settled or not, refusals among them."""
    return (scored.expected.codes >= 0) | scored.labelled | scored.unresolved


def traffic(scored: Scored) -> Floats | None:
    """Give how many items each row stands for, or None where each is one item."""
    return None if scored.weights is None else traffic_weights(scored.weights, drawn(scored))
