"""Finding a question's labels in what a model wrote."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import pairwise

from truing.inputs.providers.chat.reply import Refusal
from truing.inputs.providers.prediction import side_of
from truing.policy.item import NOT_A_LABEL
from truing.policy.question import Question
from truing.policy.values import text_key, truth_value, without_zero_decimal

SETS_OFF = re.compile(r"[\r\n]|[\"*`.,:;!](?!\w)")
_ENDED = re.compile(r"\w[\"}\n]")
_AROUND = " \t\r\n\"'`*"
_AFTER = _AROUND + ".,:;!"
_MOST_MARKS = 50  # within one label and its decoration
_LIST_ITEM = re.compile(r"\W*\d+\.[ \t]+\w")
# Each is a clause of its own, so that "they had to wait" and "the wrong amount" are only reasons.
_TAKES_BACK = re.compile(
    r"(?:^|[\n.,:;!?…—(])[ *_]*(?:(?:but|oh|no|or|hmm) )?"
    r"(?:wait|hold on|oops|correction|(?:scratch|ignore|disregard) that"
    r"|never mind|on second thoughts?|i take (?:that|it) back|my mistake"
    r"|(?P<denial>sorry|not really|actually,? not?)"
    r"|(?:i was|that(?: is| was|['’]s)) (?:wrong|mistaken|incorrect))[ *_]*(?:$|[\n.,:;!?…—)])",
    re.IGNORECASE,
)
_RULED_OUT = re.compile(
    r"[\s*`\"]*:[ *]*(?:no|false|n/a|not applicable)[ *.]*(?:\n|$)", re.IGNORECASE
)


class Spellings:
    """What a model may write for each label. A yes/no question's are called yes and no here."""

    def __init__(self, question: Question) -> None:
        meanings = {label: label for label in question.labels}
        if question.score_is_probability:
            # Not Y, N and their like, which as tokens mostly start other words.
            words = ("yes", "no", "true", "false", "1", "0", *question.labels)
            sides = {word: side_of(question, word) for word in words}
            meanings = {w: "yes" if side else "no" for w, side in sides.items() if side is not None}
        bare = {_bare(word) for word in meanings}
        # Where only punctuation tells two labels apart, as in A and A*, none of it is decoration.
        self._exact = "" in bare or len(bare) < len({*map(text_key, meanings)})
        self._key: Callable[[str], str] = text_key if self._exact else _bare
        self._labels = {self._key(word): label for word, label in meanings.items()}
        ordered = [*sorted(self._labels), ""]
        self._whole = {
            key: self._labels[key] for key, after in pairwise(ordered) if not after.startswith(key)
        }
        self._most_words = max((len(key.split()) for key in self._labels), default=1)

    def label(self, text: str) -> str | None:
        """Give the label that the whole of a text is."""
        key = self._key(text)
        return self._labels.get(key) or self._labels.get(without_zero_decimal(key))

    def whole_label(self, text: str) -> str | None:
        """Give the label that a text is, if no more text could make it another."""
        return self._whole.get(self._key(text))

    def may_go_on(self, text: str, rivals: list[str]) -> bool:
        """Say whether a label may have gone on to a longer one that no listed rival starts.

        A rival such as ``10`` beside ``1`` shows that the model writes that label another way.
        """
        key = self._key(text)
        starts = tuple(each for each in map(self._key, rivals) if len(each) > len(key))
        return any(
            longer.startswith(key) and label != self._labels[key] and not longer.startswith(starts)
            for longer, label in self._labels.items()
        )

    def shares(self, texts: Mapping[str, float]) -> dict[str, float]:
        """Add up the chances of some texts by label. One that may start a longer label is none."""
        found: dict[str, float] = {}
        for text, chance in texts.items():
            said = text.rstrip().removesuffix("}")
            label = self.label(said)
            if label is not None and (_ENDED.search(text) or not self.may_go_on(said, [*texts])):
                found[label] = found.get(label, 0.0) + chance
        return found

    def opening(self, text: str) -> tuple[str, int]:
        """Give the label that opens a reply, and where it ends: "No, as…" but not "No idea"."""
        marks = [] if self._exact or _LIST_ITEM.match(text) else SETS_OFF.finditer(text)
        ends = [mark.start() for mark, _ in zip(marks, range(_MOST_MARKS), strict=False)]
        for end in reversed([*ends, len(text)]):
            if (label := self.label(text[:end])) is not None:
                self.check_stands(label, text[end:])
                if not _is_no(label) and _RULED_OUT.match(text, len(text[:end].rstrip(_AFTER))):
                    raise Refusal("the reply names a label only to rule it out")
                return label, end if self._exact else len(text[:end].rstrip(_AFTER))
        raise Refusal(NOT_A_LABEL)

    def check_stands(self, label: str, rest: str) -> None:
        """Refuse an answer if a later clause ends in another label, as in "No. Or rather, yes"."""
        for clause in SETS_OFF.split(rest):
            words = clause.rstrip(" ?)").split()[-self._most_words :]
            endings = (self.label(" ".join(words[first:])) for first in range(len(words)))
            if next(filter(None, endings), label) != label:
                raise Refusal("the reply names more than one answer")
        # A denial agrees with a no: "No, not really".
        if any(not (each["denial"] and _is_no(label)) for each in _TAKES_BACK.finditer(rest)):
            raise Refusal("the reply takes its answer back")


def _is_no(label: str) -> bool:
    return truth_value(label) is False


def _bare(text: str) -> str:
    return text_key(text.lstrip(_AROUND).rstrip(_AFTER))


spellings = lru_cache(maxsize=512)(Spellings)
