"""Populations whose truth is known, for simulations: the real files, and worst cases.

The real ones were split before any design was tried. Designs are tuned on `TUNING` alone.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from benchmarks.harness import DATA
from truing.analysis.certification import ranked_by
from truing.inputs.read import read_scored
from truing.inputs.scored import Scored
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


# Populations with signals. Each reader gives a table and the model's own signals; a table with a
# second model's opinion also has the columns in `SECOND`.
SECOND = ("second_agrees", "second_probability")
_SECOND_LLM = "gemini-2.5-flash"


def _classifier(file, model):
    table = pl.read_parquet(DATA / f"{file}.parquet")
    first = table.filter(model=model).sort("id")
    second = table.filter(pl.col("model") != model).sort("id")
    columns = [name for name in table.columns if name.startswith("p_")]
    place = first["predicted"].replace_strict([name[2:] for name in columns], range(len(columns)))
    vectors = first[columns].to_numpy().astype(float).clip(1e-12)
    runner_up, top = np.sort(vectors)[:, -2:].T
    return first.select(
        "expected",
        "predicted",
        "confidence",
        margin=np.log(top / runner_up),
        log_entropy=np.log(-(vectors * np.log(vectors)).sum(axis=1) + 1e-12),
        second_agrees=first["predicted"] == second["predicted"],
        second_probability=second[columns].to_numpy()[np.arange(len(first)), place].astype(float),
    ), ("answer", "margin", "log_entropy")


def _yes_no_file(file, *cohorts):
    table = pl.read_parquet(DATA / f"{file}.parquet")
    return table.select("label", "probability", *cohorts), ("answer", *cohorts)


def _receipts():
    table, value = pl.read_parquet(DATA / "receipt_ocr_fields.parquet"), pl.col("predicted")
    table = table.drop_nulls("predicted").select(
        "predicted",
        "confidence",
        "field",
        correct=pl.col("expected") == value,
        well_formed=value.str.contains(r"^(\d+\.\d\d|\d\d[/-]\d\d[/-]\d{2,4})$"),
        first_character="is " + value.str.head(1),
        recurs=pl.len().over("document", "predicted") > 1,
        document_confidence=pl.col("confidence").mean().over("document"),
    )
    return table, ("length", *table.drop("predicted", "confidence", "correct").columns)


def _llm(model, task=None):
    panel = pl.read_parquet(DATA / "llm_answer_panel.parquet")
    panel = panel.filter(task=task) if task else panel
    second = panel.filter(model=_SECOND_LLM).select("id", other="answer", sure="stated_confidence")
    table = panel.filter(model=model).join(second, "id", "left", maintain_order="left")
    tokens, agrees = (
        table["token_probability"].is_not_null().any(),
        pl.col("answer") == pl.col("other"),
    )
    own = ["reasoning_length", *["task"] * (not task), *["stated_confidence"] * tokens]
    return table.select(
        "correct",
        *own,
        said="is " + pl.col("answer"),
        confidence="token_probability" if tokens else "stated_confidence",
        second_agrees=agrees,
        second_probability=pl.when(agrees).then("sure").otherwise(1 - pl.col("sure")),
    ), ("said", *own)


def _both(name, *how):
    return {name: (*how, ()), f"{name}, with a second model": (*how, SECOND)}


_BANKING, _CIFAR = "banking77_two_models", "cifar10_with_votes"
_LLAMA_70B, _LLAMA_8B = "Meta-Llama-3.1-70B-Instruct", "Meta-Llama-3.1-8B-Instruct"
MIXED = "mixed tasks"
# Name: the reader, its arguments, and the signals besides the model's own.
SIGNALS_TUNING = {
    **_both("Banking77, logistic", _classifier, (_BANKING, "logistic")),
    **_both("CIFAR-10, ResNet", _classifier, (_CIFAR, "resnet-110")),
    "Receipts": (_receipts, (), ()),
    "IMDb": (_yes_no_file, ("imdb_with_rechecks",), ()),
    "Llama 70B on BoolQ, with a second model": (_llm, (_LLAMA_70B, "boolq_valid"), SECOND),
    "Llama 70B on SciQ, with a second model": (_llm, (_LLAMA_70B, "sciq_test"), SECOND),
    **_both(f"Llama 70B on {MIXED}", _llm, (_LLAMA_70B,)),
    **_both(f"Claude 3.7 on {MIXED}", _llm, ("claude-3-7-sonnet-20250219",)),
}
SIGNALS_HELD_OUT = {
    **_both("Banking77, naive Bayes", _classifier, (_BANKING, "naive_bayes")),
    **_both("CIFAR-10, DenseNet", _classifier, (_CIFAR, "densenet-bc-L190-k40")),
    "Census": (_yes_no_file, ("census_employment_drift", "age_band"), ()),
    "GPT-4o on BoolQ, with a second model": (_llm, ("gpt-4o", "boolq_valid"), SECOND),
    "Llama 8B on SciQ, with a second model": (_llm, (_LLAMA_8B, "sciq_test"), SECOND),
    **_both(f"Llama 8B on {MIXED}", _llm, (_LLAMA_8B,)),
    **_both(f"GPT-4o on {MIXED}", _llm, ("gpt-4o",)),
    **_both(f"o3 on {MIXED}", _llm, ("o3-2025-04-16",)),
}


@dataclass(frozen=True, eq=False)
class WithSignals:
    """Traffic with signals. `correct` is each row's chance of being right."""

    name: str
    scored: Scored
    signals: tuple[str, ...]
    correct: np.ndarray

    def truth(self, ranker, threshold):
        """Give the true (automation rate, error rate) of a threshold on a ranker's score."""
        accepted = ranked_by(ranker, self.scored) >= (np.inf if threshold is None else threshold)
        return accepted.mean(), (1 - self.correct[accepted]).sum() / max(accepted.sum(), 1)

    @cached_property
    def raw(self):
        """The same traffic without its signals."""
        return Population(self.name, self.scored.confidence, self.correct)


