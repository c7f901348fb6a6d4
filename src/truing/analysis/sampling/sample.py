"""Choosing which items people label: sheets in rounds that end in a policy, and one-off audits."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from truing.analysis.sampling.pool import Pool
from truing.analysis.sampling.result import Sampling
from truing.analysis.sampling.run import Run, scores_changed_error
from truing.analysis.sampling.search import (
    check_before_drawing,
)
from truing.analysis.sampling.settings import SampleOptions, check_unchanged, new_settings, stated
from truing.analysis.sampling.sheets import needs_text_cells
from truing.analysis.sampling.state import STATE, State
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.formats.headers import ROW
from truing.inputs.formats.sources import is_path, open_parquet, parquet_files
from truing.inputs.options import ReadOptions, Source, lists_options
from truing.policy.scopes import Tolerance


@lists_options(SampleOptions)
def sample(
    source: Source,
    folder: PathLike | None = None,
    *,
    filled: Sequence[PathLike] | PathLike = (),
    allow: Sequence[str] | str = (),
    accept_blanks: bool = False,
    checked: bool = False,
    **options: Unpack[SampleOptions],
) -> Sampling:
    """Start a sample in `folder`, or take it as far as its filled-in sheets allow.

    The first call needs a `budget`, and either `max_error` to end in a policy or a `design` for a
    one-off audit. It fixes all the "Other Parameters", so later calls can leave them out.

    Parameters
    ----------
    source
        A path or a table of scores. To carry on, the sample's folder will do instead.
    folder
        Where the sheets, the state and the outcome go. By default it is named after the source.
    filled
        Copies of the waiting sheet that were filled in elsewhere.
    allow
        Labels that are answers of their own, although they look like slips for the model's.
    accept_blanks
        Take the waiting sheet in although rows are blank. They count against the model.
    checked
        Someone has made sure that the waiting sheet's labels stand beside their own items. They are
        then taken in however seldom they agree with the model's answers.

    Returns
    -------
    Sampling
        With the status "waiting", the `sheet` to fill in before calling again. With "done", the
        `output`: a policy file, or an audit's table.

    Raises
    ------
    InputError
        If the scores or a sheet cannot be used, or if the scores or an option differ from the first
        call's.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> scores = {"probability": [at / 1000 for at in range(1000)]}
    >>> with TemporaryDirectory() as folder:
    ...     found = sample(scores, folder, design="uniform", budget=50)
    >>> found.status, found.blank
    ('waiting', 50)
    """
    given = stated(options)
    home, source, state = _locate_sample(source, folder)
    if state is None:
        settings = new_settings(given)
    else:
        settings = state.settings
        check_unchanged(settings, given, home)
    searches = settings.design == "certify" and (state is None or state.format > 1)
    tolerance = Tolerance.of(settings.max_error, settings.per)
    needs = ("cluster", *tolerance.needs) if searches and tolerance else ()
    reading = (
        ReadOptions.of(**settings.reading),
        settings.show,
        settings.by,
        needs,
        settings.signals,
    )
    pool = Pool.read(source, *reading)
    if state and state.scores_sha256 != pool.digest and len(files := parquet_files(source)) > 1:
        # A stored sample may count its positions through files in the order of their spelling.
        as_spelt = Pool.read(open_parquet(sorted(files), source).query.drop(ROW), *reading)
        pool = as_spelt if as_spelt.digest == state.scores_sha256 else pool
    if state is None:
        if "sheet_format" not in given and needs_text_cells(pool.scored):
            settings = replace(settings, sheet_format="xlsx")
        if tolerance:
            check_before_drawing(pool.scored, tolerance, settings.signals)
        state = State(format=2, source=None, scores_sha256=pool.digest, settings=settings)
    if state.scores_sha256 != pool.digest or any(
        pool.ids(r.positions) != r.ids for r in state.rounds
    ):
        raise scores_changed_error(pool, home)
    state.source = (
        os.path.relpath(Path(source).expanduser(), home.resolve()) if is_path(source) else None
    )
    state.allowed = sorted({*state.allowed, *([allow] if isinstance(allow, str) else allow)})
    copies = [filled] if isinstance(filled, str | os.PathLike) else filled
    run = Run(home, pool, state, [Path(copy) for copy in copies], accept_blanks, checked)
    return run.certify() if settings.design == "certify" else run.audit()


def _locate_sample(source: Source, folder: PathLike | None) -> tuple[Path, Source, State | None]:
    """Give the sample's folder, its scores, and its state if it has begun."""
    if is_path(source) and folder is None:
        path = Path(source).expanduser()
        home = path.parent if path.name == STATE else path
        if state := State.load(home):
            if state.source is None:
                raise InputError(f"{home} was drawn from a table. Pass that and the folder again.")
            scores = os.path.normpath(home.resolve() / state.source)
            return home, os.path.relpath(scores), state
        folder = f"{path.stem.strip('*?') or 'scores'}-sample"
    if folder is None or (isinstance(source, str) and source == "-"):
        raise InputError(
            "A sample reads its scores again in each round. Give a file, or a table and a folder."
        )
    home = Path(folder).expanduser()
    state = State.load(home)
    if state is None and home.exists() and (not home.is_dir() or any(home.glob("[!.]*"))):
        raise InputError(f"{home} already holds files, and no sample. Name a new folder.")
    if is_path(source) and home.resolve().is_relative_to(Path(source).resolve()):
        raise InputError(f"{home} would lie among the scores being read. Name another folder.")
    return home, source, state
