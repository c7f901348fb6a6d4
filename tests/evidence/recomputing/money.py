"""Loss, review cost and recall by month."""

import math

import numpy as np
import polars as pl
from polars import col
from scipy.special import betaincinv, ndtri


def sampled_loss(groups, tail, missed):
    """Bound the loss of automated items. Stakes too rare to be sampled count in full."""
    groups = groups.filter(col("stake") > 0).sort("stake", descending=True)
    n, stake, loss, w, w2 = (groups[c].to_numpy() for c in ("n", "stake", "loss", "w", "w2"))
    seen = (groups["knowledge"] == "audited").to_numpy()
    found, unknown = (n * loss)[seen].sum(), (n * stake)[~seen].sum()
    if not unknown or not seen.any():
        return None if unknown else found, found, found + unknown
    estimate = found + unknown * (w * loss)[seen].sum() / (w * stake)[seen].sum()
    chance = groups["chance"][0]
    if not (common := stake[n.cumsum() > -math.log(tail) / chance]).size:
        return estimate, found, found + unknown
    capped, limits = np.minimum(stake, common[0]), []
    size = w @ capped
    step = common[0] / chance / size
    for high in (0, 1):
        share = np.where(seen, loss / stake, high)
        mean = w @ (capped * share) / size
        variance = w2 @ (capped * (share - mean)) ** 2 / size**2
        limit = centre = mean if high else 1 - mean
        if centre < 1 - 1e-9:
            moved = (centre + step) / (1 + step)
            shape = moved * (1 - moved) * (1 + step) ** 2 / (variance + (step * (1 - centre)) ** 2)
            shape = max(shape - 1, 1e-3)
            limit = max(centre, betaincinv(moved * shape, (1 - moved) * shape, 1 - tail))
        limit = limit / (1 - missed) if high else 1 - limit
        limit = limit * (n @ capped) + n @ ((stake - capped) * share)
        limits.append(min(max(limit, found), found + unknown))
    return min(max(estimate, limits[0]), limits[1]), *limits


def slipped(groups, change, tail):
    """Bound how far wrong labels could move a total, if each moves it by `change`."""
    n, expected, change = groups.filter("fallible").select("n", "slipped", change).to_numpy().T
    limit = (
        expected @ change - ndtri(tail) * math.sqrt(expected @ change**2) + max(change, default=0)
    )
    return min(limit, n @ change)


def money_total(groups, value, labels, tail, missed):
    """Add up `value`, an expression for each possible truth, over a month's groups of items."""
    groups = groups.with_columns(
        stake=pl.max_horizontal(map(value, labels)).cast(float),
        loss=pl.sum_horizontal((col("truth") == t) * value(t).cast(float) for t in labels).cast(
            float
        ),
    )
    known, rest = groups.filter("known"), groups.filter(~col("known"))
    unseen = rest.filter(col("given_by") != "automate")
    exact, at_stake = (known["n"] * known["loss"]).sum(), (unseen["n"] * unseen["stake"]).sum()
    automated = rest.filter(col("given_by") == "automate").with_columns(col("chance").min())
    estimate, low, high = sampled_loss(automated, tail, missed)
    silent = unseen.filter(col("knowledge") != "answered")
    unmeasured = (silent["n"] * silent["stake"]).sum() + (high if estimate is None else 0)
    estimate = (estimate or 0) + exact + (unseen["n"] * unseen["loss"]).sum()
    low = max(low - slipped(automated, col("loss") * col("w") / col("n"), tail), 0)
    low -= slipped(known, col("loss"), tail)
    high += slipped(groups, col("stake") - col("loss"), tail)
    limits = {"lower": exact + low, "upper": exact + high + at_stake}
    return {"estimate": estimate, "unmeasured": unmeasured, **limits}


