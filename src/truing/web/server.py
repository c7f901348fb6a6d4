"""Running the application under uvicorn."""

import gc
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from truing.errors import InputError
from truing.web.guard import Guard

MAX_HEADER_BYTES = 2**16
MAX_CONNECTIONS = 4096


class _Protocol(HttpToolsProtocol):
    """uvicorn's fast parser, which by itself would collect headers without end."""

    _header_bytes: int | None = 0  # None while a body is arriving

    def data_received(self, data: bytes) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        if (self._header_bytes or 0) > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {MAX_HEADER_BYTES} bytes.")

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()


class _Server(uvicorn.Server):
    """A server that does not sit out its callers' waits before it stops."""

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        assert isinstance(self.config.app, Guard)
        self.config.app.app.state.waiters.release()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    """Take a port now, so that its address can be announced. Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --port "
            "or --host."
        ) from None


def address_of(listener: socket.socket) -> str:
    """Give the URL at which this machine reaches a listening socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: Guard, listener: socket.socket, proxies: Sequence[str] = ()) -> None:
    """Serve until interrupted or terminated, and then finish the requests under way."""
    # uvicorn passes a signal on once it has stopped; this lets the caller close its ledger.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "linux":  # the usual 1,024 open files are fewer than our connections
        import resource

        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    gc.freeze()  # what is loaded stays, so collections need not walk it again and again
    with suppress(KeyboardInterrupt):
        server_for(app, proxies).run([listener])


def server_for(app: Guard, proxies: Sequence[str] = ()) -> uvicorn.Server:
    """Give a server that believes only loopback and `proxies` about a client's address."""
    config = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        access_log=False,  # addresses hold item ids and sign-in links
        log_level="warning",
        server_header=False,
        forwarded_allow_ips=["127.0.0.1", "::1", *proxies],
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=75,  # longer than a proxy's, so that we never close under its request
        timeout_graceful_shutdown=20,
    )
    return _Server(config)
