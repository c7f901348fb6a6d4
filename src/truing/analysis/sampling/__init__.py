"""Choosing which items people label."""
