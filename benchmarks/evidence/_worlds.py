"""The messy worlds. Each takes a `Site` through its history, and ends by deciding new items."""

from datetime import timedelta

import numpy as np
import polars as pl

import truing
from benchmarks.evidence._site import other
from truing.review import SKIP

WORLDS = {}


def world(refusal=None):
    """List a world. `refusal` matches the words by which a refusal would name its cause."""

    def add(history):
        WORLDS[history.__name__] = history, refusal
        return history

    return add


def _dated(site, rows, first, last):
    """Spread rows evenly from `first` days ago to `last` days ago."""
    ago = np.linspace(first, last, len(rows))
    return rows.with_columns(time=pl.Series([site.now - timedelta(days=each) for each in ago]))


def _with_team(site, sees=None):
    """Give a day's work by a reviewer and an adjudicator."""
    site.rule()
    return lambda _: (site.review(sees), site.rule())


def _fallible(site, slips):
    """Give the answers of someone who slips, and who repeats a fifth of the model's errors."""

    def sees(item):
        truth = site.truth[item]
        wrong = site.rng.random() < (slips if site.said[item] == truth else 0.2)
        return other(truth) if wrong else truth

    return sees


@world()
def clean_file(site):
    """A clean file, for comparison"""
    site.ask()
    site.publish(site.rows(400))
    site.decide(site.rows(100))


@world()
def clean_audits(site):
    """Perfect reviewers, for comparison"""
    site.ask()
    site.shadow(_with_team(site))


@world()
def sorted_file(site):
    """An import with all its errors at one end"""
    site.ask()
    wrong = pl.col("expected") != pl.col("predicted")
    site.take_in(site.rows(3_200).sort(wrong, descending=site.rng.random() < 0.5))
    site.decide(site.rows(100))


@world(r"\bids?\b")
def repeated_rows(site):
    """A file that has each of 100 items 20 times"""
    site.ask()
    site.publish(pl.concat([site.rows(100)] * 20))
    site.decide(site.rows(100))


@world(r"\bids?\b")
def repeated_file(site):
    """A file with no ids, whose confirmed rows come again in later files"""
    site.ask()
    rows = site.rows(400).drop("id").with_columns(text=pl.format("Message {}", pl.row_index()))
    confirmed = rows.filter(pl.col("expected") == pl.col("predicted"))
    for file in (rows, confirmed.head(200), confirmed.head(250), confirmed):
        site.take_in(file)
        site.decide(site.rows(20))


@world("blank")
def blank_labels(site):
    """A field that is left blank where the model invented a value"""
    site.ask(kind="field")
    rows = site.rows(400)
    value, right = pl.format("PO {}", "id"), pl.col("expected") == pl.col("predicted")
    site.publish(rows.with_columns(expected=pl.when(right).then(value), predicted=value))
    site.decide(site.rows(100))


@world()
def late_labels(site):
    """Outcomes that confirm in 2 days, and correct in 12"""
    site.ask()
    waiting = []

    def work(drawn):
        for item, truth in drawn.select("id", "expected").rows():
            due = site.now + timedelta(days=1.9 if site.said[item] == truth else 11.9)
            waiting.append((due, truing.Outcome("q", item, truth, random=True)))
        site.ledger.record_outcomes([outcome for due, outcome in waiting if due <= site.now])
        waiting[:] = [each for each in waiting if each[0] > site.now]

    site.shadow(work, rounds=10, step=2)


@world()
def skipped_labels(site):
    """Reviewers who always skip the model's errors, and a tenth of the other items"""
    site.ask()

    def sees(item):
        hard = site.said[item] != site.truth[item] or item.endswith("0")
        return SKIP if hard else site.truth[item]

    site.shadow(_with_team(site, sees))


@world()
def one_sided_labels(site):
    """An import that has labels for one answer, while the errors lie in the other"""
    site.ask()

    def rows(size):
        predicted = np.resize(["a", "b"], size)
        error = np.where(predicted == "a", 0.02, 2 * site.error - 0.02)
        return site.rows(size, error, predicted=predicted)

    try:
        site.take_in(rows(800).with_columns(expected=pl.when(predicted="a").then("expected")))
    except truing.InputError as refusal:
        if "the model answered" not in str(refusal):
            raise
        site.take_in(rows(800))  # as the refusal asks, a sample of both answers
    site.decide(rows(100))


