"""Fixtures for tests that need a ledger. A test that uses one runs on both databases."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
import tomllib
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import truing

SETTINGS = """
[questions.intent]
kind = "choice"
wording = "Which team should handle this message?"
labels = ["billing", "sales", "fraud"]
max_error = "2%"
audit_rate = "3%"

[questions.urgent]
kind = "yes_no"
wording = "Does this need an answer today?"
model = "m-1"
threshold = 0.9

[questions.total]
kind = "field"
wording = "What is the total?"
field_type = "money"
model = "m-1"
threshold = 0.9
"""


class Clock:
    """A clock that moves only when told to."""

    def __init__(self, now=datetime(2027, 1, 4, 9, tzinfo=UTC)):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **length):
        self.now += timedelta(**length)


class PostgreSQL:
    """A private server, reached through a socket in its own temporary folder."""

    def __init__(self, folder, programs, *, durable=False):
        self.folder, self.programs, self.durable = Path(folder), programs, durable
        self.socket = self.folder / ".s.PGSQL.5432"
        self._numbers = itertools.count()
        # The server refuses to run as root.
        self._as = {"user": "postgres", "cwd": folder} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(folder, "postgres")
        options = ["-U", "truing", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        command = [programs / "initdb", "-D", self.folder / "data", *options]
        subprocess.run(command, check=True, capture_output=True, **self._as)

    def start(self):
        options = ["-k", self.folder, "-c", "listen_addresses=", *([] if self.durable else ["-F"])]
        command = [self.programs / "postgres", "-D", self.folder / "data", *options]
        self._launch(command)

    def _launch(self, command):
        import psycopg

        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as)
        deadline = time.monotonic() + 60
        while True:
            try:
                return self.run("SELECT 1")
            except psycopg.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def stop(self):
        """Stop at once with no checkpoint, so that the next start recovers as from a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, name):
        return f"postgresql://truing@/{name}?host={self.folder}"

    @staticmethod
    def name_of(url):
        return urlsplit(url).path.removeprefix("/")

    def run(self, sql, database="postgres"):
        import psycopg

        with closing(psycopg.connect(self.url(database), autocommit=True)) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"ledger_{next(self._numbers)}"
        self.run(f"CREATE DATABASE {name}")
        return self.url(name)

    def new_schema(self):
        """Give the URL of an empty schema, which is far quicker to make than a database."""
        name = f"ledger_{next(self._numbers)}"
        self.run(f"CREATE SCHEMA {name}")
        return f"{self.url('postgres')}&options=-csearch_path%3D{name}"


class PgBouncer(PostgreSQL):
    """A pooler in transaction mode before a server, with two sessions for each database."""

    def __init__(self, server):
        self.server, self.folder, self._as = server, server.folder / "pooler", server._as
        self.socket = self.folder / server.socket.name
        self.folder.mkdir()
        if self._as:
            shutil.chown(self.folder, "postgres")
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={server.folder} user=truing\n[pgbouncer]\n"
            f"unix_socket_dir = {self.folder}\nlisten_port = 5432\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
            "server_login_retry = 0\n"
        )

    def start(self):
        self._launch([pgbouncer_program(), self.folder / "pgbouncer.ini"])

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_database(self):
        return self.url(self.name_of(self.server.new_database()))


def pgbouncer_program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def running_pgbouncer(server):
    pooler = PgBouncer(server)
    pooler.start()
    try:
        yield pooler
    finally:
        pooler.stop()


def postgresql_programs():
    """Find the folder that holds the server, or give None."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


@contextmanager
def running_postgresql(*, durable=False):
    with tempfile.TemporaryDirectory(prefix="truing-") as folder:
        server = PostgreSQL(folder, postgresql_programs(), durable=durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgresql():
    if not postgresql_programs():
        pytest.skip("PostgreSQL's initdb is not on PATH; install the server")
    with running_postgresql() as server:
        yield server


@pytest.fixture(scope="session")
def pgbouncer(postgresql):
    if not pgbouncer_program():
        pytest.skip("pgbouncer is not on PATH; install it")
    with running_pgbouncer(postgresql) as pooler:
        yield pooler


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where a new ledger can be made: a path, and then a URL."""
    if request.param == "sqlite":
        return str(tmp_path / "truing.db")
    server = request.getfixturevalue("postgresql")
    url = server.new_schema()
    request.addfinalizer(lambda: server.run(f"DROP SCHEMA {url.rpartition('%3D')[2]} CASCADE"))
    return url


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def open_ledger(clock, request):
    """Open ledgers with the test's clock and repeatable draws, given a place and TOML text."""
    if "location" in request.fixturenames:
        # Made first, it is dropped last, when the ledgers and their servers have closed.
        request.getfixturevalue("location")
    opened = []

    def open_(location=":memory:", settings=SETTINGS):
        opened.append(truing.open(location, clock, seed=1))
        if settings:
            opened[-1].configure(tomllib.loads(settings))
        return opened[-1]

    yield open_
    for each in opened:
        each.close()


@pytest.fixture
def ledger(open_ledger, location):
    """A ledger with the questions of SETTINGS."""
    return open_ledger(location)


OWNER = {"by": "owner", "reason": "a test"}


def one_question(**settings):
    """Give settings with the one question ``q``, by default yes/no."""
    return {"questions": {"q": {"kind": "yes_no", **settings}}}


def query(ledger, sql, *parameters):
    """Give a statement's rows as tuples. It may write, as someone tampering would."""
    with ledger.database.transaction() as tx:
        cursor = tx.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


LAYOUT = {
    "sqlite": [
        """SELECT t.name, c.name, c.type, c."notnull", c.dflt_value, c.pk,
            t.sql LIKE '%WITHOUT ROWID%'
        FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'
        ORDER BY 1, c.cid""",
        "SELECT tbl_name, sql FROM sqlite_master WHERE type <> 'table' ORDER BY 1, 2",
    ],
    "postgresql": [
        """SELECT table_name, column_name, data_type, is_nullable, collation_name, column_default
        FROM information_schema.columns WHERE table_schema = current_schema()
        ORDER BY 1, ordinal_position""",
        """SELECT replace(indexdef, schemaname || '.', '') FROM pg_indexes
        WHERE schemaname = current_schema() AND tablename <> 'alembic_version' ORDER BY 1""",
        """SELECT relname, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND attnum > 0
            AND attstattarget = 0 ORDER BY 1, 2""",
    ],
}


def layout(database):
    """Describe a database's columns and indexes, and close it."""
    with closing(database), database.read() as tx:
        return [tx.execute(sql).fetchall() for sql in LAYOUT[database.driver.name]]
