"""Reading a model provider's response."""
