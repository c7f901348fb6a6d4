"""Dividing a long job, so that no turn or statement grows with it."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def steps(things: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Give the things in order, `size` at a time.

    >>> [*steps([1, 2, 3], 2)]
    [[1, 2], [3]]
    """
    return (things[at : at + size] for at in range(0, len(things), size))
