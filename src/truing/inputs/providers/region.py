"""Where in a document a value was read."""

import msgspec


class Region(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a value stands: a page counted from 1, and a box in shares of that page.

    Attributes
    ----------
    page
        The page, counted from 1.
    left, top
        The box's corner, as shares of the page's width and height.
    width, height
        The box's size, in the same shares.
    """

    page: int
    left: float
    top: float
    width: float
    height: float
