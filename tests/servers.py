"""Fixtures for tests that need the web service, listening on loopback."""

import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx2
import pytest


class Server:
    """A ledger served from a thread of this process, so that both share the test's clock."""

    def __init__(self, ledger, **options):
        from truing.web.app import create_app
        from truing.web.options import Options
        from truing.web.server import address_of, listen, server_for

        self.ledger = ledger
        self.app = create_app(ledger, Options(**options))
        listener = listen("127.0.0.1", 0)
        self.url = address_of(listener)
        self.port = listener.getsockname()[1]
        self._opened = ExitStack()
        self._uvicorn = server_for(self.app)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()
        while not self._uvicorn.started and self._thread.is_alive():
            time.sleep(0.002)

    def close(self):
        self._opened.close()
        self._uvicorn.should_exit = True
        self._thread.join()

    def stranger(self, **headers):
        """Give an HTTP client with no credentials."""
        return self._opened.enter_context(client_for(self.url, **headers))

    def application(self, name="app", can="decide"):
        """Give an HTTP client that holds a new application token."""
        token = self.ledger.accounts.add_token(name, can=can, by="test")
        return self.stranger(authorization=f"Bearer {token}")

    def link(self, name, *roles, team=None):
        """Give a sign-in link, adding the person if they are new. Their role is their name's."""
        accounts = self.ledger.accounts
        if name not in [user.name for user in accounts.users()]:
            accounts.add(name, roles or [name], team=team, by="test")
        return accounts.sign_in_link(name, self.url, by="test")

    def person(self, name, *roles, team=None):
        """Give a signed-in HTTP client that sends the cross-site token with each request."""
        client = self.stranger()
        link = self.link(name, *roles, team=team)
        assert client.post(link, data={"csrf": csrf_of(client.get(link))}).status_code == 303
        client.headers["x-csrf-token"] = csrf_of(client.get("/account"))
        return client

    def page(self, browser, name, *roles, team=None, **context):
        """Give a signed-in browser page. `page.problems` collects script and policy errors."""
        page = self.blank_page(browser, **context)
        page.goto(self.link(name, *roles, team=team))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: "/sign-in" not in url)
        return page

    def blank_page(self, browser, **context):
        opened = browser.new_context(base_url=self.url, **context)
        self._opened.callback(opened.close)
        page = opened.new_page()
        page.problems = []

        def note(message):
            if "Content Security Policy" in message.text:
                page.problems.append(message.text)

        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("console", note)
        return page


def until(condition):
    """Wait for something that another thread is about to bring about."""
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.005)


def client_for(url, **headers):
    # Nothing here uses TLS, and loading the system's certificates is most of a client's cost.
    return httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)


def csrf_of(response):
    return re.search(r'name="csrf-token" content="(\w+)"', response.text)[1]


def accessibility_faults(page):
    """Run axe on a page, and name each rule that it breaks and where."""
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    return [(each["id"], [node["html"] for node in each["nodes"]]) for each in violations]


@contextmanager
def listening(command):
    """Run a server that prints its address first. The process that this gives has a `url`."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = re.search(r"http://\S+", process.stdout.readline())[0]
            yield process
        finally:
            process.terminate()
            process.communicate()


def serving_process(location, *arguments):
    """Run the real ``truing serve`` on a free port."""
    command = [sys.executable, "-m", "truing", "serve", "--ledger", location, "--port", "0"]
    return listening([*command, *arguments])


@pytest.fixture
def serve(open_ledger):
    """Start servers, each for a ledger and with any fields of `truing.web.options.Options`."""
    with ExitStack() as started:

        def start(ledger, **options):
            server = Server(ledger, **options)
            started.callback(server.close)
            return server

        yield start


@pytest.fixture
def server(serve, open_ledger, tmp_path):
    """A server for a SQLite ledger with the usual questions. ``serve(ledger)`` runs on both."""
    return serve(open_ledger(tmp_path / "served.db"))


@pytest.fixture
def cheap_hashes(monkeypatch):
    """Keep argon2, with the least work that it allows."""
    import argon2

    from truing.accounts import credentials

    cheap = argon2.PasswordHasher.from_parameters(argon2.profiles.CHEAPEST)
    monkeypatch.setattr(credentials, "_hasher", lambda: cheap)
    monkeypatch.setattr(credentials, "_decoy", lambda: cheap.hash("decoy"))
