"""Small simulated files to try Truing on. No row describes a real person, item or model."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit

from truing.errors import InputError
from truing.files import PathLike, replacing

_TEAMS = {
    "billing": (
        "I was charged twice for {}",
        "Why has the price of {} gone up?",
        "Please resend the invoice for {}",
    ),
    "delivery": (
        "Where is {}? It was due on Monday",
        "Can you deliver {} to my office?",
        "The courier could not find us with {}",
    ),
    "fraud": (
        "I never ordered {}",
        "Someone used my card to buy {}",
        "I had a strange call about {}",
    ),
    "returns": ("{} arrived broken", "How do I send back {}?", "I would like to exchange {}"),
    "sales": ("Is there a discount on {}?", "Could I have a quote for {}?", "Is {} in stock?"),
}
_GOODS = ("the kettle", "the desk lamp", "the annual plan", "the rucksack", "the monitor")
_START = datetime(2026, 9, 1)  # noqa: DTZ001 - files as people keep them have no time zone


def _times(rng: np.random.Generator, rows: int, days: int) -> list[datetime]:
    seconds = np.sort(rng.integers(0, days * 86_400, rows))
    return [_START + timedelta(seconds=second) for second in seconds.tolist()]


def messages(rows: int, *, seed: int = 1, prefix: str = "m") -> pl.DataFrame:
    """Support messages routed to five teams by a model that is a little overconfident."""
    rng, teams = np.random.default_rng(seed), np.array(list(_TEAMS))
    channel = rng.choice(["app", "email", "phone"], rows, p=[0.55, 0.35, 0.1])
    honest = expit(rng.normal(3.9 - 1.1 * (channel == "phone"), 2.4)).clip(0.25)
    truth = rng.choice(5, rows, p=[0.3, 0.25, 0.08, 0.22, 0.15])
    slip = rng.choice([1, 2, 3, 4], rows, p=[0.15, 0.6, 0.15, 0.1])
    guess = np.where(rng.random(rows) < honest, truth, (truth + slip) % 5)
    texts = [rng.choice(_TEAMS[team]).format(rng.choice(_GOODS)) for team in teams[truth]]
    return pl.DataFrame(
        {
            "id": [f"{prefix}-{row + 1}" for row in range(rows)],
            "time": _times(rng, rows, 60),
            "channel": channel,
            "text": [text[0].upper() + text[1:] for text in texts],
            "expected": teams[truth],
            "predicted": teams[guess],
            "confidence": expit(1.15 * logit(honest) + 0.45).round(4),
        }
    )


def refunds(rows: int, *, seed: int = 2) -> pl.DataFrame:
    """Refund requests, nine in ten legitimate, scored by a model that is too suspicious."""
    rng = np.random.default_rng(seed)
    honest = rng.normal(4.3, 2.8, rows)
    return pl.DataFrame(
        {
            "id": [f"r-{row + 1}" for row in range(rows)],
            "time": _times(rng, rows, 60),
            "customer": [f"c-{number}" for number in rng.integers(1, rows // 2 + 2, rows)],
            "region": rng.choice(["north", "south", "west"], rows, p=[0.5, 0.3, 0.2]),
            "amount": rng.lognormal(3.6, 0.9, rows).round(2),
            "label": np.where(rng.random(rows) < expit(honest), "approve", "deny"),
            "p_approve": expit(honest - 1.2).round(4),
        }
    )


def receipts(rows: int, *, seed: int = 3) -> pl.DataFrame:
    """Totals read from receipts. A right reading may be written differently from the truth."""
    rng = np.random.default_rng(seed)
    honest = expit(rng.normal(3.6, 2.2, rows))
    total = rng.lognormal(3.8, 1.3, rows).round(2)
    read = np.where(rng.random(rows) < honest, total, total + rng.choice([0.6, 1, 5, 70], rows))
    styles = rng.choice(["{:.2f}", "${:,.2f}"], rows, p=[0.8, 0.2])
    return pl.DataFrame(
        {
            "id": [f"d-{row + 1}" for row in range(rows)],
            "source": rng.choice(["scan", "photo"], rows),
            "expected": [f"{value:.2f}" for value in total],
            "predicted": [style.format(value) for style, value in zip(styles, read, strict=True)],
            "confidence": (honest**0.8).round(4),
        }
    )


def fields(documents: int, *, seed: int = 9) -> pl.DataFrame:
    """Four amounts read from each of some receipts, with a row for each."""
    rows = np.arange(4 * documents)
    return receipts(len(rows), seed=seed).select(
        "id",
        pl.Series("document", [f"r-{row // 4 + 1}" for row in rows]),
        pl.Series("field", ["subtotal", "tax", "tip", "total"] * documents),
        "expected",
        pl.col("predicted").str.replace_all("[$,]", ""),
        "confidence",
    )


def totals(rows: int, *, seed: int = 7, prefix: str = "i") -> pl.DataFrame:
    """Totals read from invoices, by a model whose confidence misses what three signals show.

    It is worse on photos without knowing it, some of its misreadings are no amount at all, and a
    second reader seldom repeats them. That reader gave no answer for a few invoices.
    """
    rng = np.random.default_rng(seed)
    source = rng.choice(["pdf", "scan", "photo"], rows, p=[0.4, 0.4, 0.2])
    ease = rng.normal(3.0, 1.3, rows)
    right = rng.random(rows) < expit(ease + 0.6 * (source == "pdf") - 1.6 * (source == "photo"))
    total = rng.lognormal(4.5, 1.2, rows).round(2)
    read = np.where(right, total, total + rng.choice([0.6, 1, 5, 70], rows))
    garbled = ~right & (rng.random(rows) < 0.35)
    agrees = pl.Series(rng.random(rows) < np.where(right, 0.92, 0.25))
    return pl.DataFrame(
        {
            "id": [f"{prefix}-{row + 1}" for row in range(rows)],
            "source": source,
            "pages": rng.geometric(0.6, rows),
            "second_agrees": agrees.scatter(np.flatnonzero(rng.random(rows) < 0.01), None),
            "expected": [f"{value:.2f}" for value in total],
            "predicted": [
                f"{value:.2f}".replace(".", ":" if bad else ".")
                for value, bad in zip(read, garbled, strict=True)
            ],
            "confidence": expit(ease).round(4),
        }
    )


def ratings(items: int, *, seed: int = 4) -> pl.DataFrame:
    """Three of six simulated reviewers on each item. The last gives one answer to nearly all."""
    rng, teams = np.random.default_rng(seed), np.array(list(_TEAMS))
    item = np.repeat(np.arange(items), 3)
    reviewer = rng.permuted(np.tile(np.arange(6), (items, 1)), axis=1)[:, :3].ravel()
    truth = rng.integers(0, 5, items)[item]
    label = np.where(rng.random(len(item)) < 0.92, truth, rng.integers(0, 5, len(item)))
    label[(reviewer == 5) & (rng.random(len(item)) < 0.95)] = 0
    return pl.DataFrame(
        {
            "item": [f"m-{number + 1}" for number in item],
            "reviewer": [f"simulated-{number + 1}" for number in reviewer],
            "label": teams[label],
            "seconds": rng.lognormal(2.3, 0.5, len(item)).round(1),
            "truth": [
                t if number % 3 == 0 else None
                for t, number in zip(teams[truth].tolist(), item, strict=True)
            ],
        }
    )


def _second_model(first: pl.DataFrame) -> pl.DataFrame:
    """The same messages under a model that mends a third of the errors and makes a few others."""
    rng, teams = np.random.default_rng(5), list(_TEAMS)
    draw = pl.Series(rng.random(len(first)))
    right, sure = pl.col("expected") == pl.col("predicted"), pl.col("confidence")
    other = pl.col("expected").replace_strict(teams, teams[1:] + teams[:1])
    answer = pl.when(~right & (draw < 0.35)).then("expected").when(right & (draw > sure + 0.2))
    return first.with_columns(
        predicted=answer.then(other).otherwise("predicted"),
        confidence=(sure ** pl.Series(rng.lognormal(0, 0.3, len(first)))).round(4),
    )


def write_examples(folder: PathLike) -> list[Path]:
    """Write the example files. A different file of the same name is never replaced."""
    labelled = messages(3000)
    tables = {
        "messages.csv": labelled,
        "messages-v2.csv": _second_model(labelled),
        "new-messages.csv": messages(5000, seed=6, prefix="n").drop("expected"),
        "refunds.csv": refunds(12_000),
        "receipts.csv": receipts(2000),
        "fields.csv": fields(1000),
        "totals.csv": totals(3000),
        "new-totals.csv": totals(5000, seed=8, prefix="n").drop("expected"),
        "ratings.csv": ratings(300),
    }
    files = {
        Path(folder, name): table.write_csv(datetime_format="%Y-%m-%d %H:%M:%S").encode()
        for name, table in tables.items()
    }
    try:
        for path, content in files.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(f"{path} exists and is not the example. Choose another folder.")
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    for path, content in files.items():
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    return list(files)
