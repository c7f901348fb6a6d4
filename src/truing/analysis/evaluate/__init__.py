"""Evaluating a labelled table."""
