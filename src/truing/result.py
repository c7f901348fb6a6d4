"""What every result can do: become a dictionary, JSON, text or a page."""

from __future__ import annotations

from collections.abc import Sized
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

if TYPE_CHECKING:
    from os import PathLike
    from types import ModuleType

_LONGEST_VALUE = 120
"""In a result's repr, a value that takes more characters than this is abbreviated."""


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # a NumPy number or array
        return value.tolist()
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")


def to_json(value: Any) -> str:
    """Give results, or containers of them, as indented JSON. Undefined numbers become null."""
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=_plain)).decode()


def _field_names(value: object) -> tuple[str, ...]:
    """Name the fields of a dataclass or struct. Anything else has none."""
    if is_dataclass(value):
        return tuple(field.name for field in fields(value) if field.repr)
    return value.__struct_fields__ if isinstance(value, msgspec.Struct) else ()


def _abbreviated(value: object) -> str:
    """Give a short repr whole, a record by its first field, and a collection by its size."""
    text = repr(value)
    if len(text) <= _LONGEST_VALUE:
        return text
    if names := _field_names(value):
        return f"{type(value).__name__}({names[0]}={_abbreviated(getattr(value, names[0]))}, ...)"
    if isinstance(value, Sized) and not isinstance(value, str):
        return f"<{type(value).__name__} of {len(value):,}>"
    half = _LONGEST_VALUE // 2
    return f"{text[:half]}...{text[-half:]}"


def short_repr(record: object, main_fields: tuple[str, ...] = ()) -> str:
    """Show a record's `main_fields`, or else all its fields, with long values abbreviated."""
    names = main_fields or _field_names(record)
    shown = ", ".join(f"{name}={_abbreviated(getattr(record, name))}" for name in names)
    return f"{type(record).__name__}({shown}{', ...' if main_fields else ''})"


def _reports() -> ModuleType:
    # The one import that points up the layers, so that a result can show itself.
    from truing.reports import render

    return render


class Result:
    """Base of the frozen results, which are dataclasses or msgspec structs.

    A result's fields are its JSON form. ``print(result)`` shows the whole report, as a notebook
    does, and ``repr(result)`` is a short summary.

    Examples
    --------
    >>> import truing
    >>> truing.error_rate([1, 0, 0, 0]).to_dict()["estimate"]
    0.25
    """

    __slots__ = ()

    presenter: ClassVar[str] = "truing.reports.plain:present"
    """``module:function`` that turns this result into a document."""

    main_fields: ClassVar[tuple[str, ...]] = ()
    """The attributes that a large result shows in its repr. By default every field is shown."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A dataclass or struct uses its own repr unless the class itself defines one.
        if "__repr__" not in vars(cls):
            cls.__repr__ = Result.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return short_repr(self, self.main_fields)

    def to_json(self) -> str:
        """Write the result as JSON.

        Returns
        -------
        str
            What the command line prints under ``--json``. An undefined number is ``null``.
        """
        return to_json(self)

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to plain Python values.

        Returns
        -------
        dict
            What `to_json` writes, as dictionaries, lists, strings, numbers and None.
        """
        return msgspec.json.decode(self.to_json(), type=dict[str, Any])

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Render the result as one web page that needs no other file and no network.

        Parameters
        ----------
        path
            A file to save the page in. By default nothing is written.

        Returns
        -------
        str
            The page's HTML.

        Raises
        ------
        InputError
            If `path` cannot be written.
        """
        return str(_reports().page(self, path))

    def __str__(self) -> str:
        return str(_reports().text(self))

    def _repr_html_(self) -> str:
        return str(_reports().notebook(self))

    def _ipython_display_(self) -> None:
        _reports().display(self)
