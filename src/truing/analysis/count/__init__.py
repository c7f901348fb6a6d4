"""Counting what really happened in a table of any size."""