@cache
def real_with_signals(name):
    """Load one real population with its signals, leaving out refusals."""
    read, arguments, others = (SIGNALS_TUNING | SIGNALS_HELD_OUT)[name]
    table, own = read(*arguments)
    scored = read_scored(table, signals=(*own, *others))
    scored = scored.take(scored.labelled)
    return WithSignals(name, scored, (*own, *others), scored.correct)


def worst_cases_with_signals(max_error, size=20_000):
    """Give traffic that is only just over the tolerance, with signals that say nothing."""
    rng, over = np.random.default_rng(0), np.full(size, 1.001 * max_error)
    table = pl.DataFrame(
        {f"noise_{at}": rng.normal(size=size) for at in range(5)}
        | {"confidence": rng.uniform(0.5, 1, size), "correct": np.ones(size, bool)}
        | {"shop": [f"shop-{at}" for at in rng.integers(1000, size=size)]}
        | {"check": rng.random(size) < 0.6}
    )
    noise = tuple(f"noise_{at}" for at in range(5))
    cases = {
        "flat, five useless numbers": (noise, over),
        "flat, 1,000 categories": (("shop",), over),
        # Here the ranker is always preferred, and still nothing may be automated.
        "flat beside a failed check, 1,000 categories and five useless numbers": (
            ("check", "shop", *noise),
            np.where(table["check"], over, 0.5),
        ),
    }
    return [
        WithSignals(name, read_scored(table, signals=signals), signals, 1 - error)
        for name, (signals, error) in cases.items()
    ]


# Payments, of which few are fraud. Yes means fraud, so a false no costs the amount.
FRAUD_RATE = 0.02
FRAUD_SCORES = {"Census": "census_employment_drift", "IMDb": "imdb_with_rechecks"}
INVENTED = "Invented"
"""Scores that need no data files, about as good as the real ones."""


@cache
def scores_by_truth(name):
    """Give a model's scores for the positives and for the negatives."""
    if name == INVENTED:
        evidence = np.random.default_rng(0).normal(2, 2, (2, 50_000))
        return 1 / (1 + np.exp(-evidence[0])), 1 / (1 + np.exp(evidence[1]))
    table = pl.read_parquet(DATA / f"{FRAUD_SCORES[name]}.parquet")
    score, positive = table["probability"].cast(float).to_numpy(), table["label"].to_numpy() == 1
    return score[positive], score[~positive]


def payments(name, rng, *, days, per_day, start="2025-01-01"):
    """Draw a table of payments in the order of their `time`, a Poisson number on each day.

    `probability` is a real model's score and `label` the real truth, with the positives thinned
    to `FRAUD_RATE`; so the scores are far too high until they are calibrated. The rest is
    simulated, and independent of both: a log-normal `amount` with a median of 40 and a mean of
    about 100, and the `delay_days`, from 5 to 90, after which a fraud would be charged back.
    """
    size = rng.poisson(days * per_day)
    positives, negatives = scores_by_truth(name)
    fraud = rng.random(size) < FRAUD_RATE
    seconds = np.sort(rng.integers(days * 86_400, size=size)).astype("m8[s]")
    return pl.DataFrame(
        {
            "id": [f"{start}-{number}" for number in range(size)],
            "time": np.datetime64(start, "us") + seconds,
            "probability": np.where(
                fraud, rng.choice(positives, size), rng.choice(negatives, size)
            ),
            "label": fraud,
            "amount": rng.lognormal(np.log(40), 1.35, size).round(2).clip(0.01),
            "delay_days": 5 + 85 * rng.beta(1.5, 3, size),
        }
    )
