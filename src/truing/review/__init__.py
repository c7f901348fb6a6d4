"""The queue: tasks, leases, second review, adjudication and known answers."""
