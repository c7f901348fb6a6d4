"""Finding an answer among a question's labels, however it is spelt."""

from truing.policy.values import TRUTH_WORDS, plain_key, text_key, truth_value


class Spellings:
    """Every accepted spelling of some labels, with the position of the label that it means."""

    def __init__(self, labels: tuple[str, ...], *, is_yes_no: bool) -> None:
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
