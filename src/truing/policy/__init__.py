"""Questions, forecasters and rules: deciding one item or a table."""
