"""The control loop: it certifies thresholds, watches them and raises alarms."""
