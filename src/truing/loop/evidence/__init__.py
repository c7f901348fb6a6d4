"""The evidence pack: one month, for an auditor."""
