"""The schema, with a module for each area. Importing the package registers every table."""

from truing.store.tables import accounts, loop, records, review, steering, summaries
from truing.store.tables.columns import metadata

__all__ = ["accounts", "loop", "metadata", "records", "review", "steering", "summaries"]
