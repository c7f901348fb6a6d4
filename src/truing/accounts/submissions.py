"""The forms that browsers have sent lately, so that each takes effect once, at any server.

A form is known by a `secret` that only its browser can make. An outcome may hold a new link, token
or session, so it is encrypted with that secret, and the ledger alone cannot read it.
"""

from collections.abc import Callable

from joserfc import jwe
from joserfc.jwk import OctKey

from truing.accounts.credentials import digest
from truing.store.database import Database
from truing.store.times import HOUR

_KEPT_FOR = 12 * HOUR


class Submissions:
    """Whoever can `begin` a form does its work, and then must `finish` or `abandon` it."""

    def __init__(self, database: Database, now: Callable[[], int]) -> None:
        self._database, self._now = database, now

    def begin(self, secret: str) -> bool:
        """Take a form on. Return False if it is under way or done already."""
        with self._database.transaction() as tx:
            tx.execute("DELETE FROM submissions WHERE time <= ?", (self._now() - _KEPT_FOR,))
            added = tx.execute(
                "INSERT INTO submissions (digest, time) VALUES (?, ?) ON CONFLICT DO NOTHING",
                (digest(secret), self._now()),
            )
            return bool(added.rowcount)

    def finish(self, secret: str, outcome: bytes) -> None:
        """Keep what came of a form."""
        sealed = jwe.encrypt_compact({"alg": "dir", "enc": "A256GCM"}, outcome, _key(secret))
        with self._database.transaction() as tx:
            statement = "UPDATE submissions SET outcome = ? WHERE digest = ?"
            tx.execute(statement, (sealed, digest(secret)))

    def abandon(self, secret: str) -> None:
        """Forget a form that was refused, so that it can be sent again."""
        with self._database.transaction() as tx:
            tx.execute("DELETE FROM submissions WHERE digest = ?", (digest(secret),))

    def outcome(self, secret: str) -> bytes | None:
        """Give what came of a form, if it is finished."""
        with self._database.read() as tx:
            sealed = tx.value(
                "SELECT outcome FROM submissions WHERE digest = ? AND time > ?",
                (digest(secret), self._now() - _KEPT_FOR),
            )
        return jwe.decrypt_compact(sealed, _key(secret)).plaintext if sealed else None


def _key(secret: str) -> OctKey:
    return OctKey.import_key(digest(f"key {secret}"))
