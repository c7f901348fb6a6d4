"""Certifying thresholds from audits, and proposing them to an owner."""
