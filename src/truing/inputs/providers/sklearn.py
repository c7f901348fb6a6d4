"""scikit-learn's ``predict_proba``, whose columns mean nothing without ``classes_``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers.payloads import plain
from truing.inputs.providers.prediction import (
    Asked,
    Prediction,
    convert,
    from_distribution,
    from_tag_shares,
    label_text,
)
from truing.policy.tags import Tags

if TYPE_CHECKING:
    import polars as pl


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read one row, given as ``{"classes": ..., "predict_proba": ...}``."""
    row, tags = plain(payload["predict_proba"]), asked.question.structure
    if isinstance(tags, Tags):
        row = _by_tag(row)
    if isinstance(row, list) and len(row) == 1 and isinstance(row[0], list):
        row = row[0]
    shares = convert(row, list[float], "one row of predict_proba")
    classes = convert(plain(payload.get("classes")), list[Any], "the classes")
    _check_width(len(shares), classes)
    if not asked.model:
        raise InputError("A scikit-learn model does not state its version. Pass one as the model.")
    if isinstance(tags, Tags):
        prediction = from_tag_shares(tags, dict(zip(map(label_text, classes), shares, strict=True)))
    else:
        prediction = from_distribution(asked.question, list(zip(classes, shares, strict=True)))
    return msgspec.structs.replace(prediction, model=asked.model)


def _by_tag(probabilities: Any) -> Any:
    """Give a column for each tag. A multi-output estimator gives each a table of no and yes."""
    import numpy as np

    try:
        shares = np.asarray(probabilities, dtype=float)
        return (shares[:, :, 1].T if shares.shape[2:] == (2,) else shares).tolist()
    except (TypeError, ValueError):
        raise InputError(
            "predict_proba must give each tag's probability, or for each tag those of no and yes."
        ) from None


def from_sklearn(
    probabilities: Any,
    classes: Any,
    *,
    positive: Any = None,
    multi_label: bool = False,
    **columns: Any,
) -> pl.DataFrame:
    """Turn the output of ``predict_proba`` into a table that every command and call accepts.

    Parameters
    ----------
    probabilities
        One row for each item, and one column for each class.
    classes
        The estimator's ``classes_``.
    positive
        The class that means yes, for a yes/no question.
    multi_label
        Whether each class is a tag with a probability of its own. `expected` may then be a matrix
        of 0 and 1.
    **columns
        Further columns, such as `id`, `expected` or `label`, and cohorts.

    Returns
    -------
    polars.DataFrame
        With `positive`, that class's `probability`. Otherwise `predicted`, `confidence` and a
        ``p_<label>`` column for each class. With `multi_label`, only `predicted` and `confidence`.

    Raises
    ------
    InputError
        If the shapes do not match, or `positive` is not one of the classes.

    Examples
    --------
    >>> from_sklearn([[0.2, 0.8]], ["billing", "sales"], id=["t-1"]).row(0)
    ('t-1', 'sales', 0.8, 0.2, 0.8)
    """
    import numpy as np
    import polars as pl

    from truing.inputs.providers.tables import further_columns, tags_table

    shares = np.asarray(_by_tag(probabilities) if multi_label else probabilities, dtype=float)
    labels = [label_text(each) for each in np.asarray(classes).tolist()]
    _check_width(shares.shape[1] if shares.ndim == 2 else 0, labels)
    if multi_label and positive is None:
        return tags_table(shares, labels, columns)
    yes = None if positive is None else label_text(plain(positive))
    if yes is None:
        scores = {
            "predicted": pl.Series(labels).gather(shares.argmax(axis=1)),
            "confidence": shares.max(axis=1),
            **{f"p_{label}": shares[:, at] for at, label in enumerate(labels)},
        }
    elif yes in labels:
        scores = {"probability": shares[:, labels.index(yes)]}
    else:
        raise InputError(f"{positive!r} is not one of the classes. Choose from {labels[:12]}.")
    return pl.DataFrame({**further_columns(columns, len(shares), labels, yes), **scores})


def _check_width(width: int, classes: list[Any]) -> None:
    if width != len(classes):
        raise InputError(
            f"There are {len(classes)} classes but {width} probabilities in a row. Pass the "
            "classes_ of the estimator whose predict_proba this is."
        )
