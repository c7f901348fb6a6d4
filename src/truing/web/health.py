"""Whether this server can use its ledger, for a load balancer to ask."""

import asyncio

import msgspec

from truing.errors import OverloadedError
from truing.ledger.ledger import Ledger

HEALTH_WAIT_SECONDS = 3.0


class Health(msgspec.Struct):
    """The server is up, and can read and write its ledger."""

    status: str = "ok"


class HealthCheck:
    """Tries the ledger, once for all who ask meanwhile, so that a stall ties up one thread."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._trial: asyncio.Task[None] | None = None

    async def check(self) -> None:
        """Raise StorageError unless the ledger can be read and written without a long wait."""
        if self._trial is None or self._trial.done():
            self._trial = asyncio.create_task(asyncio.to_thread(self._ledger.screens.check_usable))
            self._trial.add_done_callback(lambda trial: trial.cancelled() or trial.exception())
        try:
            await asyncio.wait_for(asyncio.shield(self._trial), HEALTH_WAIT_SECONDS)
        except TimeoutError:
            raise OverloadedError(
                f"A write to the ledger has waited for over {HEALTH_WAIT_SECONDS:g} seconds. Look "
                "for a process that holds the turn, and at the database."
            ) from None
