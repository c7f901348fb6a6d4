"""Learning a ranking from signals, and certifying it on other labels."""
