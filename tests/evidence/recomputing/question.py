"""All of one question's figures."""

from collections import Counter
from datetime import date
from functools import partial

import numpy as np
import polars as pl
from polars import col

from tests.evidence.recomputing.intervals import (
    AUTOMATED,
    MATURED,
    SETTLED,
    UNKNOWN,
    audited_rate,
    blend,
    error_rate,
    flipped,
    share,
    weights,
    with_matured,
)
from tests.evidence.recomputing.money import money, yeses_sent_to_people
from tests.evidence.recomputing.thresholds import certificate, certified_limit

BANDS = (0, 0.01, 0.03, 0.05, *(n / 10 for n in range(1, 10)), 0.95, 0.97, 0.99)


def slice_of(rows):
    scored = rows.drop_nulls("raw_score")
    settled, matured, rest = (scored.filter(each) for each in (SETTLED, MATURED, ~MATURED))
    forecast = np.average(settled["forecast"], weights=settled["weight"]) if len(settled) else None
    observed = audited_rate(rows, col("came_true"))
    if matured["matured_yes"].count():
        forecast, sampled = scored["forecast"].mean(), audited_rate(rest, col("came_true"))
        observed = with_matured(matured, matured["matured_yes"].sum(), rest, sampled)
    return {
        "items": len(rows),
        "automated": len(rows.filter(AUTOMATED)),
        "automated_error": error_rate(rows),
        "forecast": forecast,
        "observed": observed,
    }


def breakdown(rows, column, stated):
    shown = [slice_of(rows.filter(col(column) == each["value"])) for each in stated["slices"]]
    return {"values": rows[column].drop_nulls().n_unique(), "slices": shown}


def really_yes(sides, by_money):
    """Give the share of true yeses among the items that were answered no and yes."""
    parts = [side.filter(route) for side in sides for route in (AUTOMATED, ~AUTOMATED)]
    items, risk = sum(map(len, parts)), 0.05 / sum(len(part) > 0 for part in parts)
    people = by_money(len(parts[1]) + len(parts[3]), risk / 2)
    total, counts = Counter(people), Counter()
    for at, part in enumerate(parts):
        if at % 2 and people:
            continue
        if at % 2:
            rate = audited_rate(part, col("came_true"), 1 - risk)
        else:
            rate = error_rate(part, 1 - risk)
        rate = flipped(rate) if at == 2 else rate
        if rate["estimate"] is None:
            rate["estimate"] = rate["upper" if at > 1 else "lower"]
            total["unmeasured"] += len(part) * (rate["upper"] - rate["lower"])
        total.update({name: len(part) * rate[name] for name in ("estimate", "lower", "upper")})
        counts.update({name: rate[name] for name in ("count", "total", "unresolved")})
    is_measured = total["unmeasured"] <= min(total["estimate"], items - total["estimate"]) / 10
    return {
        "estimate": total["estimate"] / items if is_measured else None,
        "lower": total["lower"] / items,
        **dict.fromkeys(("upper", "bound"), min(total["upper"] / items, 1)),
        **counts,
    }


def yes_and_no(rows, labels, by_money):
    """Give the count of yeses, and how much of the rarer answer slipped through."""
    sides = [rows.filter(col("answer") == label) for label in labels]
    answered, yeses = sum(map(len, sides)), really_yes(sides, by_money)
    count = {
        "items": answered,
        "answered": len(sides[1]),
        "expected": rows["forecast"].sum(),
        "share": yeses,
    }
    yes = None if yeses["estimate"] is None else yeses["estimate"] * answered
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
        "process_accuracy": flipped(wrong),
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
        "errors": error_classes(reviews, stated["errors"])
        | {"disputed": (rows["audit_state"] == "disputed").sum()},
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
        "matured": automated["matured"].sum(),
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
        rest = automated.filter(~MATURED)
        upheld = weights(rest, (col("correct") == 0) | disputed).sum()
        upheld *= len(rest) / weights(rest, SETTLED | disputed).sum()
        upheld = max(upheld, rest["overturned"].sum()) + overturned - rest["overturned"].sum()
        found["error_if_upheld"] = max(upheld / len(automated), error["estimate"] or 0)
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
    one_side = bool(labels) and rows.filter(MATURED)["answer"].n_unique() == 1
    is_yes = (col("answer") == labels[1]) != (col("overturned") == 1) if one_side else None
    rows = rows.with_columns(matured_yes=is_yes)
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
    on_page.append(on_page[0] + whole["detail"]["errors"]["disputed"])
    if labels:
        by_money = partial(yeses_sent_to_people, files, stated, labels)
        whole["detail"]["yes"], rare, slipped = yes_and_no(rows, labels, by_money)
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
