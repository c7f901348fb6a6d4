"""Finding an answer among a question's labels, however it is spelt."""

import re
from functools import cached_property

from truing.policy.values import TRUTH_WORDS, plain_key, text_key, truth_value

_DECIMAL = re.compile(r"(-?[0-9]+)[.,]([0-9]{1,2})")  # Three digits may be thousands.


def _typed_key(text: object) -> str:
    """Set aside underscores, which the screen shows as spaces, and how a number is written."""
    key = plain_key(str(text).replace("_", " "))
    if number := _DECIMAL.fullmatch(key):
        return f"{number[1]}.{number[2]}" if int(number[2]) else number[1]
    return key


class Spellings:
    """Every accepted spelling of some labels, with the position of the label that it means."""

    def __init__(self, labels: tuple[str, ...], *, is_yes_no: bool) -> None:
        self._labels = labels
        keys = [text_key(label) for label in labels]
        truths = [truth_value(key) for key in keys]
        if is_yes_no and truths != [True, False]:
            truths = [False, True]
        self._by_key: dict[str, int] = {}
        if truths in ([False, True], [True, False]):
            self._by_key = {word: truths.index(truth) for word, truth in TRUTH_WORDS.items()}
        # The more exact a spelling is, the later it is added, so that it wins.
        self._by_key |= {plain_key(key): at for at, key in enumerate(keys)}
        self._by_key |= {key: at for at, key in enumerate(keys)}
        # A model nearly always spells a label as the question does, which needs no key.
        self._exact = {label: self._by_key[key] for label, key in zip(labels, keys, strict=True)}

    def find(self, answer: object) -> int | None:
        """Give the position of the label that an answer means, or None."""
        if type(answer) is str and answer in self._exact:
            return self._exact[answer]
        key = text_key(answer)
        return self._by_key[key] if key in self._by_key else self._by_key.get(plain_key(key))

    def find_typed(self, answer: object) -> int | None:
        """Do the same for a person's answer, which may be looser if it fits only one label."""
        found = self.find(answer)
        return self._by_typed_key.get(_typed_key(answer)) if found is None else found

    @cached_property
    def _by_typed_key(self) -> dict[str, int | None]:
        places: dict[str, int | None] = {"": None}
        for at, key in enumerate(map(_typed_key, self._labels)):
            places[key] = None if key in places else at
        return places
