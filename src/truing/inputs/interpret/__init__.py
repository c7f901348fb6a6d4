"""Working out what a table's columns mean, and building the validated form from them."""
