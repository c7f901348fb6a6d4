"""Presenting an evaluation."""
