"""Salted hashes that stand in for erasable values, so that a record outlasts them."""

from __future__ import annotations

import os
from hashlib import blake2b
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from truing.policy.question import Question

_encode = msgspec.json.Encoder().encode
SALT_BYTES = 16


def digest(salt: bytes, *values: str | bytes | None) -> bytes:
    """Hash a row's erasable values, in the order of their columns."""
    return blake2b(_encode(values), salt=salt, digest_size=16).digest()


def seal(*values: str | bytes | None) -> tuple[bytes, bytes]:
    """Give a fresh salt and the values' digest. Without the salt, no guess can be confirmed."""
    salt = os.urandom(SALT_BYTES)
    return salt, digest(salt, *values)


def seal_answers(question: Question, *answers: str | None) -> tuple[bytes | None, bytes | None]:
    """Seal a field's answers. Other kinds' come from a list and are never erased, so need none."""
    return seal(*answers) if question.values_are_erasable else (None, None)
