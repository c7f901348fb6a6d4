"""Running Alembic on a ledger's database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from truing.store.drivers.base import Driver

SCRIPTS = Path(__file__).parent
_URLS = {"sqlite": "sqlite://", "postgresql": "postgresql+psycopg://"}


@contextmanager
def configured(driver: Driver) -> Iterator[Config]:
    """Lend Alembic one transaction, in the writers' turn, so that only one process migrates."""
    engine = create_engine(
        _URLS[driver.name], creator=lambda: driver.connect(writing=True), poolclass=NullPool
    )
    failures: tuple[type[Exception], ...] = (DBAPIError, *driver.failures)
    try:
        with engine.begin() as connection:
            driver.begin_write(connection.connection.driver_connection)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
            yield config
    except failures as error:
        raise driver.explain(error) from error


def upgrade(driver: Driver) -> None:
    """Apply the revisions that a database lacks, all or none."""
    with configured(driver) as config:
        command.upgrade(config, "head")
