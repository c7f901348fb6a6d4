"""Claiming and answering tasks."""

from truing.ledger.base import Base


class Reviewing(Base):
    """Claiming and answering tasks."""
