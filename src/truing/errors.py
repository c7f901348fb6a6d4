"""The exceptions that Truing raises. A message gives the fact, the reason and the remedy."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches


class TruingError(Exception):
    """Base of every error that Truing raises on purpose."""


class InputError(TruingError, ValueError):
    """A file, argument or setting that cannot be used as given."""


class LimitError(InputError):
    """Input past a stated limit on size or nesting."""


class NotFoundError(TruingError, LookupError):
    """The ledger holds no such question, item, task, policy or proposal."""


class ConflictError(TruingError):
    """The call contradicts what is already recorded."""


class StorageError(TruingError):
    """The database could not be reached or written. Repeating the call is safe."""


class OverloadedError(StorageError):
    """More work is waiting than the ledger accepts. Nothing was recorded; try again shortly."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Name the nearest known name, or else the first few, to end a message with.

    >>> did_you_mean("max_eror", ["max_error", "audit_rate"])
    "Did you mean 'max_error'?"
    """
    names = {candidate.casefold(): candidate for candidate in known}
    if nearest := get_close_matches(name[:200].casefold(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    if not names:
        return "There are none to choose from."
    listed = ", ".join(map(repr, list(names.values())[:12]))
    return f"Choose from {listed}{' and others' if len(names) > 12 else ''}."


def check_options(given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a keyword that a public function does not take, naming the nearest that it does."""
    for name in given:
        if name not in known:
            raise InputError(f"There is no option {name!r}. {did_you_mean(name, known)}")


def listing(names: Sequence[str], most: int = 5) -> str:
    """Join names as in a sentence.

    >>> listing(["a", "b", "c"]), listing(list("abcdefg"), most=2)
    ('a, b and c', 'a, b and 5 others')
    """
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
