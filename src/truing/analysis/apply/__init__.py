"""Deciding every row of a table with a policy."""
