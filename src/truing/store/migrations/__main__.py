"""Write a revision for whatever differs between the tables and the migrations."""

import sys

from alembic import command

from truing.store.drivers.sqlite import MEMORY, SQLite
from truing.store.migrations.runner import configured
from truing.store.schema import REVISION

if __name__ == "__main__":
    with configured(SQLite(MEMORY)) as config:
        command.upgrade(config, "head")
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{int(REVISION) + 1:04}")
