"""Working on several large arrays at once. NumPy and Polars let other threads run meanwhile."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Found = TypeVar("Found")

_WORTH_A_THREAD = 100_000


def map_in_threads(
    function: Callable[[Item], Found], items: Iterable[Item], *, rows: int
) -> list[Found]:
    """Give `function` of each item, where each is the work of some `rows`.

    Results are in the items' order, and the error raised is that of the first item to have one.
    """
    if rows < _WORTH_A_THREAD:
        return list(map(function, items))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))
