"""People and applications that may use the web service."""

from sqlalchemy import Boolean, Column, Index, LargeBinary, Table, Text

from truing.store.tables.columns import Name, Time, key, metadata, partial_index, required, serial

users = Table(
    "users",
    metadata,
    key("id", Name),  # see truing.accounts.names
    required("name", Text),
    required("roles", Text),  # separated by spaces
    Column("team", Name),
    required("active", Boolean),
    Column("password", Text),  # an argon2 hash
    Column("subject", Text),  # who they were to the OpenID Connect provider at first sign-in
)

# Further ways to write a person's name, whether or not they have an account.
names = Table("names", metadata, key("spelling", Name), required("id", Name))

teams = Table(
    "teams",
    metadata,
    key("name", Name),
    Column("questions", Text),  # a JSON list; null for all of them
)

# Sessions and one-time links.
passes = Table(
    "passes",
    metadata,
    key("digest", LargeBinary),
    required("kind", Text),
    required("user_id", Name),
    required("expires", Time),
)

# Recent password attempts that have not succeeded.
password_attempts = Table(
    "password_attempts",
    metadata,
    serial(),
    required("name_digest", LargeBinary),  # people type passwords into the name box
    required("address", Text),
    required("time", Time),
    Index("password_attempts_by_time", "time"),
)

# Forms that browsers have sent lately, so that a repeat gets the first one's outcome.
submissions = Table(
    "submissions",
    metadata,
    key("digest", LargeBinary),
    required("time", Time),
    Column("outcome", Text),  # encrypted with a key that the browser holds; null while under way
    Index("submissions_by_time", "time"),
)

tokens = Table(
    "tokens",
    metadata,
    key("digest", LargeBinary),
    required("name", Name),
    required("time", Time),
    required("actor", Text),
    Column("revoked", Time),
    Column("can", Text),  # decide, review or read; null in format 1
    partial_index("tokens_in_use", "name", where="revoked IS NULL", unique=True),
)
