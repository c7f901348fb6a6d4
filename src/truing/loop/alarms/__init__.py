"""Alarms and proposals: their types, their storage and their delivery."""
