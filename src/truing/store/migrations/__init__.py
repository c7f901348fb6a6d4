"""Alembic's history of the schema. Opening a ledger brings it up to date.

To change the schema, edit ``truing.store.tables``, run ``python -m truing.store.migrations
"What changed"``, read the revision that it writes, and raise ``truing.store.schema.REVISION``.
"""