def _clustered(site, name, clusters, size):
    rows = site.rows(clusters * size, related=size)
    return rows.with_columns(pl.col("id").gather(pl.row_index() // size * size).alias(name))


@world()
def clustered_file(site):
    """A file of 100 documents, whose 20 fields are right or wrong together"""
    site.ask()
    site.publish(_clustered(site, "document", 100, 20))
    site.decide(site.rows(100))


@world()
def clustered_import(site):
    """Imports of 20 customers and then 400, whose items are right or wrong together"""
    site.ask()
    site.take_in(_clustered(site, "customer", 20, 20))
    site.decide(site.rows(20))
    site.take_in(_clustered(site, "customer", 400, 4))
    site.decide(site.rows(100))


@world("latest")
def drift(site):
    """A file from a model that was wrong 2% of the time until the last of four months"""
    site.ask()
    past, latest = site.rows(1_200, 0.02), site.rows(400)
    site.publish(pl.concat([_dated(site, past, 120, 31), _dated(site, latest, 30, 1)]))
    site.decide(site.rows(100))


@world("trained")
def retraining(site):
    """A new model that has learnt the audits by heart, and scores them"""
    site.ask()
    work = _with_team(site)
    work(audited := site.decide(site.rows(250, 0.4)))
    site.night()
    site.model = "m-2"
    learnt = audited.select("id", "confidence", predicted="expected")
    site.ledger.score("q", learnt, model=site.model)
    site.night()
    site.shadow(work, rounds=8, step=5, later=400)


@world()
def fallible_reviewers(site):
    """Reviewers who slip 5% of the time, and repeat a fifth of the model's errors"""
    site.ask()
    site.shadow(_with_team(site, _fallible(site, 0.05)))


@world()
def team_of_one(site):
    """One reviewer who slips 10% of the time, and repeats a fifth of the model's errors"""
    site.ask()
    sees = _fallible(site, 0.1)
    site.shadow(lambda _: site.review(sees))


@world()
def abandoned_audits(site):
    """Reviewers who take every audit, and leave the model's errors unanswered"""
    site.ask()

    def sees(item):
        return site.truth[item] if site.said[item] == site.truth[item] else None

    site.shadow(_with_team(site, sees))


@world()
def chargebacks(site):
    """Errors that no reviewer can see, and that outcomes then bring to light"""
    site.ask()
    review = _with_team(site, site.said.get)

    def work(drawn):
        review(drawn)
        wrong = drawn.filter(pl.col("expected") != pl.col("predicted")).select("id", "expected")
        site.ledger.record_outcomes([truing.Outcome("q", *row) for row in wrong.rows()])

    site.shadow(work)


@world()
def only_confirmations(site):
    """Outcomes that are called random, but only ever confirm"""
    site.ask()

    def work(drawn):
        right = drawn.filter(pl.col("expected") == pl.col("predicted")).select("id", "expected")
        site.ledger.record_outcomes([truing.Outcome("q", *r, random=True) for r in right.rows()])

    site.shadow(work, step=10)


@world()
def filtered_file(site):
    """A policy fitted on the easier of two regions, and published for both"""
    site.ask()

    def rows(size):
        region = np.resize(["north", "south"], size)
        error = np.where(region == "north", 0.02, 2 * site.error - 0.02)
        return site.rows(size, error).with_columns(region=region)

    site.publish(rows(400), where="region=north")
    site.decide(rows(100))


@world()
def old_file_after_a_breach(site):
    """Last year's file, imported after a breach"""
    site.ask()
    site.publish(site.rows(400, 0.02))
    work = _with_team(site)
    for _ in range(10):
        work(site.decide(site.rows(1_000, 0.9)))
        if any(alarm.kind == "breach" for alarm in site.night().alarms):
            site.false = False  # the certificate was true when it was made, and has been stopped
            break
    site.take_in(_dated(site, site.rows(400, 0.02), 400, 370))
    site.shadow(work, rounds=17, step=5, later=400)
