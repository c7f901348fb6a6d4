import asyncio
import threading
import tomllib

import pytest

import truing
from tests.ledgers import SETTINGS, Clock
from tests.servers import Server


class OnALoop:
    """Lets plain test code call an `AsyncRemoteLedger`, from any thread."""

    def __init__(self, ledger):
        self._ledger, self._loop = ledger, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            started = getattr(self._ledger, name)(*arguments, **keywords)
            return asyncio.run_coroutine_threadsafe(started, self._loop).result()

        return call

    def close(self):
        self.__getattr__("close")()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(params=["remote", "async"])
def connect(request):
    """`truing.connect`, and then `truing.connect_async` made to look the same."""
    yield from connecting(request.param)


def connecting(kind):
    opened = []

    def connect_(url, token, timeout=60):
        if kind == "async":
            opened.append(OnALoop(truing.connect_async(url, token, timeout=timeout)))
        else:
            opened.append(truing.connect(url, token, timeout=timeout))
        return opened[-1]

    yield connect_
    for each in opened:
        each.close()


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    """One server for a module. Its tests use ids of their own."""
    with truing.open(tmp_path_factory.mktemp("shared") / "a.db", Clock(), seed=1) as ledger:
        ledger.configure(tomllib.loads(SETTINGS))
        server = Server(ledger)
        server.token = ledger.accounts.add_token("app", by="test")
        yield server
        server.close()


@pytest.fixture(params=["local", "remote", "async"])
def app(request, _shared):
    """What an application holds: the ledger itself, and then each kind of connection to it."""
    if request.param == "local":
        yield _shared.ledger
    else:
        for connect_ in connecting(request.param):
            yield connect_(_shared.url, _shared.token)


@pytest.fixture
def home(_shared):
    """The ledger behind `app`."""
    return _shared.ledger


@pytest.fixture
def item(request):
    """An id that no other test uses, and that would not survive in a URL's path."""
    return f"../{request.node.name} é?#%2F"
