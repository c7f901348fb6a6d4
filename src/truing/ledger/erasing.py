"""Erasing items on request."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Any, ClassVar

from truing.errors import ConflictError, StorageError
from truing.intake.requests import item_ids, signed
from truing.ledger.base import Base
from truing.result import Result
from truing.store import erasure, traces, wordings
from truing.store.events import add_event
from truing.store.transaction import Transaction

_ERASED_AT_ONCE = 200
_ERASE_SECONDS = 10
"""How long a call works at clearing the files, before it leaves the rest to a later check."""

_ALWAYS_KEPT = (
    "ids, cohorts, amounts, scores, routes, times, and answers to a choice or yes/no question"
)
_VALUES_KEPT = "the values of fields and signals, and guidance published from the items"
_SHARED_WORDING = "the wording of a request that other items or a policy share"
_SEALED = "which Truing 0.1.0 sealed into the hash chain (`--reseal` erases it)"
_SEALED_WORDING = f"the wording of a request, {_SEALED}"
_SEALED_TRUTH = f"an imported truth that is no label, {_SEALED}"


@dataclass(frozen=True, kw_only=True)
class Erased(Result):
    """What an erasure removed, and what it did not.

    Attributes
    ----------
    items
        How many items were erased.
    values
        Whether their fields' values went too.
    kept
        What the ledger still holds of them, in words.
    pending
        Why the database's files may still hold old copies, or None if they are clear. Nothing can
        read those through the ledger. A later check clears them, or raises an alarm.
    """

    presenter: ClassVar[str] = "truing.ledger.presenting:present_erased"

    items: int
    values: bool
    kept: tuple[str, ...]
    pending: str | None


class Erasing(Base):
    """Erasing items on request."""

    def erase(
        self,
        items: str | int | Iterable[str | int],
        *,
        by: str,
        reason: str,
        values: bool = True,
        reseal: bool = False,
    ) -> Erased:
        """Remove items' content, attachments and values for good.

        Scores, routes, cohorts, amounts and whether each answer was right are kept, and open tasks
        are withdrawn. It works in short steps, so decisions go on meanwhile.

        Parameters
        ----------
        items
            One id, or several.
        by, reason
            Who erases them and why, for the record.
        values
            False keeps the values of the items' fields and signals, and removes only their content.
        reseal
            Whether to erase even text that Truing 0.1.0 sealed into the hash chain. If the items
            have any, the chain is sealed anew from there, and its later checkpoints are lost.

        Returns
        -------
        Erased
            How many items were erased, what was kept, and whether clearing the files is pending.

        Raises
        ------
        NotFoundError
            If an id is unknown. Nothing is erased.
        ConflictError
            If the chain would be sealed anew, but does not verify. Nothing is erased.
        StorageError
            If the database fails. The message says how many items were erased before that.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> _ = ledger.decide("urgent", item="t-1", model="m-1", probability=0.5, content="Help!")
        >>> erased = ledger.erase("t-1", by="owner", reason="The customer asked")
        >>> erased.items, erased.pending
        (1, None)
        >>> ledger.close()
        """
        from truing.store import chain, unsalted

        who = signed(by, reason)
        names = item_ids(items)
        with self.database.read() as tx:
            erasure.check_held(tx, names)
            found = wordings.find(tx, names)
            truths = unsalted.stray_truths(tx, names) if values else []
            reseal = reseal and bool(truths or found.sealed)
            if reseal and not chain.verify(tx).ok:
                raise ConflictError(
                    "The hash chain does not verify, and sealing it anew would hide that, so "
                    "nothing was erased. Run `truing verify`, or erase without resealing."
                )
        kept = [_ALWAYS_KEPT]
        if not values:
            kept.append(_VALUES_KEPT)
        if found.shared:
            kept.append(_SHARED_WORDING)
        if found.sealed and not reseal:
            kept.append(_SEALED_WORDING)
        if truths and not reseal:
            kept.append(_SEALED_TRUTH)
        self._erase_in_steps(names, values, who, found, due=0)
        if reseal:
            try:
                self._erase_unsalted(names, truths, found, who)
            except StorageError as error:
                raise _unfinished(error, len(names), len(names)) from error
        pending = traces.clear(self.database, self._now(), _ERASE_SECONDS, all_due=True)
        return Erased(
            items=len(names),
            values=values,
            kept=tuple(kept),
            pending=pending.reason if pending else None,
        )

    def _erase_unsalted(
        self,
        items: Sequence[str],
        truths: Sequence[tuple[int, str]],
        found: wordings.Wordings,
        who: dict[str, Any],
    ) -> None:
        from truing.store import chain, unsalted

        with self.database.transaction() as tx:
            forecasters = wordings.erase(tx, found._replace(unused=found.sealed), items)
            unsalted.erase(tx, truths, forecasters, who, self._now())
            traces.note(tx, unsalted.TABLES, unsalted.TABLES, 0)
        with self.database.read() as tx:
            seal = chain.next_seal(tx, self._now())
        if seal:
            self.database.write(chain.add_seal, seal)

    def _erase_in_steps(
        self,
        items: Sequence[str],
        values: bool,
        who: dict[str, Any],
        found: wordings.Wordings,
        due: int,
        *,
        only_unerased: bool = False,
    ) -> None:
        done = 0
        try:
            while some := items[done : done + _ERASED_AT_ONCE]:
                with self.database.read() as tx:
                    some = some[: erasure.first_step(tx, some)]
                    wanted = erasure.unerased(tx, some, values) if only_unerased else some
                began = monotonic()
                if wanted:
                    self.database.write(erase_step, wanted, values, who, self._now(), due)
                done += len(some)
                if done < len(items):
                    sleep((monotonic() - began) / 4)  # other processes find the ledger free
            if found.unused:
                self.database.write(_erase_wordings, found, items, due)
        except StorageError as error:
            if not done:
                raise
            raise _unfinished(error, done, len(items)) from error


def _unfinished(error: StorageError, done: int, total: int) -> StorageError:
    return type(error)(
        f"The first {done:,} of {total:,} items were erased, and then the database failed or "
        "stayed busy. Repeat the call to finish the erasure."
    )


def erase_step(
    tx: Transaction, items: Sequence[str], values: bool, who: dict[str, Any], time: int, due: int
) -> None:
    """Erase some items in one transaction. No table is replaced for them before the time `due`."""
    from truing.review.erasure import erase_items

    event_id = add_event(tx, "erase", time, **who, items=len(items), values=values)
    touched = erasure.erase(tx, items, values, event_id, time)
    traces.note(tx, touched.changed | erase_items(tx, items, values), touched.grown, due)


def _erase_wordings(
    tx: Transaction, found: wordings.Wordings, items: Sequence[str], due: int
) -> None:
    if wordings.erase(tx, found, items):
        traces.note(tx, ["forecasters"], [], due)
