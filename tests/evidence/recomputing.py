"""Works out a pack's figures from its files, as an auditor would, with none of Truing's code.

A number in ``evidence.json`` or on the page that is not worked out here fails the check. So a new
figure needs its arithmetic here, and the pack needs the data for it. Only the reviewer measures,
names and stated values are let through. Quoted entries must be those of ``history.csv``.
"""

import json
import math
import re
from collections import Counter
from dataclasses import fields, is_dataclass
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars import col
from scipy.special import betainc, betaincinv, ndtri

REVIEWER_MEASURES = {"reviewers", "people_error", "shared_mistakes", "slips"}
NAMES = {"id", "version", "policy_version", "forecaster_id"}
STATED = {"max_error", "tolerances", "confidence_level", "test", "audit_rates", "capacity_per_day"}
STATED.add("prices")
STATED.add("learning")  # what a ranker's training labels said, on which no certificate rests
BANDS = (0, 0.01, 0.03, 0.05, *(n / 10 for n in range(1, 10)), 0.95, 0.97, 0.99)
AUTOMATED, SETTLED = col("route") == "automate", col("audit_state") == "settled"
UNKNOWN = {"lower": 0, "upper": 1, "bound": 1, "count": 0, "total": 0, "unresolved": 0}

# Intervals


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


def error_rate(rows, level=0.95):
    """The automated items' errors, with overdue audits as wrong and the overturned as a floor."""
    rows = rows.filter(AUTOMATED)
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


# Thresholds


def certified_limit(labels, test):
    """Walk down the percentiles of confidence from a few starts, which share the risk."""
    assert labels["sampled"].min() == 1
    tolerance, risk = test["max_error"], 1 - test["confidence_level"]
    weight = labels["weight"].cast(float).fill_null(1.0).to_numpy()
    heaviest, traffic = test["max_weight"] or weight.max(), weight.sum()
    labels = labels.with_columns(confidence=test["score"])
    kept = (labels["eligible"] == 1) & labels["confidence"].is_not_null()
    rows = labels.with_columns(weight=weight).filter(kept).sort("confidence")
    score = rows["confidence"].clip(upper_bound=test["start_threshold"]).to_numpy()
    weight, wrong = rows["weight"].to_numpy(), (rows["correct"].fill_null(0) == 0).to_numpy()
    below = np.cumsum(weight) - weight
    slack = 1e-9 if test["max_weight"] is None else 0
    steps = np.arange(100) / 100 * np.cumsum(weight)[-1] + slack
    cuts = np.unique(score[np.searchsorted(below, steps, side="right") - 1])[::-1]
    worth = np.array(
        [weight[score >= c].sum() ** 2 / (weight[score >= c] ** 2).sum() for c in cuts]
    )
    starts = int(min(max(math.log2(worth.max() * tolerance / 3.3), 1), 4))
    first = min(worth.max(), 1.1 * math.log(starts / risk) / tolerance)
    sizes = np.geomspace(first, max(first, 0.7 * worth.max()), starts)
    begins = Counter(int(np.argmax(worth >= size * (1 - 1e-9))) for size in sizes)
    passed, level = [], 0.0
    for at, cut in enumerate(cuts):
        level += begins[at] * risk / starts
        hits, misses = weight[(score >= cut) & wrong], weight[(score >= cut) & ~wrong]
        if len(misses) and 1 - betainc(*beta_shape(hits, misses, heaviest), tolerance) <= level > 0:
            passed.append((cut, hits, misses))
        else:
            level = 0.0
    gains = [round(misses.sum() - hits.sum(), 6) for _, hits, misses in passed]
    best = [each for each, gain in zip(passed, gains, strict=True) if gain == max(gains)]
    cut, hits, misses = passed[-1] if test["most_lenient"] else best[-1]
    doors = labels["label_source"].drop_nulls()
    by_door = Counter(door if door in ("import", "outcome") else "queue" for door in doors)
    return {
        "threshold": cut,
        "automation_rate": (hits.sum() + misses.sum()) / traffic,
        "labels": len(rows),
        "items": len(labels),
        "error": rate(hits, misses, heaviest=heaviest, level=1 - risk),
        "origins": [{"labels": count} for _, count in by_door.most_common()],
    }


