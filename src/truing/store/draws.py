"""Random draws as keyed hashes: repeatable, but unpredictable without the ledger's secret."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from truing.stats.arrays import Floats
from truing.store.transaction import Transaction

_SCALE = 2.0**-53


def derive_key(tx: Transaction, purpose: str) -> bytes:
    """Give 32 secret bytes that serve this purpose alone."""
    return blake2b(
        purpose.encode(), key=tx.value("SELECT secret FROM ledger"), digest_size=32
    ).digest()


class Draws:
    """Numbers spread evenly from 0 up to 1, one for each name, for one purpose."""

    def __init__(self, key: bytes) -> None:
        self._keyed = blake2b(key=key, digest_size=8)

    def _hash(self, name: str) -> bytes:
        state = self._keyed.copy()
        state.update(name.encode())
        return state.digest()

    def one(self, name: str) -> float:
        """Draw for one name. It is chosen at rate r when its draw is below r."""
        return (int.from_bytes(self._hash(name)) >> 11) * _SCALE

    def many(self, names: Iterable[str]) -> Floats:
        """Give the same draws as `one`, as an array."""
        hashes = np.frombuffer(b"".join(map(self._hash, names)), ">u8")
        return np.asarray((hashes >> 11) * _SCALE)

    def pseudonym(self, name: str) -> int:
        """Give a number to store in a name's place. Its 48 bits fit a float and a spreadsheet."""
        return int.from_bytes(self._hash(name)) >> 16


def draws(tx: Transaction, purpose: str) -> Draws:
    """Give the ledger's draws for a purpose. Audits use ``audit``, and clusters ``cluster``."""
    name = f"draws:{purpose}"
    if name not in tx.cache:
        tx.cache[name] = Draws(derive_key(tx, name))
    found: Draws = tx.cache[name]
    return found
