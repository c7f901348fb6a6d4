"""The control loop: certification, monitoring, alarms, status and evidence."""