def certificate(stated, limits):
    if stated is None:
        return None
    [only] = stated["limits"]
    limit = limits[only["threshold"], only["origins"][0]["first_day"]]
    return {name: limit[name] for name in ("threshold", "automation_rate", "labels")} | {
        "limits": [limit],
        "blanks": 0,
        "unlabelled_fields": 0,
    }


# Money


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
    if estimate is None or unseen.filter(col("knowledge") != "answered")["stake"].sum():
        estimate = None
    else:
        estimate += exact + (unseen["n"] * unseen["loss"]).sum()
    low = max(low - slipped(automated, col("loss") * col("w") / col("n"), tail), 0)
    low -= slipped(known, col("loss"), tail)
    high += slipped(groups, col("stake") - col("loss"), tail)
    return {"estimate": estimate, "lower": exact + low, "upper": exact + high + at_stake}


def money_month(rows, stated, labels, declared, missed):
    drawn = col("knowledge").is_in(["audited", "unresolved"]) / col("inclusion_probability")
    like, labelled = ("given_by", "answer", "band"), col("n") * (col("truth") != "")
    stands, covered = col("truth") == col("given"), col("given").is_in(declared)
    slip = stated["slips"]
    others = labelled.sum().over(like) - labelled.sum().over(*like, "truth")
    groups = (
        rows.with_columns(
            col("answer", "given", "truth").fill_null(""),
            band=np.frexp(rows["amount"].to_numpy())[1],
        )
        .group_by("given_by", "answer", "given", "truth", "knowledge", "matured", "band")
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
    prices, sought = stated["prices"], stated["sought"]
    [other] = set(labels) - {sought}

    def loss(acted):
        def price(truth):
            wrong = labels[labels[0] == truth]
            cost = prices["false_yes" if wrong == labels[1] else "false_no"]
            return (col(acted) == wrong) * (cost["fixed"] + cost["per_amount"] * col("amount"))

        return money_total(groups, price, labels, 0.025, missed)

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
            "estimate": None if false["estimate"] is None else flagged - false["estimate"],
            "lower": flagged - false["upper"],
            "upper": flagged - false["lower"],
        }
        if not caught["upper"] + lost["upper"]:
            return None
        parts = caught["estimate"], lost["estimate"]
        return {
            "estimate": parts[0] / sum(parts) if None not in parts and sum(parts) else None,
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


def money(files, stated, labels):
    """Work out the months of a yes/no question that has prices."""
    if stated["money"] is None:
        return None
    rows = files["money"].filter(col("question") == stated["status"]["question"])
    declared = stated["money"]["covered"]
    how = stated["money"], labels, declared, stated["status"]["shared_mistakes"]
    return {"months": [money_month(own, *how) for own in rows.sort("month").partition_by("month")]}


# One question


def slice_of(rows):
    settled = rows.filter(SETTLED, col("raw_score").is_not_null())
    return {
        "items": len(rows),
        "automated": len(rows.filter(AUTOMATED)),
        "automated_error": error_rate(rows),
        "forecast": np.average(settled["forecast"], weights=settled["weight"])
        if len(settled)
        else None,
        "observed": audited_rate(rows, col("came_true")),
    }


def breakdown(rows, column, stated):
    shown = [slice_of(rows.filter(col(column) == each["value"])) for each in stated["slices"]]
    return {"values": rows[column].drop_nulls().n_unique(), "slices": shown}


def really_yes(side, says_yes):
    """Estimate the yeses among the items that got one answer."""
    automated, others, yes = side.filter(AUTOMATED), side.filter(~AUTOMATED), 0.0
    if len(automated):
        if (wrong := error_rate(side)["estimate"]) is None:
            return None
        yes += len(automated) * (1 - wrong if says_yes else wrong)
    if len(others):
        if (seen := audited_rate(others, col("came_true"))["estimate"]) is None:
            return None
        yes += len(others) * seen
    return yes


def yes_and_no(rows, labels):
    """Give the count of yeses, and how much of the rarer answer slipped through."""
    sides = [rows.filter(col("answer") == label) for label in labels]
    answered, yeses = sum(map(len, sides)), [*map(really_yes, sides, (False, True))]
    count = {
        "items": answered,
        "answered": len(sides[1]),
        "expected": rows["forecast"].sum(),
        "share": blend(
            [(len(side), audited_rate(side, col("came_true"), 0.975)) for side in sides]
        ),
    }
    yes = None if None in yeses else sum(yeses)
    yes_is_rare = 2 * (len(sides[1]) if yes is None else yes) <= answered
    other = sides[0 if yes_is_rare else 1].filter(AUTOMATED)
    missed = error_rate(other)
    rare = {
        "automated": len(other),
        "missed": missed,
        "items": yes if yes_is_rare or yes is None else answered - yes,
    }
    slipped = [(missed[name] or 0) * len(other) for name in ("estimate", "lower", "upper")]
    return count, rare, slipped


def error_classes(reviews, stated):
    settled = reviews.filter(col("settles") == 1)
    classes = []
    for each in stated["classes"]:
        own = settled.filter(col("error_class") == each["name"])
        by_source = Counter(own["source"].fill_null(""))
        classes.append(
            {"count": len(own), "share": share(len(own), len(settled)), "by_source": by_source}
        )
    assert sum(each["count"] for each in classes) == settled["error_class"].count()
    by_owner = Counter()
    for each, own in zip(stated["classes"], classes, strict=True):
        by_owner[each["owner"] or ""] += own["count"]
    return {"reviewed": len(settled), "classes": classes, "by_owner": by_owner}


def drift(scores, rows, stated):
    """Compare two stretches of days in the tenths of the earlier one's scores."""
    own = scores.filter(col("forecaster_id") == stated["forecaster_id"])
    before, now = (
        own.filter(col("first_day") == first, col("last_day") == last)
        for first, last in (stated["reference_days"], stated["days"])
    )
    decided = rows.filter(
        col("day").is_between(*map(date.fromisoformat, stated["days"])),
        col("decided_by") == stated["model"],
    )
    assert now["items"].sum() == decided["raw_score"].count()
    cells = np.union1d(before["score"], now["score"])
    counts = [
        np.bincount(cells.searchsorted(s["score"]), s["items"], len(cells)) for s in (before, now)
    ]
    total = int(counts[0].sum())
    tenths = {int((counts[0].cumsum() > total * n // 10).argmax()) for n in range(1, 10)}
    crowded = {at + 1 for at in tenths if counts[0][at] >= max(2, total / 20)}
    table = np.add.reduceat(counts, sorted(({0} | tenths | crowded) - {len(cells)}), axis=1)
    old, new = (row / row.sum() for row in table[:, table.sum(axis=0) > 0] + 0.5)
    return {
        "scores": now["items"].sum(),
        "reference_scores": total,
        "psi": ((new - old) * np.log(new / old)).sum(),
        "noise": (len(old) - 1) * (1 / total + 1 / now["items"].sum()),
    }


def detail(rows, reviews, stated, last_day):
    automated, people = len(rows.filter(AUTOMATED)), stated["people_error"]
    level = 0.975 if 0 < automated < len(rows) else 0.95
    overruled = share(people["count"], people["total"], people["unresolved"], level)
    wrong = blend([(automated, error_rate(rows, level)), (len(rows) - automated, overruled)])
    rows = rows.with_columns(
        week=(last_day - col("day")).dt.total_days() // 7,
        band=pl.sum_horizontal(col("forecast") >= edge for edge in BANDS),
    )
    return {
        "process_accuracy": {
            "estimate": None if wrong["estimate"] is None else 1 - wrong["estimate"],
            **dict.fromkeys(("upper", "bound"), 1 - wrong["lower"]),
            "lower": 1 - wrong["upper"],
            "count": wrong["total"] - wrong["count"],
            "total": wrong["total"],
            "unresolved": wrong["unresolved"],
        },
        "defaulted": 0,
        "weeks": [*map(slice_of, rows.sort("week").partition_by("week")[::-1])],
        "days": [
            {
                "items": len(day),
                "automated": len(day.filter(AUTOMATED)),
                "refusals": day["raw_score"].null_count(),
                "mean_score": day["raw_score"].mean(),
            }
            for day in rows.sort("day").partition_by("day")
        ],
        "bands": [*map(slice_of, rows.drop_nulls("raw_score").sort("band").partition_by("band"))],
        "answers": breakdown(rows, "answer", stated["answers"]),
        "cohorts": [breakdown(rows, f"cohort_{e['name']}", e) for e in stated["cohorts"]],
        "errors": error_classes(reviews, stated["errors"]),
    }


def status(rows, queue, stated, limits):
    automated, error = rows.filter(AUTOMATED), error_rate(rows)
    overturned, disputed = automated["overturned"].sum(), col("audit_state") == "disputed"
    found = {
        "certificate": certificate(stated["certificate"], limits),
        "models": [
            {
                "items": len(rows.filter(col("decided_by") == model["model"])),
                "certificate": certificate(model["certificate"], limits),
            }
            for model in stated["models"]
        ],
        "automated_error": error,
        "overturned": {"count": overturned, "total": len(automated), "unresolved": 0}
        | dict.fromkeys(("estimate", "lower", "upper", "bound"), overturned / len(automated))
        if len(automated)
        else UNKNOWN,
        "audits": automated["audit_state"].count(),
        "overdue_audits": automated["overdue"].sum(),
        "disputed": len(automated.filter(disputed)),
        "scopes": [{"automated": len(automated), "overturned": overturned, "error": error}]
        * len(stated["scopes"]),
        "items": len(rows),
        "refusals": rows["raw_score"].null_count(),
        "automation_rate": len(automated) / len(rows),
        "automated": share(len(automated), len(rows)),
        "uncertified": len(automated.filter(col("certified") == 0)),
        "untouched": share(len(automated.filter(~col("touched"))), len(rows)),
        "queue": {"all": {"waiting": len(queue)}}
        | {
            purpose: {"waiting": len(queue.filter(col("purpose") == purpose))}
            for purpose in ("review", "audit", "second", "adjudication")
        },
    }
    if found["disputed"]:
        upheld = weights(automated, (col("correct") == 0) | disputed).sum()
        upheld /= weights(automated, SETTLED | disputed).sum()
        found["error_if_upheld"] = max(upheld, error["estimate"] or 0)
    if error["unresolved"] and len(audits := queue.filter(col("purpose") == "audit")):
        oldest = audits["time"][0][:10]
        earlier = error_rate(rows.filter(col("time") < oldest))
        if oldest <= stated["last_day"] and earlier["estimate"] is not None:
            found["answered_error"] = earlier
    return found


def question(files, stated, labels):
    """Give the figures of one question, and any that only its page shows."""
    name = stated["status"]["question"]
    rows, reviews, overturned, scores, queue = (
        files[file].filter(col("question") == name)
        for file in ("decisions", "reviews", "overturned", "scores", "queue")
    )
    came_true = col("audit_answer") == labels[1] if labels else col("raw_answer_right") == 1
    rows = rows.with_columns(came_true=came_true, shared=stated["status"]["shared_mistakes"])
    assert overturned["id"].to_list() == rows.filter(col("overturned") == 1)["id"].to_list()
    thresholds, limits = [], {}
    for record in stated["thresholds"]:
        table = files[record["file"].removesuffix(".csv")]
        limit = certified_limit(table, record["test"])
        limits[limit["threshold"], table.drop_nulls("label_source")["time"].min()[:10]] = limit
        thresholds.append(dict.fromkeys(("threshold", "recomputed"), limit["threshold"]))
    whole = status(rows, queue, stated["status"], limits)
    last_day = date.fromisoformat(stated["status"]["last_day"])
    whole["detail"] = detail(rows, reviews, stated["status"]["detail"], last_day)
    on_page = [sum(each["count"] for each in whole["detail"]["errors"]["classes"])]
    if labels:
        whole["detail"]["yes"], rare, slipped = yes_and_no(rows, labels)
        whole["rare_answer"] = rare if whole["automated"]["count"] else None
        on_page += slipped
    months = (rows.filter(col("time").str.starts_with(m["month"])) for m in stated["months"])
    corrections, via = reviews.filter(col("changed") == 1), Counter(reviews["via"])
    return on_page, {
        "status": whole,
        "money": money(files, stated, labels),
        "imports": [
            {"labels": (files["outcomes"]["import_id"] == each["id"]).sum()}
            for each in stated["imports"]
        ],
        "months": [
            {
                "items": len(month),
                "automated": len(month.filter(AUTOMATED)),
                "overturned": month["overturned"].sum(),
                "error": error_rate(month),
            }
            for month in months
        ],
        "reviews": {
            "answers": len(reviews),
            "items": reviews["id"].n_unique(),
            "blind": reviews["blind"].sum(),
            "changed": len(corrections),
            "classed": len(corrections.filter(col("error_class") != "unclassified")),
            "timed": reviews["timed"].sum(),
            "in_sheets": via["sheet"],
            "in_label_studio": via["label-studio"],
            "in_other_tools": via["tool"],
        },
        "audit_labels": Counter(rows.filter(AUTOMATED)["label_source"].drop_nulls()),
        "overturned_by": Counter(overturned["final_source"]),
        "drift": [drift(scores, rows, each) for each in stated["drift"]],
        "policies": [
            {"certificate": certificate(each["certificate"], limits)} for each in stated["policies"]
        ],
        "thresholds": thresholds,
    }


# The checks


def is_quoted(value):
    return isinstance(value, dict) and {"id", "kind", "what", "reason"} <= value.keys()


def walk(value, path=(), skipped=frozenset()):
    """Yield each leaf with its path. A quoted entry is one leaf."""
    if isinstance(value, dict | list) and not is_quoted(value):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in skipped:
                yield from walk(each, (*path, key), skipped)
    else:
        yield path, value


def numbers(value, skipped=frozenset()):
    leaves = walk(value, skipped=skipped)
    return {p: v for p, v in leaves if isinstance(v, int | float) and not isinstance(v, bool)}


def check_figures(figures, folder):
    """Compare ``evidence.json`` with the files. Give the values that each question may show."""
    files = {p.stem: pl.read_csv(p, infer_schema_length=None) for p in folder.glob("*.csv")}
    settings, decisions = json.loads((folder / "settings.json").read_text()), files["decisions"]
    assert decisions["cluster_hash"].count() == 0, "related items need their own arithmetic here"
    due = datetime.fromisoformat(figures["made"]).date() - timedelta(7)
    files["decisions"] = decisions.with_columns(
        col("correct", "raw_answer_right").cast(int),  # which are read as text if all are empty
        day=col("time").str.slice(0, 10).str.to_date(),
        weight=1 / col("inclusion_probability"),
        touched=(~AUTOMATED).any().over("id"),
    ).with_columns(
        overdue=col("audit_state").is_in(["opened", "disputed"]).fill_null(False)
        & (col("day") <= due)
    )
    history = {row["id"]: row for row in files["history"].iter_rows(named=True)}
    expected, may_show = [], {}
    for stated in figures["questions"]:
        name = stated["status"]["question"]
        labels = (
            settings[name]["labels"].split(", ") if settings[name]["kind"] == "yes_no" else None
        )
        on_page, found = question(files, stated, labels)
        expected.append(found)
        given = [v for path, v in numbers(stated).items() if STATED.intersection(path)]
        may_show[name] = [*on_page, *numbers(found).values(), *given]
        shared = stated["status"]["shared_mistakes"]
        rates = [v for path, v in numbers(stated["policies"]).items() if path[-1] == "max_error"]
        may_show[name] += [shared, *(rate / (1 - shared) for rate in rates)]
        may_show[name] += [stated["money"]["slips"]] if stated["money"] else []
        for _, entry in walk(stated, skipped={"history"}):
            if is_quoted(entry):
                assert all(entry[k] == history[entry["id"]][k] for k in ("what", "by", "reason"))
    shared = max(each["status"]["shared_mistakes"] for each in figures["questions"])
    by_document = documents(files["decisions"], shared)
    may_show["documents"] = [*numbers(by_document).values()]
    ours = numbers({"questions": expected, "left_out": 0, "documents": by_document})
    theirs = numbers(figures, REVIEWER_MEASURES | NAMES | STATED)
    assert not (unknown := sorted(theirs.keys() ^ ours.keys(), key=str)), unknown[:9]
    wrong = {p: (v, ours[p]) for p, v in theirs.items() if v != pytest.approx(ours[p], abs=1e-7)}
    assert not wrong, [*wrong.items()][:9]
    return may_show


def texts(block):
    """Yield all that a block shows in words. A chart's points are those of its hover texts."""
    if isinstance(block, str):
        yield block
    elif isinstance(block, dict):
        yield from (text for _, text in walk(block["data"]) if "%" in str(text) and "{" not in text)
    elif is_dataclass(block):
        if getattr(block, "label", "") not in ("People's errors", "Shared mistakes"):
            yield from texts([getattr(block, field.name) for field in fields(block)])
    elif isinstance(block, list | tuple):
        for each in block:
            yield from texts(each)


NO_FIGURES = re.compile(
    r"\d{4}-\d\d(-\d\d)?( \d\d:\d\d)?|(\d+:)?[0-9a-f]{64}|\S+\.(csv|sha256)|SHA-256|95%|100% less"
    r"|\b([Pp]art|[Pp]olicy) \d+|by (\d+|one) people|^\d$"
)


def check_page(document, figures, may_show):
    """Check that each number on the page is a recomputed one of that question, as rounded there."""
    leaves = [*walk(figures)]
    words = {v[key] or "" for _, v in leaves if is_quoted(v) for key in ("what", "reason", "by")}
    words |= {v for path, v in leaves if path[-1] in ("model", "rule", "value", "question") and v}
    words = [
        word for word in words if re.search(r"\d", word) and not re.fullmatch(r"[\d.-]+", word)
    ]
    parts = [("", document.lead), *((each.title, each.blocks) for each in document.sections)]
    reviewers = next(title[0] for title, _ in parts if title.endswith("are the reviewers?"))
    for title, blocks in parts:
        own = may_show.get(title.partition(" ")[2]) or np.concatenate([*may_show.values()])
        values = np.array(own, dtype=float)
        for text in () if title.startswith(f"{reviewers}.") else texts(blocks):
            for word in sorted(words, key=len, reverse=True):
                text = text.replace(word, "")
            shown = re.finditer(r"(\d[\d,]*(?:\.(\d+))?)(%?)", NO_FIGURES.sub("", text))
            for number, decimals, percent in (each.groups("") for each in shown):
                gaps = np.abs(values * (100 if percent else 1) - float(number.replace(",", "")))
                assert gaps.min() < 10.0 ** -len(decimals), f"{number}{percent} in {title}: {text}"
