"""A language model's reply, in one form whichever vendor it came from."""

from typing import Any

import msgspec


class Refusal(Exception):
    """The reply has no usable answer. The arguments are those of `refused`."""


class Option(msgspec.Struct, gc=False):
    """A token that the model could have written."""

    token: str = ""
    logprob: float | None = None
    utf8: list[int] | None = msgspec.field(default=None, name="bytes")

    @property
    def raw(self) -> bytes:
        """The token's bytes. It can end inside a character, and then only these are exact."""
        if not self.utf8:
            return self.token.encode(errors="replace")
        try:
            return bytes(self.utf8)
        except ValueError:  # some servers write bytes with a sign
            return bytes(byte & 0xFF for byte in self.utf8)


class Token(Option, gc=False):
    """A token that the model wrote, with the likeliest at its position."""

    top_logprobs: list[Option] | None = None


class Reply(msgspec.Struct, kw_only=True):
    """What a model said, and why it stopped."""

    model: str | None
    ending: str | None
    """The vendor's word for why it stopped. None if it is still going."""
    text: str = ""
    """What it said last, without its commentary or any reasoning that the vendor sets apart."""
    tokens: list[Token] | None = None
    reasoning: str | None = None
    calls: list[Any] = []
    """The arguments of each tool that it called, as JSON text or as a dictionary."""
    prompt: dict[str, Any] | None = None
    """The stored prompt that the vendor says it used."""


class Block(msgspec.Struct):
    """One part of a message's content."""

    type: str = "text"
    text: str | None = None
    phase: str | None = None
    input: Any = None
    logprobs: list[Token] | None = None


Content = str | list[Block | str] | None


def final_blocks(content: Content) -> list[Block]:
    """Give the text that ends a message. Text before a search or more thought is not the answer."""
    final: list[Block] = []
    for each in [content] if isinstance(content, str) else content or []:
        block = Block(text=each) if isinstance(each, str) else each
        if block.type in ("text", "output_text") and block.phase != "commentary":
            final.append(block)
        else:
            final = []
    return final


def final_text(content: Content) -> str:
    """Join a message's `final_blocks`."""
    if isinstance(content, str):
        return content
    return "".join(block.text or "" for block in final_blocks(content))


def blocks_of(content: Content, kind: str) -> list[Block]:
    """Give a message's blocks of one type."""
    listed = content if isinstance(content, list) else []
    return [each for each in listed if isinstance(each, Block) and each.type == kind]
