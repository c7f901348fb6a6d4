"""The demo and the workload planner, which use a ledger from outside."""
