"""What Alembic runs for each command."""

from alembic import context

from truing.store.tables import metadata

if hasattr(context, "config"):  # and not when merely imported
    context.configure(
        connection=context.config.attributes["connection"],
        target_metadata=metadata,
        transactional_ddl=True,
    )
    context.run_migrations()
