"""The demo: example files, a report, and a ledger with a simulated past."""
