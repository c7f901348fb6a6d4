"""The people and applications that may use the web service."""
