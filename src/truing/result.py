"""What every result can do: become a dictionary, JSON, text or a page."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

if TYPE_CHECKING:
    from os import PathLike
    from types import ModuleType


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # a NumPy number or array
        return value.tolist()
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")


def to_json(value: Any) -> str:
    """Give results, or containers of them, as indented JSON. Undefined numbers become null."""
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=_plain)).decode()


def _reports() -> ModuleType:
    # The one import that points up the layers, so that a result can show itself.
    from truing.reports import render

    return render


class Result:
    """Base of the frozen results. Their fields are their JSON form."""

    __slots__ = ()

    presenter: ClassVar[str] = "truing.reports.plain:present"
    """``module:function`` that turns this result into a document."""

    def to_json(self) -> str:
        """Give what the command line prints under ``--json``."""
        return to_json(self)

    def to_dict(self) -> dict[str, Any]:
        """Give the JSON form as plain Python values."""
        return msgspec.json.decode(self.to_json(), type=dict[str, Any])

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Give one self-contained page, and save it too if there is a `path`."""
        return str(_reports().page(self, path))

    def __str__(self) -> str:
        return str(_reports().text(self))

    def _repr_html_(self) -> str:
        return str(_reports().notebook(self))

    def _ipython_display_(self) -> None:
        _reports().display(self)
