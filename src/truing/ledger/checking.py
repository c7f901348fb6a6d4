"""Turning the loop, and acting on its proposals."""

from truing.ledger.base import Base


class Checking(Base):
    """Turning the loop, and acting on its proposals."""
