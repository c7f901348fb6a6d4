"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with what is done and the total. It starts again for each pass over a table."""
