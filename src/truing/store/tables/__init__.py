"""The schema, with a module for each area. Importing the package registers every table."""

from truing.store.tables import accounts, controls, erasure, loop, records, review, summaries
from truing.store.tables.columns import metadata

__all__ = ["accounts", "controls", "erasure", "loop", "metadata", "records", "review", "summaries"]
