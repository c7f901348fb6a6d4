"""Writing a file so that a failure leaves the earlier one untouched."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from truing.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def writing_errors(path: PathLike) -> Iterator[None]:
    """Turn the system's complaint about writing `path` into ours. A closed pipe is no fault."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Lend a scratch path that becomes `path` once the block has finished."""
    target = Path(path)
    with writing_errors(path):
        if target.is_char_device() or target.is_fifo():  # such as /dev/stdout
            yield target
            return
        target = target.resolve()
        # Told by name, since opening a live SQLite file to look would drop this process's locks.
        is_ledger = (
            target.suffix in (".db", ".sqlite", ".sqlite3") or Path(f"{target}-wal").exists()
        )
        if is_ledger and target.exists():
            raise InputError(
                f"{path} is a database, and would be overwritten. Choose another name."
            )
        scratch = target.with_name(f".{token_hex(4)}.{target.name[-100:]}")
        try:
            scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666)
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write `text` as UTF-8, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, unless it exists."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
