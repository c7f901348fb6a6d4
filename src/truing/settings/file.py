"""``truing.toml``: reading it, and what it may hold."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from truing.errors import InputError, LimitError
from truing.files import PathLike
from truing.settings.loop import LoopSettings
from truing.settings.question import QuestionSettings
from truing.settings.review import ReviewSettings
from truing.settings.section import Positive, SettingsSection, read_section

MAX_BYTES = 16 * 2**20
MAX_NAME = 100

_ADVICE_BY_PATTERN = {
    r"\r.": "Its lines end as on an old Mac. Save it with Windows or Unix line ends.",
    r"[=\[,]\s*[“”„‘’«]": 'That line has curly quotes. Use straight double quotes, as in "2%".',
    r"[^\S \t\r]": "That line has a no-break space, as from a web page. Type it again.",
    r"\\": "Text with a backslash needs 'single quotes'.",
    r"=\s*(\.\d|\d+,\d)": "Write a number with a point and a digit before it, as in 0.02.",
    r"=\s*([^\W\d]|[\d.]+ ?%)": 'Words and per cents need double quotes, as in max_error = "2%".',
    "^```": "Remove the Markdown fences around it.",
}


class RetentionSettings(SettingsSection, frozen=True, kw_only=True):
    """``[retention]``: the days after which content, and free-text values too, are erased."""

    content_days: Positive | None = None
    values_days: Positive | None = None
    rebuild_days: Positive = 1
    """How often tables are replaced to remove the last traces of what has expired."""

    # Erasing sooner cannot be undone, so a slip of the pen must not be enough.
    LOOSER: ClassVar = dict.fromkeys(
        ("content_days", "values_days"),
        lambda old, new: new is not None and (old is None or new < old),
    )


class Settings(SettingsSection, frozen=True, kw_only=True):
    """The sections that hold for the whole ledger."""

    retention: RetentionSettings = msgspec.field(default_factory=RetentionSettings)
    review: ReviewSettings = msgspec.field(default_factory=ReviewSettings)
    loop: LoopSettings = msgspec.field(default_factory=LoopSettings)


class SettingsFile(Settings, frozen=True, kw_only=True):
    """A whole ``truing.toml``."""

    questions: dict[str, QuestionSettings] = msgspec.field(default_factory=dict)

    @property
    def shared(self) -> Settings:
        """All but the questions."""
        return Settings(**{name: getattr(self, name) for name in Settings.__struct_fields__})


def read_settings(source: PathLike | Mapping[str, Any]) -> SettingsFile:
    """Read and check a ``truing.toml``, or a mapping of the same shape."""
    is_mapping = isinstance(source, Mapping)
    try:
        values = dict(source) if isinstance(source, Mapping) else _parse(Path(source))
        settings = read_section(values, SettingsFile)
        for name, question in settings.questions.items():
            _check_question(name, question)
    except InputError as error:
        raise error if is_mapping else type(error)(f"{source}: {error}") from None
    return settings


def hide_addresses(stored: str) -> str:
    """Cut the URLs in stored settings down to their schemes: those for alarms hold passwords.

    >>> hide_addresses('{"owner":"slack://TOKEN/#ops"}')
    '{"owner":"slack://…"}'
    """
    return re.sub(r'"(\w+://)(?:[^"\\]|\\.)*"', r'"\1…"', stored)


def _check_question(name: str, question: QuestionSettings) -> None:
    if not (name.isprintable() and 0 < len(name) <= MAX_NAME and name == name.strip()):
        raise InputError(
            f"{name[:MAX_NAME]!r} cannot name a question. Use up to {MAX_NAME} printable "
            "characters, with no space at either end."
        )
    try:
        question.check(name)
    except InputError as error:
        raise InputError(f"In [questions.{name}]: {error}") from None


_TOO_DEEP = "it nests too deeply to be settings."
# The parser's time and memory grow with the square of the parts in one dotted key.
_DOTTED = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){64}""")


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}. `truing init` writes one.") from None
    if len(data) > MAX_BYTES:
        raise LimitError(f"it is over {MAX_BYTES >> 20} MiB, the limit for settings.")
    try:
        text = data.decode(json.detect_encoding(data))  # PowerShell writes UTF-16
        if _DOTTED.search(text):
            raise LimitError(_TOO_DEEP)
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8, as TOML must be. Save it again as UTF-8.") from None
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"it is not valid TOML: {error}. {_advice(text, str(error))}") from None


def _advice(text: str, error: str) -> str:
    """Name the likely slip. The line itself is not shown, since it may hold a password."""
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    usual = 'Write each setting once, as name = "value", under its [table].'
    return next(
        (advice for sign, advice in _ADVICE_BY_PATTERN.items() if re.search(sign, line)), usual
    )
