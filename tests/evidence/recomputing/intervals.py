"""Rates and their intervals."""

import numpy as np
import polars as pl
from polars import col
from scipy.special import betaincinv

AUTOMATED, SETTLED = col("route") == "automate", col("audit_state") == "settled"
MATURED = col("matured") == 1
UNKNOWN = {"lower": 0, "upper": 1, "bound": 1, "count": 0, "total": 0, "unresolved": 0}


def beta_shape(hits, misses, heaviest):
    """Match a beta to the weighted share, with one more hit that is as heavy as any item."""
    hits = np.append(hits, heaviest)
    mean = hits.sum() / (hits.sum() + misses.sum())
    variance = (((1 - mean) * hits) ** 2).sum() + ((mean * misses) ** 2).sum()
    size = hits.sum() * misses.sum() / variance
    return mean * size, (1 - mean) * size


def upper(hits, misses, heaviest, tail):
    return betaincinv(*beta_shape(hits, misses, heaviest), 1 - tail) if len(misses) else 1.0


def rate(hits, misses, waiting=(), heaviest=1.0, level=0.95):
    """Each of the first three holds the weights of some rows."""
    worst, best = np.append(hits, waiting), np.append(misses, waiting)
    return {
        "estimate": hits.sum() / (hits.sum() + misses.sum()) if len(hits) + len(misses) else None,
        "lower": 1 - upper(best, hits, heaviest, (1 - level) / 2),
        "upper": upper(worst, misses, heaviest, (1 - level) / 2),
        "bound": upper(worst, misses, heaviest, 1 - level),
        "count": len(hits),
        "total": len(hits) + len(misses),
        "unresolved": len(waiting),
    }


def share(count, total, waiting=0, level=0.95):
    return rate(np.ones(count), np.ones(total - count), np.ones(waiting), level=level)


def weights(rows, *conditions):
    return rows.filter(*conditions)["weight"].to_numpy()


def audited_rate(rows, hit, level=0.95):
    if rows.is_empty():
        return {"estimate": None, **UNKNOWN}
    sides = (weights(rows, SETTLED, side) for side in (hit, ~hit))
    return rate(*sides, weights(rows, ~SETTLED), rows["weight"].max(), level)


def with_margin(found, shared):
    """Audits miss the share of the model's mistakes that reviewers repeat."""
    return found | {name: min(found[name] / (1 - (shared or 0)), 1) for name in ("upper", "bound")}


def with_matured(matured, hits, rest, sampled, known=0, overdue=0):
    """Add the `hits` of the matured rows to the rate of the `rest`, which has `known` hits."""
    items, waiting = len(matured) + len(rest), len(matured.filter(~SETTLED))
    lower = (hits + max(sampled["lower"] * len(rest), known)) / items
    found = {n: (hits + waiting + sampled[n] * len(rest)) / items for n in ("upper", "bound")}
    hits, estimate = hits + overdue, None
    if sampled["estimate"] is not None:
        estimate = (hits + sampled["estimate"] * len(rest)) / items
    elif len(rest) - known <= items / 100:
        estimate = hits / len(matured)
    return found | {
        "estimate": None if estimate is None else min(max(estimate, lower), found["upper"]),
        "lower": lower,
        "count": hits + sampled["count"],
        "total": len(matured) + sampled["total"],
        "unresolved": waiting + sampled["unresolved"],
    }


def error_rate(rows, level=0.95):
    """The automated items' errors. The matured are counted, and audits speak for the rest."""
    matured, rest = rows.filter(MATURED), rows.filter(AUTOMATED, ~MATURED)
    sampled = audited_errors(rest, level)
    if matured.is_empty():
        return sampled
    wrong, known = matured["overturned"].sum(), rest["overturned"].sum()
    return with_matured(matured, wrong, rest, sampled, known, matured["overdue"].sum())


def audited_errors(rows, level):
    """Count overdue audits as wrong, and take the overturned as a floor."""
    found = audited_rate(rows, col("correct") == 0, level)
    wrong, known = found["count"], rows["overturned"].sum()
    if overdue := rows["overdue"].sum():
        counted = weights(rows, SETTLED | col("overdue")).sum()
        found["estimate"] = 1 - weights(rows, col("correct") == 1).sum() / counted
        found["count"], found["total"] = wrong + overdue, found["total"] + overdue
    if known > wrong and (floor := known / len(rows)) > found["lower"]:
        lift = 0 if found["estimate"] is None else max(floor - found["estimate"], 0)
        found |= {name: min(found[name] + lift, 1) for name in ("upper", "bound")}
        found["lower"] = floor
        if found["estimate"] is not None:
            found["estimate"] += lift
    return with_margin(found, rows["shared"].max())


def documents(rows, shared):
    """The items with several questions, of which every automated value was drawn for audit."""
    rarest = rows.filter(AUTOMATED)["inclusion_probability"].min()
    wrong = (col("correct") == 0).fill_null(False) | (col("overturned") == 1)
    whole = (
        rows.filter(pl.len().over("id") > 1, AUTOMATED)
        .group_by("id")
        .agg(
            col("weight").max(),
            drawn=(col("sampled") == 1).all(),
            wrong=wrong.any(),
            right=((col("correct") == 1).fill_null(False) & ~wrong).all(),
        )
        .filter("drawn")
    )
    if not rarest or whole.is_empty():
        return None
    sides = ("wrong", "right", ~col("wrong") & ~col("right"))
    return {"error": with_margin(rate(*(weights(whole, s) for s in sides), 1 / rarest), shared)}


def flipped(found):
    """Give the share of misses."""
    return {
        "estimate": None if found["estimate"] is None else 1 - found["estimate"],
        **dict.fromkeys(("upper", "bound"), 1 - found["lower"]),
        "lower": 1 - found["upper"],
        "count": found["total"] - found["count"],
        "total": found["total"],
        "unresolved": found["unresolved"],
    }


def blend(parts):
    """Mix the rates of groups of known sizes."""
    whole, parts = sum(size for size, _ in parts), [part for part in parts if part[0]]
    if not parts:
        return {"estimate": None, **UNKNOWN}
    mixed = {
        name: sum(size / whole * (each[name] or 0) for size, each in parts)
        for name in ("estimate", "lower", "upper")
    }
    if any(each["estimate"] is None for _, each in parts):
        mixed["estimate"] = None
    counts = {n: sum(each[n] for _, each in parts) for n in ("count", "total", "unresolved")}
    return mixed | counts | {"bound": mixed["upper"]}
