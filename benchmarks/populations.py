"""Populations whose truth is known, for simulations: the real files, and worst cases.

The real ones were split before any design was tried. Designs are tuned on `TUNING` alone.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from benchmarks.harness import DATA
from truing.stats.arrays import complement


@dataclass(frozen=True, eq=False)
class Population:
    """Traffic in which each row is equally likely. `correct` is the chance that it is right."""

    name: str
    confidence: np.ndarray
    correct: np.ndarray

    def draw(self, rng, size, *, p=None):
        """Give the (confidence, correct) of `size` new items, drawn with replacement."""
        rows = rng.choice(len(self.confidence), size, p=p)
        return self.confidence[rows], rng.random(size) < self.correct[rows]

    @cached_property
    def _curve(self):
        order = np.argsort(-self.confidence, kind="stable")
        return -self.confidence[order], np.append(0, np.cumsum(1.0 - self.correct[order]))

    def truth(self, threshold):
        """Give the true (automation rate, error rate) at thresholds. None automates nothing."""
        descending, errors = self._curve
        cut = np.inf if threshold is None else np.asarray(threshold)
        accepted = np.searchsorted(descending, -cut, side="right")
        return accepted / len(descending), errors[accepted] / np.maximum(accepted, 1)

    def best(self, max_error):
        """Give the most that any threshold automates within the tolerance."""
        share, error = self.truth(np.unique(self.confidence))
        return share[error <= max_error].max(initial=0.0)


def _choice(table):
    return table["confidence"].to_numpy(), (table["expected"] == table["predicted"]).to_numpy()


def _yes_no(table):
    p = table["probability"].to_numpy().astype(float)
    return np.where(p >= 0.5, p, complement(p)), (p >= 0.5) == table["label"].to_numpy()


def _stated(table):
    return table["probability"].to_numpy(), table["label"].to_numpy()


def _tokens(table):
    return table["token_probability"].to_numpy(), table["label"].to_numpy()


_LLM = "llm_stated_confidence"
# Name: file, how it is read, and the rows that are kept.
TUNING = {
    "CIFAR-10, ResNet": ("cifar10_with_votes", _choice, {"model": "resnet-110"}),
    "Banking77, logistic": ("banking77_two_models", _choice, {"model": "logistic"}),
    "IMDb": ("imdb_with_rechecks", _yes_no, {}),
    "Receipts": ("receipt_ocr_fields", _choice, {}),
    "Solar flares": ("solar_flares_rare", _yes_no, {}),
    "Llama 70B, tokens": (_LLM, _tokens, {"model": "Meta-Llama-3.1-70B-Instruct"}),
    "Claude 3.7, stated": (_LLM, _stated, {"model": "claude-3-7-sonnet-20250219"}),
    "GPT-4o on BoolQ, stated": (_LLM, _stated, {"model": "gpt-4o", "task": "boolq_valid"}),
    "SciQ, stated": (_LLM, _stated, {"task": "sciq_test"}),
}
HELD_OUT = {
    "CIFAR-10, DenseNet": ("cifar10_with_votes", _choice, {"model": "densenet-bc-L190-k40"}),
    "Banking77, naive Bayes": ("banking77_two_models", _choice, {"model": "naive_bayes"}),
    "Census": ("census_employment_drift", _yes_no, {}),
    "Speakers": ("speaker_verification_rare", _yes_no, {}),
    "Llama 8B, tokens": (_LLM, _tokens, {"model": "Meta-Llama-3.1-8B-Instruct"}),
    "o3, stated": (_LLM, _stated, {"model": "o3-2025-04-16"}),
    "DeepSeek R1 on BoolQ, stated": (
        _LLM,
        _stated,
        {"model": "deepseek-r1", "task": "boolq_valid"},
    ),
    "SAT English, stated": (_LLM, _stated, {"task": "sat_en"}),
}


@cache
def real(name):
    """Load one real population, leaving out refusals."""
    file, read, where = (TUNING | HELD_OUT)[name]
    table = pl.read_parquet(DATA / f"{file}.parquet")
    confidence, correct = read(table.filter(**where) if where else table)
    scored = ~np.isnan(confidence)
    return Population(name, confidence[scored].astype(float), correct[scored].astype(float))


def worst_cases(max_error, size=10_000):
    """Give populations in which thresholds are only just over the tolerance."""
    rank = (np.arange(size) + 0.5) / size  # 0 is the most confident
    over = 1.001 * max_error
    curves = {
        "flat": np.full(size, over),
        "clean top, then flat": np.select([rank < 0.2, rank < 0.22], [0, 11 * over], over),
        "errors at the top": np.select([rank < 0.02, rank < 0.2], [10 * over, 0], over),
        "slowly rising": over * (0.9 + 0.4 * rank),
        "slowly falling": over * (1.2 - 0.4 * rank),
        "saw teeth": np.where(rank % 0.1 < 0.05, 0, 2 * over),
        "flat, then a cliff": np.where(rank < 0.4, over, 0.5),
    }
    return [Population(name, 1 - rank / 2, 1 - np.minimum(e, 1)) for name, e in curves.items()]
