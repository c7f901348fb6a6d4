"""The Ledger that users hold."""
