"""Results shown in a terminal, a page or a notebook."""
