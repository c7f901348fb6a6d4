"""Status and evidence."""

from truing.ledger.base import Base


class Reporting(Base):
    """Status and evidence."""
