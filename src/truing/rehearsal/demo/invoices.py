"""Simulated invoices: their text, a picture of each, and what a simulated model read in them."""

import io
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy.special import expit

from truing.inputs.providers.region import Region

FIELDS = {
    "invoice_reference": "Reference",
    "invoice_due_date": "Due date",
    "invoice_total": "Total",
}
"""Each question, and its caption on the page."""

_TRADES = ("Stationers", "Freight", "Cleaning", "Catering", "Electrical", "Print Works")
_WIDTH, _HEIGHT = 840, 594
_MARGIN, _VALUES_LEFT, _FIRST_LINE, _LINE_HEIGHT = 60, 540, 250, 70


def invoices(rows: int, today: date, *, source: str, seed: int) -> pl.DataFrame:
    """Give invoices with the true value of each of `FIELDS`, and all of them as `text`."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "source": source,
            "supplier": [f"Simulated {trade}" for trade in rng.choice(_TRADES, rows)],
            "invoice_reference": [f"INV-{number:06}" for number in rng.integers(10**6, size=rows)],
            "invoice_due_date": [
                str(today + timedelta(int(n))) for n in rng.integers(60, size=rows)
            ],
            "invoice_total": [f"{total:,.2f}" for total in rng.lognormal(6.5, 1.1, rows)],
        }
    ).with_columns(
        text=pl.concat_str(
            "supplier",
            *(pl.lit(f"{caption}: ") + pl.col(name) for name, caption in FIELDS.items()),
            separator="\n",
        )
    )


def readings(
    invoices: pl.DataFrame, skill: float, *, seed: int, blurred_totals: float = 0
) -> dict[str, pl.DataFrame]:
    """Give a labelled table for each field. `skill` is a typical reading's log odds of being right.

    A share of the totals may be blurred, and is then misread with no loss of confidence. A second
    simulated reader disagrees with most wrong readings, and with a few right ones.
    """
    rng, rows, tables = np.random.default_rng(seed), len(invoices), {}
    second = np.random.default_rng([seed, 1]).random(rows)
    for name in FIELDS:
        chance_right = expit(rng.normal(skill, 2.4, rows))
        blurred = blurred_totals if name == "invoice_total" else 0
        right = rng.random(rows) < chance_right * (1 - blurred)
        truth = pl.col(name)
        last_digit = truth.str.tail(1).replace_strict([*"0123456789"], [*"8778165838"])
        # No month has a 38th.
        misread = (truth.str.head(-1) + last_digit).str.replace(r"-3([78])$", "-2$1")
        tables[name] = invoices.select(
            "source",
            "text",
            expected=truth,
            predicted=pl.when(pl.Series(right)).then(truth).otherwise(misread),
            confidence=pl.Series(chance_right**0.8).round(4),
            second_agrees=pl.Series(second < np.where(right, 0.98, 0.1)),
        )
    return tables


def region(field: str) -> Region:
    """Say where a field's value stands on a `page`."""
    top = _FIRST_LINE + _LINE_HEIGHT * [*FIELDS].index(field) - 8
    return Region(1, (_VALUES_LEFT - 12) / _WIDTH, top / _HEIGHT, 200 / _WIDTH, 46 / _HEIGHT)


def page(text: str, *, blurred: bool = False) -> bytes:
    """Draw an invoice's `text` as a PNG. Its last line, the total, may be `blurred`."""
    supplier, *lines = text.splitlines()
    image = _letterhead(supplier).copy()
    draw = ImageDraw.Draw(image)
    for at, line in enumerate(lines):
        draw.text(
            (_VALUES_LEFT, _FIRST_LINE + _LINE_HEIGHT * at), line.partition(": ")[2], 20, _font(26)
        )
    if blurred:
        top = _FIRST_LINE + _LINE_HEIGHT * (len(lines) - 1) - 8
        box = 0, top, _WIDTH, top + _LINE_HEIGHT
        image.paste(image.crop(box).filter(ImageFilter.GaussianBlur(2.2)), box)
    image.save(output := io.BytesIO(), "PNG", compress_level=1)
    return output.getvalue()


@cache
def _letterhead(supplier: str) -> Image.Image:
    image = Image.new("L", (_WIDTH, _HEIGHT), 252)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, _WIDTH, 130), 228)
    draw.text((_MARGIN, 42), supplier, 20, _font(40))
    draw.text((_MARGIN, 170), "INVOICE", 60, _font(26))
    for at, caption in enumerate(FIELDS.values()):
        top = _FIRST_LINE + _LINE_HEIGHT * at
        draw.line((_MARGIN, top - 20, _WIDTH - _MARGIN, top - 20), 200)
        draw.text((_MARGIN, top), caption, 90, _font(26))
    draw.text((_MARGIN, _HEIGHT - 70), "Made by truing demo. Nothing is owed.", 110, _font(18))
    return image


_font = cache(ImageFont.load_default)
