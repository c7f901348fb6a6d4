"""From token log-probabilities to the chance of an answer.

The answer is never read from the tokens, which may hold reasoning, lack a piece or be spelt in the
tokenizer's way. They are laid against the reply's text, and only give the chance of a part of it.
"""

import math
import re
from collections.abc import Callable

from truing.inputs.providers.chat.markup import may_precede_answer, without_ending
from truing.inputs.providers.chat.reply import Option, Refusal, Reply, Token

_NOISE = 1e-3  # how far above 0 a log-probability comes in low-precision arithmetic
_MOST = 1.02  # what the probabilities at one position may add up to, if they were rounded

# Byte-level tokenizers give each byte that does not print a letter of its own, from U+0100 on.
_UNPRINTED = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_OF_LETTER = {0x100 + position: byte for position, byte in enumerate(_UNPRINTED)}
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


def _as_sent(option: Option) -> bytes:
    return option.raw if option.utf8 else option.token.encode("utf-8", "replace")


def _byte_level(option: Option) -> bytes:
    try:
        return option.token.translate(_BYTE_OF_LETTER).encode("latin-1")
    except UnicodeEncodeError:  # a marker, which is spelt as it is
        return option.raw


def _sentence_piece(option: Option) -> bytes:
    if byte := _BYTE_TOKEN.fullmatch(option.token):
        return bytes.fromhex(byte[1])
    return option.raw if option.token.startswith("<") else option.raw.replace("▁".encode(), b" ")


class Tokens:
    """A reply's tokens, laid against its final words. Positions count bytes of those words."""

    def __init__(self, reply: Reply, words: bytes) -> None:
        if not reply.tokens:
            raise Refusal("no log-probabilities, and no confidence_key for a stated confidence")
        self._tokens = reply.tokens
        for token in reply.tokens:
            if token.logprob is not None and token.logprob > _NOISE:
                raise Refusal("a log-probability above 0")
        reasoning = (reply.reasoning or "").encode(errors="replace")
        for self._spell in (_as_sent, _byte_level, _sentence_piece):
            self._pieces = [*map(self._spell, reply.tokens)]
            written = without_ending(b"".join(self._pieces))
            self._before = written[: len(written) - len(words)]
            if written.endswith(words) and may_precede_answer(self._before, reasoning):
                return
        raise Refusal("the tokens with log-probabilities do not spell the reply")

    @property
    def lists_others(self) -> bool:
        """Whether the call asked for the likeliest tokens at each position."""
        return any(token.top_logprobs for token in self._tokens)

    def chance(
        self, start: int, end: int, same: Callable[[bytes], bool], *, nothing_longer: bool = False
    ) -> float:
        """Give the chance of the answer from `start` to `end`, and that it ends there.

        Each listed token that would have completed the `same` answer adds its chance. What is not
        listed counts against the answer, but not after one that can grow into `nothing_longer`.
        """
        others, own = self._paths(start, end, nothing_longer=nothing_longer)
        return min(sum(chance for text, chance in others if same(text)) + own, 1.0)

    def other_answers(self, start: int, end: int) -> dict[str, float]:
        """Give the chance of each text that a listed token would have made of the answer."""
        found: dict[str, float] = {}
        for text, chance in self._paths(start, end, nothing_longer=False)[0]:
            said = text.decode(errors="replace")
            found[said] = found.get(said, 0.0) + chance
        return found

    def _paths(
        self, start: int, end: int, *, nothing_longer: bool
    ) -> tuple[list[tuple[bytes, float]], float]:
        """Give the text and chance of each listed way out of the answer, and its own chance."""
        offset = len(self._before)
        start = 0 if start == 0 and self._before.isspace() else start + offset
        end += offset
        paths, reached, text, at = list[tuple[bytes, float]](), 1.0, b"", 0
        for token, piece in zip(self._tokens, self._pieces, strict=True):
            begins, at = at, at + len(piece)
            if at <= start and begins < start:
                continue
            lead = piece[: start - begins].rstrip() if begins < start else b""
            own, others = self._probabilities(token, piece)
            paths += [
                (text + other[len(lead) :], reached * chance)
                for other, chance in others
                if other.startswith(lead)
            ]
            if nothing_longer and begins >= end:
                own = max(own, 1 - sum(chance for _, chance in others))
            reached *= own
            text += piece[len(lead) :]
            # Spaces end nothing: more of the answer could have come after them.
            if at > end and (nothing_longer or piece[max(end - begins, 0) :].strip()):
                break
        return paths, reached

    def rival(self, start: int, means_other: Callable[[bytes], bool]) -> float:
        """Give the listed chance of another answer, at the token that holds the byte `start`."""
        start, at = start + len(self._before), 0
        for token, piece in zip(self._tokens, self._pieces, strict=True):
            begins, at = at, at + len(piece)
            if at > start:
                lead = piece[: start - begins].rstrip()
                others = self._probabilities(token, piece)[1]
                return sum(p for other, p in others if means_other(other.removeprefix(lead)))
        return 0.0

    def rivals_if_last(self, end: int) -> list[str] | None:
        """Give the reply with each other listed last token, or None if a token goes past `end`."""
        *earlier, last = self._pieces
        written = b"".join(earlier)
        if not last or len(written) + len(last) > len(self._before) + end:
            return None
        others = self._probabilities(self._tokens[-1], last)[1]
        said = written[len(self._before) :]
        return [(said + other).decode(errors="replace") for other, _ in others]

    def _probabilities(self, token: Token, piece: bytes) -> tuple[float, list[tuple[bytes, float]]]:
        """Give a token's probability, and the others that are listed at its position."""
        if token.logprob is None or math.isnan(token.logprob):
            raise Refusal("a token of the answer has no log-probability")
        others = {}
        for option in token.top_logprobs or ():
            if (logprob := option.logprob) is None:
                continue
            if not logprob <= _NOISE:
                raise Refusal("a log-probability above 0")
            if (other := self._spell(option)) != piece:
                others[other] = math.exp(logprob)
        own = math.exp(token.logprob) if token.logprob < 0 else 1.0
        if own + sum(others.values()) > _MOST:
            raise Refusal("probabilities that add up to more than 1")
        return own, [*others.items()]
