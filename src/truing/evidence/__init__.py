"""What an auditor is given: the evidence pack, exports and verification."""
