"""A table's spare on PostgreSQL."""

import time

from truing.store.transaction import Transaction

# Decisions queue behind a request for a table's lock, so the request is soon given up.
_BRIEFLY = "SET LOCAL lock_timeout = '100ms'"

# What others have attached to a table, which its spare would lack.
_ATTACHED = """SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = to_regclass(:table)
        AND classid NOT IN ('pg_class'::regclass, 'pg_type'::regclass, 'pg_attrdef'::regclass)
        AND NOT (classid = 'pg_constraint'::regclass AND objid IN (SELECT oid FROM pg_constraint
            WHERE conrelid = refobjid AND contype <> 'f'))
        AND NOT (classid = 'pg_trigger'::regclass AND objid IN (SELECT oid FROM pg_trigger
            WHERE tgname = 'to_spare'))
    UNION ALL SELECT 'a grant on the column ' || attname FROM pg_attribute
    WHERE attrelid = to_regclass(:table) AND attacl IS NOT NULL
    UNION ALL SELECT 'row security' FROM pg_class WHERE oid = to_regclass(:table) AND relrowsecurity
    UNION ALL SELECT 'the publication ' || pubname FROM pg_publication_tables
    WHERE schemaname = current_schema() AND tablename = :table"""

_OLD_READERS = """SELECT count(*) FROM pg_stat_activity
    WHERE coalesce(datname, current_database()) = current_database() AND usesysid IS NOT NULL
        AND pid <> pg_backend_pid()
        AND age(backend_xmin) >= (SELECT age(xmin) FROM traces WHERE place = ?)"""

# Statements that give the spare the table's owner, grants, options and comment.
_LIKENESS = """SELECT format('ALTER TABLE %s OWNER TO %s', :spare::text, relowner::regrole), 1
        FROM pg_class WHERE oid = to_regclass(:table)
    UNION ALL SELECT format('REVOKE ALL ON %s FROM %s', :spare::text,
        coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')), 2
        FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass(:spare)
    UNION ALL SELECT format('GRANT %s ON %s TO %s %s', privilege_type, :spare::text,
        coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
        CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), 3
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = to_regclass(:table)
    UNION ALL SELECT format('ALTER TABLE %s SET (%s)', :spare::text, unnest(reloptions)), 4
        FROM pg_class WHERE oid = to_regclass(:table)
    UNION ALL SELECT format('ALTER TABLE %s ALTER %I SET STATISTICS %s', :spare::text, attname,
        attstattarget), 5
        FROM pg_attribute WHERE attrelid = to_regclass(:table) AND attstattarget >= 0
            AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', :spare::text), 6
        FROM pg_class WHERE oid = to_regclass(:table) AND relreplident = 'f'
    UNION ALL SELECT format('COMMENT ON TABLE %s IS %L', :spare::text,
        obj_description(to_regclass(:table), 'pg_class')), 7
    ORDER BY 2"""

_INDEXES = """SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = to_regclass(?)
    ORDER BY indisprimary, indisunique, split_part(pg_get_indexdef(indexrelid), ' USING ', 2)"""


def obstacle(tx: Transaction, table: str) -> str | None:
    """Say why the table cannot be replaced until someone acts, if that is so."""
    owner, is_ours = tx.execute(
        """SELECT relowner::regrole::text, pg_has_role(relowner, 'USAGE')
        FROM pg_class WHERE oid = to_regclass(?)""",
        (table,),
    ).fetchone()
    if not is_ours:
        return (
            f"only the role {owner} can replace the table {table}. Run `truing check` as that role"
        )
    if not tx.value("SELECT has_schema_privilege(current_schema(), 'CREATE')"):
        return f"replacing the table {table} needs the right to create tables. Grant that"
    if attached := tx.value(_ATTACHED, {"table": table}):
        return (
            f"replacing the table {table} would lose {attached}. Remove that, run `truing check`, "
            "and put it back"
        )
    return None


def make_way(aside: Transaction, table: str) -> None:
    """Make autovacuum leave the table and its spare, by waiting for a lock that stops no writer."""
    lock = "LOCK TABLE {} IN SHARE UPDATE EXCLUSIVE MODE"
    _unless_gone(
        aside,
        f"SET LOCAL lock_timeout = '2s'; {lock.format(table)}; {lock.format(f'{table}_spare')}",
    )


