"""What governs a decision: the settings, policies, stops and audit rates in force."""
