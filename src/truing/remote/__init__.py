"""A ledger on another machine, reached through the HTTP API."""