def _unless_gone(aside: Transaction, statements: str) -> None:
    """Run statements outside the writers' turn, where another process may swap the spare in."""
    aside.connection.execute(
        f"DO $$ BEGIN {statements}; EXCEPTION WHEN undefined_table THEN NULL; END $$"
    )


def row_size(columns: list[str]) -> str:
    """Give SQL for the bytes that some columns take, which does not read them."""
    return " + ".join(f"coalesce(pg_column_size({name}), 0)" for name in columns)


def create(tx: Transaction, table: str, key: str) -> None:
    """Make an empty spare that follows every change to the table."""
    spare = f"{table}_spare"
    schema = tx.value("SELECT quote_ident(current_schema())")
    space = tx.value(
        """SELECT format('TABLESPACE %I', spcname) FROM pg_class c
        JOIN pg_tablespace s ON s.oid = reltablespace WHERE c.oid = to_regclass(?)""",
        (table,),
    )
    tx.connection.execute(
        f"""{_BRIEFLY};
        CREATE TABLE {spare} (LIKE {table} INCLUDING ALL) {space or ""};
        CREATE FUNCTION to_{spare}() RETURNS trigger LANGUAGE plpgsql
        SECURITY DEFINER SET search_path = {schema}, pg_temp AS $$ BEGIN
            IF TG_OP <> 'INSERT' THEN DELETE FROM {spare} WHERE {key} = OLD.{key}; END IF;
            IF TG_OP <> 'DELETE' THEN INSERT INTO {spare} SELECT NEW.*; END IF;
            RETURN NULL;
        END $$;
        REVOKE ALL ON FUNCTION to_{spare} FROM PUBLIC;
        CREATE TRIGGER to_spare AFTER INSERT OR UPDATE OR DELETE ON {table}
        FOR EACH ROW EXECUTE FUNCTION to_{spare}()"""
    )
    _make_alike(tx, table)
    owner = tx.value(
        "SELECT relowner::regrole::text FROM pg_class WHERE oid = ?::regclass", (table,)
    )
    tx.connection.execute(f"ALTER FUNCTION to_{spare}() OWNER TO {owner}")


def _make_alike(tx: Transaction, table: str) -> None:
    statements = tx.column(_LIKENESS, {"table": table, "spare": f"{table}_spare"})
    tx.connection.execute("; ".join(statements))


def identity(tx: Transaction, table: str) -> int | None:
    """Tell this spare from a later one of the same name."""
    found: int | None = tx.value("SELECT to_regclass(?)::oid", (f"{table}_spare",))
    return found


def is_ready(aside: Transaction, table: str, seconds: float) -> bool:
    """Wait for reads that began before the spare was full, to which it would seem to lack rows."""
    deadline = time.monotonic() + seconds
    while aside.value(_OLD_READERS, (table,)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    _unless_gone(aside, f"ANALYZE (SKIP_LOCKED) {table}_spare")
    return True


def swap(tx: Transaction, table: str) -> None:
    """Give the spare and its indexes the names of the table and its indexes."""
    spare = f"{table}_spare"
    tx.connection.execute(f"{_BRIEFLY}; LOCK TABLE {table}, {spare}")
    _make_alike(tx, table)
    statements = [f"DROP FUNCTION to_{spare} CASCADE"]
    sequence = """SELECT pg_get_serial_sequence(:table, attname) FROM pg_attribute
        WHERE attrelid = to_regclass(:table) AND attname = 'id'"""
    if name := tx.value(sequence, {"table": table}):
        statements.append(f"ALTER SEQUENCE {name} OWNED BY {spare}.id")
    indexes = zip(tx.column(_INDEXES, (table,)), tx.column(_INDEXES, (spare,)), strict=True)
    for old, new in (*indexes, (table, spare)):
        statements += [
            f"ALTER TABLE {old} RENAME TO {old}_old",
            f"ALTER TABLE {new} RENAME TO {old}",
        ]
    tx.connection.execute("; ".join(statements))


def holds_old_rows(tx: Transaction, table: str) -> bool:
    """Say whether what was swapped out is still there."""
    return f"{table}_old" in tx.driver.tables(tx.connection)


def discard(tx: Transaction, table: str) -> bool:
    """Say that no rows need deleting, since dropping a table removes its files."""
    return False


def drop(aside: Transaction, table: str) -> None:
    """Remove the old table."""
    aside.connection.execute(
        f"BEGIN; SET LOCAL lock_timeout = '2s'; DROP TABLE IF EXISTS {table}_old; COMMIT"
    )
