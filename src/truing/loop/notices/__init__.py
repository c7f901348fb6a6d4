"""Storing and sending notices: the alarms and proposals that an owner is told of."""
