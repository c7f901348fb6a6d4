"""The files in which other tools get a batch, and in which they return its answers."""
