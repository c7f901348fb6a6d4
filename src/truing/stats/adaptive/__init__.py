"""Certifying a threshold with labels that are asked for in rounds."""
