"""``truing.toml``: reading it, and what it may hold."""
