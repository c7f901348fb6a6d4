"""Plotly figures as plain dictionaries, in one style for files and the dashboard.

Make traces with `line`, `points`, `bars` or `histogram`, and put them in a `figure`. Plotly reads
markup in names and labels, so every string that passes through here is escaped.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from html import escape
from itertools import pairwise
from typing import Any, Literal

from truing.reports.words import shorten

Trace = dict[str, Any]
Values = Iterable[Any]
"""Numbers, dates or names, as a list or an array. None and NaN leave a gap."""
Scale = Literal["number", "percent", "date", "category"]

BLUE, ORANGE, GREEN, RED, PURPLE, GREY = COLOURS = (
    "#2563a8",
    "#c9700a",
    "#1b7f4f",
    "#b8322a",
    "#7a52a8",
    "#7b8594",
)
_INK, _GRID = "#3b4452", "#e6e9ee"
_AXES: dict[Scale, dict[str, Any]] = {
    "number": {"type": "linear", "exponentformat": "none", "separatethousands": True},
    "percent": {"type": "linear", "tickformat": ".4~%", "hoverformat": ".2~%"},
    "date": {"type": "date"},
    "category": {"type": "category", "showgrid": False},
}


def _text(text: str) -> str:
    return escape(text, quote=False)


def _listed(values: Values) -> list[Any]:
    plain = values.tolist() if hasattr(values, "tolist") else values
    return [_text(value) if isinstance(value, str) else value for value in plain]


def _trace(kind: str, x: Values, y: Values, name: str, hover: Values | None) -> Trace:
    trace = {"type": kind, "x": _listed(x), "y": _listed(y), "name": _text(name)}
    tips = {"hoverinfo": "text", "hovertext": _listed(hover)} if hover is not None else {}
    return trace | {"showlegend": bool(name)} | tips


def _whiskers(y: Values, lower: Values | None, upper: Values | None, colour: str) -> Trace:
    if lower is None or upper is None:
        return {}
    rows = zip(_listed(y), _listed(lower), _listed(upper), strict=True)
    arms = [(0, 0) if None in row else (row[0] - row[1], row[2] - row[0]) for row in rows]
    style = {"color": colour, "thickness": 1.2, "width": 3}
    return {"error_y": style | {"arrayminus": [a for a, _ in arms], "array": [b for _, b in arms]}}


def line(
    x: Values,
    y: Values,
    *,
    name: str = "",
    lower: Values | None = None,
    upper: Values | None = None,
    colour: str = BLUE,
    dashed: bool = False,
    steps: bool = False,
    markers: bool = False,
    hover: Values | None = None,
) -> list[Trace]:
    """Draw a line, inside a shaded band if there are limits."""
    xs, shape = _listed(x), "hv" if steps else "linear"
    trace = _trace("scatter", [], y, name, hover) | {
        "x": xs,
        "mode": "lines+markers" if markers or len(xs) == 1 else "lines",
        "line": {"color": colour, "width": 1.4 if dashed else 2.2, "shape": shape}
        | ({"dash": "dash"} if dashed else {}),
        "marker": {"size": 6},
    }
    if lower is None or upper is None:
        return [trace]
    if len(xs) == 1:  # a band around one point would have no width
        return [trace | _whiskers(y, lower, upper, colour)]
    edge: Trace = {"x": xs, "mode": "lines", "line": {"width": 0, "shape": shape}}
    edge |= {"type": "scatter", "hoverinfo": "skip", "showlegend": False, "connectgaps": True}
    fill = {"fill": "tonexty", "fillcolor": f"{colour}26"}
    return [edge | {"y": _listed(lower)}, edge | {"y": _listed(upper)} | fill, trace]


def points(
    x: Values,
    y: Values,
    *,
    name: str = "",
    lower: Values | None = None,
    upper: Values | None = None,
    colour: str = BLUE,
    size: int | Sequence[int] = 7,
    hover: Values | None = None,
) -> list[Trace]:
    """Draw dots, with whiskers if there are limits. A `size` of 12 marks a point; 0 hides it."""
    marker = {"color": colour, "size": size, "line": {"color": "white", "width": 1}}
    style = {"mode": "markers", "marker": marker, "cliponaxis": False}
    return [_trace("scatter", x, y, name, hover) | style | _whiskers(y, lower, upper, colour)]


def bars(
    x: Values,
    y: Values,
    *,
    name: str = "",
    lower: Values | None = None,
    upper: Values | None = None,
    colour: str | Sequence[str] = BLUE,
    hover: Values | None = None,
) -> list[Trace]:
    """Draw upright bars, in one colour or one each."""
    style = {"marker": {"color": colour}} | _whiskers(y, lower, upper, _INK)
    return [_trace("bar", x, y, name, hover) | style]


def histogram(
    edges: Sequence[float], counts: Values, *, name: str = "", colour: str = BLUE
) -> list[Trace]:
    """Draw counts that are already binned, between `edges`."""
    spans = list(pairwise(edges))
    [trace] = bars([(a + b) / 2 for a, b in spans], counts, name=name, colour=colour)
    tips = [f"{a:.4g} to {b:.4g}: {n:,.6g}" for (a, b), n in zip(spans, trace["y"], strict=True)]
    widths = [0.92 * (b - a) for a, b in spans]
    return [trace | {"width": widths, "hoverinfo": "text", "hovertext": tips}]


def axis(title: str = "", scale: Scale = "number", span: Values | None = None) -> dict[str, Any]:
    """Describe an axis. `span` fixes its ends; a top of None is found from the data."""
    style = {"gridcolor": _GRID, "linecolor": _GRID, "zeroline": False, "automargin": True}
    ends: dict[str, Any] = {}
    if span is not None:
        low, high = span
        ends = {"range": [low, high]}
        if high is None:
            ends = {"rangemode": "tozero"} if low == 0 else {"autorangeoptions": {"include": low}}
    return {"title": {"text": _text(title), "standoff": 8}} | style | _AXES[scale] | ends


def rule(*, x: Any = None, y: Any = None, label: str = "", colour: str = RED) -> dict[str, Any]:
    """Describe a dashed line across a figure, at one `x` or one `y`: a tolerance or a change."""
    if x is None:
        where = {"xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}
        place = {"textposition": "start", "yanchor": "bottom"}
    else:
        where = {"yref": "paper", "y0": 0, "y1": 1, "x0": x, "x1": x}
        place = {"textposition": "end", "yanchor": "top", "xanchor": "right", "textangle": "0"}
    words = {"text": _text(label), "font": {"size": 11, "color": colour}, "padding": 3} | place
    stroke = {"color": colour, "width": 1.2, "dash": "dash"}
    return {"type": "line", "line": stroke, "label": words} | where


def figure(
    *traces: list[Trace],
    x: dict[str, Any],
    y: dict[str, Any],
    rules: Sequence[dict[str, Any]] = (),
    stacked: bool = False,
    height: int = 300,
) -> dict[str, Any]:
    """Put traces on two axes, for a `Chart` block."""
    data = [trace for group in traces for trace in group]
    layout = {
        "xaxis": x | _few_dates(data) if x["type"] == "date" else x,
        "yaxis": y,
        "shapes": list(rules),
        "barmode": "stack" if stacked else "group",
        "height": height,
        "margin": {"l": 10, "r": 16, "t": 12, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": _INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "showlegend": any(trace.get("showlegend") for trace in data),
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"}
        | {"traceorder": "normal"},
        "dragmode": "zoom",
    }
    return {"data": data, "layout": layout}


def _few_dates(data: Sequence[Trace]) -> dict[str, Any]:
    """Put the ticks on the days themselves, where Plotly would count hours or milliseconds."""
    ticks = sorted({str(x) for trace in data for x in trace["x"]})
    if not 0 < len(ticks) < 10:
        return {}
    try:
        times = [datetime.fromisoformat(f"{x}-01" if len(x) == 7 else x) for x in ticks]
    except ValueError:
        return {}
    if times[-1] - times[0] > timedelta(days=9):
        return {}
    hours = " %H:%M" if any(time.hour for time in times) else ""
    return {"tickvals": ticks, "tickformat": f"%b %-d{hours}<br>%Y"}


def heat_map(
    cells: Sequence[Sequence[float]],
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    x_title: str = "",
    y_title: str = "",
    shades: Sequence[Sequence[float]] | None = None,
) -> dict[str, Any]:
    """Draw a whole figure of counts. `shades` colours cells from -1 (red) to 1 (blue)."""
    most = max((cell for row in cells for cell in row), default=0) or 1
    trace = {
        "type": "heatmap",
        "z": shades or [[cell / most for cell in row] for row in cells],
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, "#e0776e"], [0.5, "#f7f8fa"], [1, "#7fb0e0"]],
        "text": [[f"{cell:,.0f}" if cell else "" for cell in row] for row in cells],
        "texttemplate": "%{text}",
        "textfont": {"color": "#1c2430"},  # with no size, the counts shrink to fit their cells
        "hoverinfo": "text",
        "hovertext": [
            [
                _text(f"{shorten(name)} → {shorten(column)}: {cell:,.0f}")
                for column, cell in zip(columns, row, strict=True)
            ]
            for name, row in zip(rows, cells, strict=True)
        ],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }

    def side(title: str, names: Sequence[str]) -> dict[str, Any]:
        # Cells are placed by position, so names that shorten alike or look like numbers stay apart.
        ticks = [_text(shorten(name, 32)) for name in names]
        return axis(title) | {
            "tickvals": [*range(len(names))],
            "ticktext": ticks,
            "showgrid": False,
        }

    x, y = side(x_title, columns), side(y_title, rows) | {"autorange": "reversed"}
    if len(columns) < 8:  # a few cells would be stretched across the page
        x |= {"scaleanchor": "y", "scaleratio": 3, "constrain": "domain"}
        y |= {"constrain": "domain"}
    else:
        x |= {"tickangle": -45}
    room = 5 * min(32, max(map(len, columns), default=0))
    return figure([trace], x=x, y=y, height=110 + room + 24 * max(len(rows), 5))


def numbered_sides(heat: dict[str, Any]) -> dict[str, Any]:
    """Give the layout in which a heat map's rows and columns have numbers in place of names."""
    layout = {"height": 90 + 26 * len(heat["layout"]["yaxis"]["tickvals"])}
    for name in ("xaxis", "yaxis"):
        side = heat["layout"][name]
        numbers = {"ticktext": [str(at + 1) for at in side["tickvals"]], "tickangle": 0}
        layout[name] = side | numbers | {"scaleanchor": False}
    return layout | {"margin": {"l": 0, "r": 0, "t": 8, "b": 0}}
