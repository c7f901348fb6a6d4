"""How many items with a rare true answer are automated as another, which a total can hide."""

from __future__ import annotations

import shlex
from dataclasses import replace

import numpy as np

from truing.analysis.documents import as_documents
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.policy.certificate import RareAnswer
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE
from truing.policy.scopes import Per, Scopes
from truing.stats.arrays import Bools, Floats
from truing.stats.intervals import Tally, error_rate

_RARE = 0.1
"""A choice's answer is named if it is at most this common, and more than this share of it slips."""


def rare_answer(
    scored: Scored,
    mistaken: Bools,
    scopes: Scopes | None,
    confidence_level: float,
    per: Per = "item",
) -> RareAnswer | None:
    """Describe a yes/no question's rarer answer, or the rare answer of a choice that slips most.

    `mistaken` marks the labelled rows that are automated with a wrong answer.
    """
    if not scored.question.has_label_list or not scored.labelled.any():
        return None
    truth, names, shares = scored.expected.codes, scored.expected.names, _shares(scored)
    if reach := scored.question.reach:  # the answer that would be right most often
        covered = np.convolve(shares[: len(scored.question.labels)], np.ones(2 * reach + 1), "same")
    else:
        covered = shares
    common = int(covered.argmax())
    rare: int | None = 1 - common
    if not scored.question.score_is_probability:
        rare = _slipping_most(scored, mistaken, shares)
    if rare is None:
        return None
    rows = np.flatnonzero(scored.labelled & (truth == rare))
    missed = 1 - covered[common]
    if per == "document":
        other = scored.labelled & ~scored.question.is_right_at(common, truth)
        by_common = replace(scored, correct=np.where(scored.labelled, ~other, np.nan))
        documents = as_documents(by_common, scored.labelled)
        missed = np.average(documents.correct == 0, weights=documents.weights)
    by_answer = scopes is None or bool(scopes.each and not scopes.cohort)
    return RareAnswer(
        answer=names[rare],
        common=names[common],
        common_share=min(float(covered[common]), 1.0),
        slipped=error_rate(
            mistaken[rows],
            weights=scored.weights_of(rows),
            cluster=scored.cluster_of(rows),
            confidence_level=confidence_level,
        ),
        common_would_do=bool(
            scopes and not by_answer and missed <= max(scopes.rates.values()) + 1e-12
        ),
    )


def let_through(policy: Policy, held: Scored, level: float) -> RareAnswer | None:
    """Count the rare answers that a policy's rule automates wrongly on held-back rows."""
    if not held.labelled.any():
        return None
    decided = policy.decide_all(held)
    wrong = held.labelled & ~held.question.is_right_at(decided.answer.codes, held.expected.codes)
    return rare_answer(held, wrong & (decided.route == AUTOMATE), None, level)


def check_rare_answer(policy: Policy) -> None:
    """Refuse a tolerance that a model with no skill would meet."""
    rare = policy.certificate.rare if policy.certificate else None
    if rare and rare.common_would_do and policy.question.score_is_probability:
        raise InputError(
            f"Always answering {rare.common!r} would meet this tolerance, since only "
            f"{1 - (rare.common_share or 0):.2%} of the labels are {rare.answer!r}. It could let "
            f"every one of those through. {rare_remedy(rare.answer, rare.common)}"
        )


def rare_remedy(rare: str, common: str) -> str:
    """Say how to hold a rare answer to account."""
    each = (shlex.quote(f"{answer}=RATE") for answer in (common, rare))
    return (
        f"Give truing fit a tolerance for each answer (--max-error {' --max-error '.join(each)}), "
        f"with the first well under the share of {rare!r}. For a yes/no question, a recall floor "
        f"will do instead (--min-recall 95% --flag {shlex.quote(rare)})."
    )


def _shares(scored: Scored) -> Floats:
    """Give each answer's share of the labels."""
    rows = slice(None) if scored.labelled.all() else scored.labelled
    truth, size = scored.expected.codes[rows], len(scored.expected.names)
    weight = np.bincount(truth, None if scored.weights is None else scored.weights[rows], size)
    return np.asarray(weight / weight.sum())


def _slipping_most(scored: Scored, mistaken: Bools, shares: Floats) -> int | None:
    slips = np.bincount(scored.expected.codes[mistaken], scored.weights_of(mistaken), len(shares))
    weights = scored.weights_of(scored.labelled)
    step = 1.0 if weights is None else float(weights.mean())
    labels = shares * np.count_nonzero(scored.labelled)
    suspects = np.flatnonzero((shares <= _RARE) & (slips > 0))
    if not len(suspects):
        return None
    hits = np.minimum(slips[suspects] / step, labels[suspects])
    least = Tally.of_counts(hits, labels[suspects]).lower(0.05 / len(suspects))
    return int(suspects[least.argmax()]) if least.max() > _RARE else None
