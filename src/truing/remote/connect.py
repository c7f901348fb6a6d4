"""Connecting to a ledger on another machine."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from truing.remote.calls import AsyncRemoteLedger
from truing.remote.link import AsyncLink, BlockingLink

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    call: Callable[Concatenate[AsyncRemoteLedger, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[RemoteLedger, P], T]:
    """Make a plain method of a coroutine, which on a `BlockingLink` ends in its first step."""

    @wraps(call)
    def method(self: RemoteLedger, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            call(self._calls, *args, **kwargs).send(None)
        except StopIteration as finished:
            result: T = finished.value
            return result
        raise AssertionError(f"{call.__name__} waited for an event loop.")

    return method


class RemoteLedger:
    """A ledger on another machine. Get one from `truing.connect`.

    Threads and forked workers may share it. A ``with`` block closes it.
    """

    def __init__(self, link: BlockingLink) -> None:
        self._calls = AsyncRemoteLedger(link)
        self.location = link.url

    decide = _blocking(AsyncRemoteLedger.decide)
    decide_all = _blocking(AsyncRemoteLedger.decide_all)
    decide_many = _blocking(AsyncRemoteLedger.decide_many)
    record_outcomes = _blocking(AsyncRemoteLedger.record_outcomes)
    decision = _blocking(AsyncRemoteLedger.decision)
    decisions = _blocking(AsyncRemoteLedger.decisions)
    wait = _blocking(AsyncRemoteLedger.wait)
    feed = _blocking(AsyncRemoteLedger.feed)
    cancel = _blocking(AsyncRemoteLedger.cancel)
    case = _blocking(AsyncRemoteLedger.case)
    items = _blocking(AsyncRemoteLedger.items)
    erase = _blocking(AsyncRemoteLedger.erase)
    close = _blocking(AsyncRemoteLedger.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<RemoteLedger at {self.location}>"


def connect(url: str, token: str, *, timeout: float = 10) -> RemoteLedger:
    """Reach a ledger on another machine, with the calls that an application makes of a `Ledger`.

    Nothing is sent until the first call, so an application can start while the server is down.

    Parameters
    ----------
    url
        The address of ``truing serve``, with any path under which it is served.
    token
        An application's token, from ``truing tokens add NAME``.
    timeout
        The seconds after which a call gives up and raises `StorageError`. Until then it is tried
        again whenever that may help. A wait, a long list and a table get longer.

    Returns
    -------
    RemoteLedger
        Its calls take, return and raise what `Ledger`'s do. A token that is unknown, or may not
        make a call, raises `InputError`.

    Raises
    ------
    InputError
        If an argument cannot be an address, a token or a timeout.

    Examples
    --------
    >>> import truing
    >>> truing.connect("https://truing.example.com", token="truing_...")
    <RemoteLedger at https://truing.example.com>
    """
    return RemoteLedger(BlockingLink(url, token, timeout))


def connect_async(url: str, token: str, *, timeout: float = 10) -> AsyncRemoteLedger:
    """Do what `connect` does, for code that runs in an asyncio event loop.

    Parameters
    ----------
    url, token, timeout
        As for `connect`.

    Returns
    -------
    AsyncRemoteLedger
        Await its calls, all in one event loop. An ``async with`` block closes it.

    Raises
    ------
    InputError
        If an argument cannot be an address, a token or a timeout.
    """
    return AsyncRemoteLedger(AsyncLink(url, token, timeout))
