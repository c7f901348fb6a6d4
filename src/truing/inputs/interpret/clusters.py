"""Finding which rows are related, such as the fields of one document."""

from __future__ import annotations

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.cells import as_text
from truing.inputs.formats.headers import Header
from truing.inputs.table import LoadedTable
from truing.policy.values import MISSING
from truing.stats.arrays import Ints

_DOCUMENTS = ("document", "document_id", "doc_id", "invoice_id", "receipt_id")
_USUAL = (
    *("cluster_hash", "customer", "customer_id", "customer_name", "client_id", "account_id"),
    *("user_id", "patient_id", *_DOCUMENTS),
    *("conversation_id", "ticket_id", "message_id"),
)
MOST_TYPES = 20
_MOST_NUMBERED_TYPES = 5


def possible_clusters(header: Header, named: str | None) -> list[str]:
    """Give the column that is `named`, or else those with a usual name. "" says there is none."""
    if named is not None:
        return [header.require(named)] if named else []
    return [column for name in _USUAL for column in header.matches(name)]


def cluster_column(table: LoadedTable, named: str | None) -> str | None:
    """Give the column whose values tie rows together. Files and the ledger's tables share this.

    Unless one is `named`, it is a customer column or else a document column, if that holds ids.
    """
    possible = possible_clusters(table, named)
    return next((column for column in possible if named or _holds_ids(table.frame[column])), None)


def possible_documents(header: Header, named: str | None) -> list[str]:
    """Give the column of documents that is `named`, or else those with a usual name."""
    if named is not None:
        return [header.require(named)] if named else []
    return [column for name in _DOCUMENTS for column in header.matches(name)]


def document_column(table: LoadedTable, named: str | None, *, needed: bool) -> str | None:
    """Give the column of documents' ids. If it is `needed`, every row must have one."""
    possible = possible_documents(table, named)
    column = next((each for each in possible if named or _holds_ids(table.frame[each])), None)
    if needed and column is None:
        raise InputError(
            f"A tolerance per document needs each row's document, and {table.name} has no column "
            "of ids called document. Name it with --document. If a document's fields share an id, "
            "as in a ledger's export, pass --document id."
        )
    if needed and column:
        blank = unnamed(table.text(column))
        table.refuse(blank.to_numpy(), column, "a tolerance per document needs it in every row")
    return column


def _holds_ids(cells: pl.Series) -> bool:
    if len(_values(cells.head(2000))) > MOST_TYPES:  # which spares a pass over a long column
        return True
    return are_ids(_values(cells), len(cells))


def are_ids(values: pl.Series, rows: int) -> bool:
    """Tell ids from a few types, such as invoice and receipt: they are many, or are numbered."""
    numbered = 2 * values.str.contains(r"\d").sum() > len(values) > _MOST_NUMBERED_TYPES
    return numbered or len(values) > min(MOST_TYPES, rows / 5)


def _values(cells: pl.Series) -> pl.Series:
    return as_text(cells.unique()).drop_nulls().str.to_lowercase().unique()


def cluster_codes(cells: pl.Series, *, any_case: bool = True) -> Ints | None:
    """Number the clusters from 0. An empty cell is alone. None if no two rows are together."""
    if not cells.dtype.is_integer():
        cells = as_text(cells).str.to_lowercase() if any_case else as_text(cells)
        cells = cells.set(cells.is_in(MISSING), None)
    keys = cells.hash().to_numpy()
    order, alone = np.argsort(keys), cells.is_null().to_numpy()
    keys = keys[order]
    first = np.concatenate([[True], keys[1:] != keys[:-1]]) | alone[order]
    if first.all():
        return None
    codes = np.empty(len(keys), dtype=np.int32)
    codes[order] = np.cumsum(first, dtype=np.int32) - 1
    return codes


def any_unnamed(cells: pl.Series, codes: Ints) -> bool:
    """Say whether a column with these `cluster_codes` has an empty cell."""
    return unnamed(as_text(cells.filter(np.bincount(codes)[codes] == 1))).any()


def unnamed(texts: pl.Series) -> pl.Series:
    """Mark the cells that name no document: the empty ones, and those such as NA."""
    return texts.str.to_lowercase().is_in(MISSING).fill_null(True)


def holding_whole(cluster: Ints, document: Ints) -> Ints:
    """Join any clusters that share a document, so that none is split between them."""
    of_document = np.empty(document.max(initial=0) + 1, cluster.dtype)
    of_document[document] = cluster
    return cluster if (of_document[document] == cluster).all() else joined(cluster, document)


def joined(first: Ints, second: Ints) -> Ints:
    """Number the clusters in which rows are together if either set of codes puts them so."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = 2 * len(first)
    links = coo_array((np.ones(len(first), bool), (first, second + len(first))), (size, size))
    return np.asarray(connected_components(links, directed=False)[1][first])
