"""A stand-in for the network between a client on loopback and a server's socket or port.

Run as ``python -m tests.proxy SOCKET SECONDS`` to have it in a process of its own.
"""

import select
import socket
import sys
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress


class Proxy:
    """Delays each reply by a whole round trip, which costs half as much as delaying both ways."""

    def __init__(self, upstream, delay=0.0):
        self.upstream, self.delay = upstream, delay
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self.listener.getsockname()[1]
        self.trips = 0
        """How often a client has spoken after being answered."""
        self.silent = False
        """Whether it swallows all that it is sent."""
        self.replies_to_lose = 0
        """So many replies are dropped next, each with its connection."""
        self.connections = 0
        self.running = True
        self._peers, self._clients, self._answered = {}, set(), set()
        self._held = deque()

    def url(self, database):
        return f"postgresql://truing@127.0.0.1:{self.port}/{database}"

    def run(self):
        # Of the ways to wait, only select times out in less than whole milliseconds.
        while self.running:
            wait = max(0, self._held[0][0] - time.monotonic()) if self._held else 0.05
            for ready in select.select([self.listener, *self._peers], [], [], wait)[0]:
                if ready is self.listener:
                    self._accept()
                elif ready in self._peers:
                    self._receive(ready)
            while self._held and self._held[0][0] <= time.monotonic():
                _, client, data = self._held.popleft()
                self._answered.add(client)
                with suppress(OSError):
                    client.sendall(data)
        for each in (self.listener, *self._peers):
            each.close()

    def _accept(self):
        is_port = isinstance(self.upstream, int)
        client = self.listener.accept()[0]
        server = socket.socket(socket.AF_INET if is_port else socket.AF_UNIX)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            server.connect(("127.0.0.1", self.upstream) if is_port else str(self.upstream))
        except ConnectionRefusedError:
            client.close()
            server.close()
            return
        finally:
            self.connections += 1
        self._peers |= {client: server, server: client}
        self._clients.add(client)

    def _receive(self, source):
        data, peer = b"", self._peers[source]
        with suppress(OSError):
            data = source.recv(2**16)
        if data and self.replies_to_lose and source not in self._clients:
            self.replies_to_lose, data = self.replies_to_lose - 1, b""
        if not data:
            for each in (source, peer):
                del self._peers[each]
                each.close()
        elif self.silent:
            return
        elif source in self._clients:
            self.trips += source in self._answered
            self._answered.discard(source)
            with suppress(OSError):
                peer.sendall(data)
        else:
            self._held.append((time.monotonic() + self.delay, peer, data))


@contextmanager
def running_proxy(upstream, delay=0.0):
    proxy = Proxy(upstream, delay)
    thread = threading.Thread(target=proxy.run)
    thread.start()
    try:
        yield proxy
    finally:
        proxy.running = False
        thread.join()


if __name__ == "__main__":
    proxy = Proxy(sys.argv[1], float(sys.argv[2]))
    print(f"http://127.0.0.1:{proxy.port}", flush=True)
    proxy.run()
