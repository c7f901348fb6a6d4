"""Searching a ledger's files."""

import subprocess
from pathlib import Path


def on_disk(ledger, request):
    """Give the bytes of the tables' files; for SQLite, of the write-ahead log too."""
    if "://" not in ledger.location:
        # Copied by another process, since closing the file here would drop this one's locks.
        paths = Path(ledger.location).parent.glob("truing.db*")
        return subprocess.run(["cat", *paths], capture_output=True, check=True).stdout
    server = request.getfixturevalue("postgresql")
    server.run("CHECKPOINT")
    # Tables and indexes have numbered files. The server's own caches come and go beside them.
    return b"".join(path.read_bytes() for path in (server.folder / "data/base/5").glob("[0-9]*"))
