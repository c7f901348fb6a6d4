"""Ordering rows by what they hold, so that no draw depends on the order in which they came.

A *key* has a hash for each row. In a list of keys, each only breaks the ties of those before it.
Rows that tie on all of them can stand in for each other.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from truing.inputs.scored import Scored
from truing.policy.scores import Coded
from truing.policy.signals import as_category, each_value, numbers_in
from truing.stats.arrays import Floats, Ints


def key_of(*columns: np.ndarray | None) -> Ints:
    """Hash each row of the columns that are not None."""
    named = {str(at): each for at, each in enumerate(columns) if each is not None}
    return pl.DataFrame(named).hash_rows().to_numpy()


def row_keys(scored: Scored) -> list[Ints]:
    """Give the keys that tell a table's rows apart.

    Cohorts and signals only break ties, so that naming others does not deal the rows out afresh.
    """
    # For a field it is enough whether the answer is right, which does not depend on spelling.
    truth: np.ndarray = scored.correct
    if scored.question.has_label_list:
        truth = scored.expected.codes * np.int64(len(scored.expected.names) + 1)
        truth += scored.predicted.codes
    unresolved = scored.unresolved if scored.unresolved.any() else None
    vectors = None if scored.probabilities is None else _one_number_each(scored.probabilities)
    keys = [
        key_of(truth, scored.score, unresolved, vectors, scored.weights, scored.amount, scored.time)
    ]
    if scored.cohorts:
        keys.append(key_of(*(each.codes for each in scored.cohorts.values())))
    if scored.signals:
        keys.append(key_of(*(_as_numbers(scored.signals[name]) for name in sorted(scored.signals))))
    if not scored.question.has_label_list:  # for the built-in signals
        keys.append(key_of(scored.predicted.codes))
    return keys


def _one_number_each(vectors: np.ndarray) -> Ints:
    """Fold each row's bits into one number, which is quicker than hashing many columns."""
    bits = vectors.view(f"u{vectors.itemsize}")
    odd = key_of(np.arange(bits.shape[1])).astype(bits.dtype) | 1
    return np.asarray(np.einsum("ij,j->i", bits, odd))


def _as_numbers(signal: Floats | Coded) -> Floats:
    """Give a number for each row's value that does not depend on how the table spells it."""
    if not isinstance(signal, Coded):
        return signal
    numbers = numbers_in(signal)
    codes = each_value(signal, lambda text: zlib.crc32(as_category(text).encode()))
    return np.where(np.isnan(numbers), codes, numbers)


def cluster_key(key: Ints, cluster: Ints) -> Ints:
    """Hash each cluster by its rows, since its number may depend on where they stood."""
    sums = np.zeros(cluster.max(initial=0) + 1, np.uint64)
    np.add.at(sums, cluster, key)
    return sums


def sorted_by(keys: Sequence[Ints]) -> Ints:
    """Give the rows' positions in the order of their keys."""
    order = _stable_argsort(keys[-1])
    for key in reversed(keys[:-1]):
        order = order[_stable_argsort(key[order])]
    return order


def _stable_argsort(key: Ints) -> Ints:
    """Sort each hash with its position in its lowest bits, which is far quicker than `argsort`."""
    low = np.uint64(2 ** len(key).bit_length() - 1)
    packed = np.arange(len(key), dtype=np.uint64)
    packed |= key & ~low
    packed.sort()
    packed &= low
    order, rising = packed.view(np.int64), np.sort(key)
    # A few hashes differ only in the bits that were given up.
    change = rising[1:] ^ rising[:-1]
    for top in np.unique(rising[1:][(change > 0) & (change <= low)] & ~low):
        run = order[rising.searchsorted(top) : rising.searchsorted(top | low, "right")]
        run[:] = run[np.argsort(key[run], kind="stable")]
    return order


def in_fixed_order(scored: Scored, seed: int | None = None) -> Scored:
    """Put the rows in an order that does not depend on the one in which they came.

    Alike rows stand together, unless there is a `seed` to shuffle them by.
    """
    keys = row_keys(scored)
    if scored.cluster is not None:
        # Clusters are ranked too, so that two that are alike do not swap rows.
        cluster = np.unique(scored.cluster, return_inverse=True)[1]
        places = np.argsort(sorted_by([cluster_key(key_of(*keys), cluster)]))
        scored = replace(scored, cluster=places[cluster])
        keys.append(key_of(scored.cluster))
    order = sorted_by(keys)
    if seed is not None:
        order = np.random.default_rng([seed, 1]).permutation(order)
    return scored.take(order)
