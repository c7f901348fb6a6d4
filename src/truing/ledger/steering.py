"""Settings and policies."""

from collections.abc import Mapping
from typing import Any

from truing.files import PathLike
from truing.ledger.base import Base
from truing.store import configuration
from truing.store.settings import read_settings


class Steering(Base):
    """Settings and policies."""

    def configure(
        self,
        settings: PathLike | Mapping[str, Any] = "truing.toml",
        *,
        by: str | None = None,
        reason: str | None = None,
    ) -> None:
        file = read_settings(settings)
        self.database.write(
            lambda tx: configuration.configure(tx, file, self._now(), by=by, reason=reason)
        )
