"""The ids in a table of outcomes that have no decision, which are skipped only when counted.

Under a declaration, an error whose id is mistyped would count as a right answer.
"""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from truing.errors import InputError, NotFoundError
from truing.intake import queries
from truing.reports import words
from truing.store import decisions
from truing.store.transaction import Transaction

_PAGE = 200_000
_MOST_NAMED = 50


def ids_to_skip(
    tx: Transaction, question: str, name: str, items: Sequence[str], stated: int
) -> list[str]:
    """List the ids that have no decision, or raise unless their number is the one `stated`.

    It must be exact, so that it cannot be left in a script to hide more of them.
    """
    if isinstance(stated, bool) or not isinstance(stated, int) or stated < 0:
        raise InputError("--skip-unknown takes the number of ids to skip, such as 2.")
    known = decisions.decided_items(tx, question, items)
    unknown = [item for item in dict.fromkeys(items) if item not in known]
    if not unknown:
        if stated:
            raise InputError(f"The ledger holds every id in {name}. Leave out --skip-unknown.")
        return []
    if respelt := _respelt(tx, question, unknown):
        pairs = [f"{item!r} for {held!r}" for item, held in respelt.items()]
        raise NotFoundError(
            f"{name} seems to misspell {words.count(len(pairs), 'id')}, so nothing was recorded: "
            f"{words.listing(pairs, _MOST_NAMED)}. Write each as the ledger does, or remove its "
            f"row if it is another item.{decisions.float_id_hint(next(iter(respelt)))}"
        )
    if len(unknown) != stated:
        raise NotFoundError(
            f"{question!r} has no decision for {len(unknown):,} of the "
            f"{words.count(len(known) + len(unknown), 'id')} in {name}, so nothing was recorded: "
            f"{words.listing([*map(repr, unknown)], _MOST_NAMED)}. Correct any that are mistyped, "
            "or their outcomes would be lost. If they are all of other items, such as those from "
            f"before the ledger began, pass --skip-unknown {len(unknown)}."
        )
    return unknown


def _respelt(tx: Transaction, question: str, unknown: Sequence[str]) -> dict[str, str]:
    """Find the ledger's spelling of those unknown ids that have one. This reads all of its ids."""
    keys, held = _keys(pl.Series(unknown)), dict[str, str]()
    for first in range(0, decisions.next_id(tx), _PAGE):
        items = pl.Series(
            queries.items_between(tx, question, first, first + _PAGE), dtype=pl.String
        )
        alike = items.filter(_keys(items).is_in(keys.implode()))
        held.update(zip(_keys(alike), alike, strict=True))
    return {item: held[key] for item, key in zip(unknown, keys, strict=True) if key in held}


def _keys(items: pl.Series) -> pl.Series:
    """Set aside what exports change in an id: case, punctuation, leading zeros and a final .0.

    >>> _keys(pl.Series(["RF-0060", "rf 60", "'007", "7.0", "0"])).to_list()
    ['rf60', 'rf60', '7', '7', '0']
    """
    plain = items.str.to_lowercase().str.replace(r"[.,]0+$", "")
    return plain.str.replace_all(r"(^|\D)0+(\d)", "${1}${2}").str.replace_all(r"[\W_]", "")
