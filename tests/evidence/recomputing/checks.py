"""Comparing the recomputed figures with those in the pack and on its page."""

import json
import re
from dataclasses import fields, is_dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars import col

from tests.evidence.recomputing.intervals import (
    AUTOMATED,
    documents,
)
from tests.evidence.recomputing.question import (
    question,
)

REVIEWER_MEASURES = {"reviewers", "people_error", "shared_mistakes", "slips"}
NAMES = {"id", "version", "policy_version", "forecaster_id"}
STATED = {"max_error", "tolerances", "confidence_level", "test", "audit_rates", "capacity_per_day"}
STATED.add("prices")
STATED.add("learning")  # what a ranker's training labels said, on which no certificate rests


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
