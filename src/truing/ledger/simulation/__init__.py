"""Simulated traffic and people, run through a real ledger."""
