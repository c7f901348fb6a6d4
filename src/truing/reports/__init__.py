"""Results shown in a terminal or as HTML."""
