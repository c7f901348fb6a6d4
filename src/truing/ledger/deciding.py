"""Deciding items."""

from truing.ledger.base import Base


class Deciding(Base):
    """Deciding items."""
