"""Making a policy from a labelled table."""
