"""The classes among a table's answers, however each is spelt."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable

from truing.policy.values import plain_key, text_key, truth_value, without_zero_decimal


def commonest_spellings(counts: Counter[str]) -> dict[str, str]:
    """Give the commonest spelling of each text, by its key, in the keys' order."""
    ranked = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    return dict(sorted({text_key(spelling): spelling for spelling in reversed(ranked)}.items()))


def all_yes_or_no(words: Iterable[str]) -> bool:
    return all(truth_value(word) is not None for word in words)


def class_key(answer: str, yes_or_no: bool) -> str:
    """Give the key of an answer's class. Yes, TRUE and 1 are one class among such words."""
    if yes_or_no:
        return "yes" if truth_value(answer) else "no"
    return plain_key(answer)


def class_names(counts: Counter[str]) -> dict[str, str]:
    """Give each class's name by its key. Classes with mixed words for yes and no are named so."""
    binary, names, mixed = all_yes_or_no(counts), dict[str, str](), False
    for word in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        tidy = unicodedata.normalize("NFC", " ".join(without_zero_decimal(word).split()))
        mixed |= plain_key(names.setdefault(class_key(word, binary), tidy)) != plain_key(word)
    return {key: key if mixed else names[key] for key in sorted(names) if key}
