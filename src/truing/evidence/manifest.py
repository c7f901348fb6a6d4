"""The hashes of a pack's files, and checking a pack against them."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from truing.errors import InputError, TruingError
from truing.evidence.thresholds import NUMBERS, ThresholdRecord
from truing.files import PathLike
from truing.result import Result

MANIFEST, PAGE, FIGURES = "manifest.sha256", "evidence.html", "evidence.json"
_File = Path | zipfile.Path


@dataclass(frozen=True, kw_only=True)
class Recomputed:
    """A certified threshold, and what the pack's own labels give."""

    question: str
    record: ThresholdRecord
    checked: bool
    """False if the pack holds no labels for it, or their file is missing or has changed."""
    threshold: float | None


@dataclass(frozen=True, kw_only=True)
class PackCheck(Result):
    """Whether a pack's files are those of its manifest, and its labels give its thresholds."""

    presenter: ClassVar[str] = "truing.ledger.presenting:present_pack_check"

    ok: bool
    files: int
    manifest: str
    """The manifest's own hash, which the ledger that made the pack has on record."""
    checkpoint: str | None
    thresholds: list[Recomputed]
    unlisted: list[str]
    """Files that are no part of the pack."""
    problems: tuple[str, ...]


class _Question(msgspec.Struct):
    status: dict[str, Any]
    thresholds: list[ThresholdRecord]


class _Figures(msgspec.Struct):
    """As much of ``evidence.json`` as is checked."""

    checkpoint: str | None = None
    files: dict[str, str] = {}
    questions: list[_Question] = []


def hash_of(file: _File) -> str:
    """Give a file's SHA-256."""
    digest = sha256()
    with file.open("rb") as opened:
        while piece := opened.read(2**20):
            digest.update(piece)
    return digest.hexdigest()


def manifest_text(hashes: Mapping[str, str]) -> str:
    """List some files' hashes in the form that ``sha256sum --check`` reads."""
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes))


def check_pack(path: PathLike) -> PackCheck:
    """Check a pack's folder, or the zip file from the dashboard. It needs no ledger."""
    with _files(path) as files:
        text = files.pop(MANIFEST).read_bytes()
        lines = re.findall(r"^([0-9a-f]{64})  (.+?)\r?$", text.decode(errors="replace"), re.M)
        listed = {name: digest for digest, name in lines}
        hashes = {name: hash_of(files[name]) for name in listed if name in files}
        intact = {name for name in hashes if hashes[name] == listed[name]}
        problems = [
            f"{name} {'has changed since the pack was made' if name in files else 'is missing'}."
            for name in listed
            if name not in intact
        ]
        figures = _Figures()
        if FIGURES in intact:
            figures = msgspec.json.decode(files[FIGURES].read_bytes(), type=_Figures)
        problems += [
            f"The manifest no longer lists {name} as it was made."
            for name in (PAGE, FIGURES, *figures.files)
            if name not in listed or listed[name] != figures.files.get(name, listed[name])
        ]
        thresholds = [
            Recomputed(
                question=each.status["question"],
                record=record,
                checked=record.file in intact,
                threshold=_recompute(record, files[record.file])
                if record.file and record.file in intact
                else None,
            )
            for each in figures.questions
            for record in each.thresholds
        ]
    problems += [
        f"{each.record.file} does not give the threshold that the pack says it does."
        for each in thresholds
        if each.checked and each.threshold != each.record.recomputed
    ]
    return PackCheck(
        ok=not problems,
        files=len(listed),
        manifest=sha256(text).hexdigest(),
        checkpoint=figures.checkpoint,
        thresholds=thresholds,
        unlisted=sorted(files.keys() - listed.keys()),
        problems=tuple(problems),
    )


@contextmanager
def _files(path: PathLike) -> Iterator[dict[str, _File]]:
    try:
        if Path(path).is_dir():
            yield _with_manifest(Path(path), path)
        else:
            with zipfile.ZipFile(path) as archive:
                yield _with_manifest(zipfile.Path(archive), path)
    except (OSError, zipfile.BadZipFile, zlib.error, msgspec.MsgspecError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be read as an evidence pack: {reason}. Name the folder that `truing "
            "evidence` wrote, or the zip file from the dashboard."
        ) from None


def _with_manifest(folder: _File, path: PathLike) -> dict[str, _File]:
    files: dict[str, _File] = {each.name: each for each in folder.iterdir() if each.is_file()}
    if MANIFEST not in files:
        raise InputError(
            f"{path} has no {MANIFEST}. If it is a pack from an older Truing, which wrote none, "
            "check its checkpoint with --checkpoint."
        )
    return files


def _recompute(record: ThresholdRecord, file: _File) -> float | None:
    import polars as pl  # late, since verifying a ledger alone does not need it

    if record.test is None:
        return None
    try:
        types = dict.fromkeys((*NUMBERS, record.test.score), pl.Float64)
        table = pl.read_csv(file.read_bytes(), columns=[*types], schema_overrides=types)
        return record.test.run({c.name: c.to_numpy() for c in table})
    except (pl.exceptions.PolarsError, TruingError):  # it was rewritten along with its hashes
        return None