def like_items(rows, stated):
    """Group the rows of money.csv that have the same answers, knowledge and size of amount."""
    drawn = col("knowledge").is_in(["audited", "unresolved"]) / col("inclusion_probability")
    like, labelled = ("month", "given_by", "answer", "band"), col("n") * (col("truth") != "")
    stands, covered = col("truth") == col("given"), col("given").is_in(stated["covered"])
    slip = stated["slips"]
    others = labelled.sum().over(like) - labelled.sum().over(*like, "truth")
    return (
        rows.with_columns(
            col("answer", "given", "truth").fill_null(""),
            band=np.frexp(rows["amount"].to_numpy())[1],
        )
        .group_by(*like, "given", "truth", "knowledge", "matured")
        .agg(
            n=pl.len().cast(float),
            amount=col("amount").abs().mean(),
            w=drawn.sum(),
            w2=(drawn**2).sum(),
            chance=col("inclusion_probability").min(),
        )
        .with_columns(
            truth=pl.when(col("truth") == "").then("given").otherwise("truth"),
            slipped=pl.min_horizontal("n", others * slip / (1 - slip)),
            fallible=((col("knowledge") == "answered") & ~(covered & stands))
            | ((col("knowledge") == "audited") & ~(covered & stands & (col("matured") == 1))),
            unreviewed=pl.when(col("answer") == "").then("given").otherwise("answer"),
            known=(col("matured") == 1)
            | (col("knowledge") == "known")
            | ((col("knowledge") == "answered") & ~(covered & stands)),
        )
    )


def money_month(rows, stated, labels, missed):
    groups, prices, sought = like_items(rows, stated), stated["prices"], stated["sought"]
    [other] = set(labels) - {sought}

    def loss(acted):
        def price(truth):
            wrong = labels[labels[0] == truth]
            cost = prices["false_yes" if wrong == labels[1] else "false_no"]
            return (col(acted) == wrong) * (cost["fixed"] + cost["per_amount"] * col("amount"))

        found = money_total(groups, price, labels, 0.025, missed)
        return (
            found | {"estimate": None}
            if found.pop("unmeasured") > found["estimate"] / 10
            else found
        )

    def recall(acted):
        false, lost = (
            money_total(
                groups,
                lambda truth, answer=answer: (col(acted) == answer) & (truth != answer),
                labels,
                0.0125,
                missed,
            )
            for answer in (sought, other)
        )
        flagged = groups.filter(col(acted) == sought)["n"].sum()
        caught = {
            "estimate": flagged - false["estimate"],
            "lower": flagged - false["upper"],
            "upper": flagged - false["lower"],
        }
        if not caught["upper"] + lost["upper"]:
            return None
        whole = caught["estimate"] + lost["estimate"]
        is_measured = whole and false["unmeasured"] + lost["unmeasured"] <= whole / 10
        return {
            "estimate": caught["estimate"] / whole if is_measured else None,
            "lower": caught["lower"] / (caught["lower"] + lost["upper"]) if lost["upper"] else 1,
            "upper": caught["upper"] / (caught["upper"] + lost["lower"]) if caught["upper"] else 0,
        }

    return {
        "items": len(rows),
        "without_amount": rows["amount"].null_count(),
        "loss": loss("given"),
        "reviews": rows["reviews"].sum(),
        "review_cost": rows["reviews"].sum() * prices["review"],
        "recall": recall("given"),
        "cost_reviewing_everything": len(rows) * prices["review"],
        "loss_reviewing_nothing": loss("unreviewed"),
        "recall_reviewing_nothing": recall("unreviewed"),
    }


def yeses_sent_to_people(files, stated, labels, items, tail):
    """Count the true yeses among those `items`, if money.csv holds them all."""
    if stated["money"] is None:
        return None
    rows = files["money"].filter(
        col("question") == stated["status"]["question"],
        col("given_by") != "automate",
        col("answer").is_not_null(),
    )
    if not items or len(rows) != items:
        return None
    groups = like_items(rows, stated["money"])
    return money_total(groups, lambda truth: pl.lit(truth == labels[1]), labels, tail, 0)


def money(files, stated, labels):
    """Work out the months of a yes/no question that has prices."""
    if stated["money"] is None:
        return None
    rows = files["money"].filter(col("question") == stated["status"]["question"])
    how = stated["money"], labels, stated["status"]["shared_mistakes"]
    return {"months": [money_month(own, *how) for own in rows.sort("month").partition_by("month")]}
