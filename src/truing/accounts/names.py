"""When two names mean one person.

A person's id is the key of the name that they first had, and never changes. The table `names`
leads to it from any other: a later name, or a spelling that format 1 kept apart.
"""

import re
import unicodedata
from functools import lru_cache

from truing.errors import InputError
from truing.policy.values import label_key
from truing.store.transaction import Transaction

# Persian and Indic scripts need the joiners to look right. The rest only come with pasted text.
_JOINERS = dict.fromkeys(map(ord, "\u200c\u200d"))
_STRAY = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_ALIKE = _JOINERS | _STRAY | dict.fromkeys(map(ord, "‘’ʼ"), "'")

ID_OF_NAME = """coalesce(
    (SELECT id FROM names WHERE spelling = ?), (SELECT id FROM names WHERE spelling = ?), ?)"""
"""SQL for a person's id. `lookup` gives its parameters."""


def clean_name(name: str, what: str) -> str:
    """Give a name with its spacing tidied, unless it could not be typed or shown."""
    tidy = " ".join(name.translate(_STRAY).split())
    if len(tidy) > 200 or not name_key(tidy):
        raise InputError(f"The name of a {what} needs 1 to 200 printable characters.")
    return tidy


def name_key(name: str) -> str:
    """Give the form in which names are compared. It is empty if one is unprintable.

    >>> name_key(" O’Neil") == name_key("o'neil"), name_key("Zoe\\u0308") == name_key("Zoë")
    (True, True)
    """
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.translate(_ALIKE))
    key = label_key(name)
    return key if key.isprintable() else ""


def mentions(text: str, name: str) -> bool:
    """Say whether a text holds a name as whole words, however either is typed.

    >>> mentions("Met pat O’Neil's lead", "Pat O'Neil"), mentions("Patched it", "Pat")
    (True, False)
    """
    text, name = (
        label_key(unicodedata.normalize("NFC", t.translate(_ALIKE))) for t in (text, name)
    )
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def lookup(name: str) -> tuple[str, str, str]:
    """Give the parameters of `ID_OF_NAME`."""
    exact, key = label_key(name), name_key(name)
    return exact if key else "", key, key


def user_id(tx: Transaction, name: str) -> str:
    """Give the id of the person whom a name means, or would mean."""
    return str(tx.value(f"SELECT {ID_OF_NAME}", lookup(name)))


def is_taken(tx: Transaction, name: str) -> bool:
    """Say whether a name means someone who has an account or has reviewed."""
    statement = "SELECT id FROM users WHERE id = :id UNION SELECT id FROM reviewers WHERE id = :id"
    return bool(tx.value(statement, {"id": user_id(tx, name)}))


def rename(tx: Transaction, name: str, new_name: str) -> None:
    """Give an account a new name. The old one still means the same person."""
    person = user_id(tx, name)
    tx.execute("UPDATE users SET name = ? WHERE id = ?", (new_name, person))
    if user_id(tx, new_name) != person:
        tx.execute("INSERT INTO names (spelling, id) VALUES (?, ?)", (name_key(new_name), person))


def looks_like(name: str, other: str) -> bool:
    """Say whether one name may be a slip for another, or a shorter or longer form of it.

    Accents, punctuation and the order of words are set aside. Different numbers or initials tell
    people apart.

    >>> looks_like("O'Neil, Zoë", "zoe.oneil"), looks_like("Pryia", "Priya Nair")
    (True, True)
    >>> looks_like("rater1", "rater2"), looks_like("Ana B.", "Ana C.")
    (False, False)
    """
    fewer, more = sorted((_words(name), _words(other)), key=len)
    if "".join(fewer) == "".join(more):
        return True
    numbers = [re.findall(r"\d+", " ".join(each)) for each in (fewer, more)]
    if not fewer or numbers[0] != numbers[1]:
        return False
    left = [*more]
    for word in sorted(fewer, key=lambda each: each not in more):  # exact matches first
        near = [word] if word in left else [each for each in left if _is_slip(word, each)]
        if not near:
            return False
        left.remove(near[0])
    return True


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    bare = re.sub("['\\u0300-\\u036f]", "", unicodedata.normalize("NFKD", name_key(name)))
    return tuple(re.findall(r"[^\s.,_-]+", unicodedata.normalize("NFC", bare)))


def _is_slip(word: str, other: str) -> bool:
    """Say whether words differ by one letter or one swap, or if one is the other's initial."""
    short, long = sorted((word, other), key=len)
    if unicodedata.east_asian_width(long[0]) == "W":  # where a character is a whole syllable
        return False
    if len(short) == 1 or len(long) < 3:
        return len(short) == 1 and long.startswith(short)
    while short and short[0] == long[0]:
        short, long = short[1:], long[1:]
    return long[1:] in (short, short[1:]) or long == short[1::-1] + short[2:]
