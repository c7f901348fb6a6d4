"""Why a tolerance was not certified, and what to try next."""

from truing.policy.certificate import Certificate
from truing.policy.limit import Limit
from truing.reports import words
from truing.stats.certify import Certification, Shortfall
from truing.stats.intervals import Rate


def why_not(limit: Certification) -> str:
    """Say why a tolerance was not certified, which could be, and how many labels it would take."""
    if isinstance(limit, Limit) and limit.latest:
        return latest_sentence(limit)
    short = limit.shortfall
    if short is None:
        return "The labels did not show it."
    if short.reason == "no_items":
        return "There are no answered items that could be automated."
    fewest = f"it takes {short.fewest_labels:,} above the threshold even if none is wrong"
    if not limit.labels or short.best_error is None:
        return (
            f"There are no labels, and {fewest}. If a column holds them, name it with --expected."
        )
    unit, labels = "labels", limit.labels
    if limit.documents is not None:
        unit, labels = "documents", limit.documents
    best = f"Above the best threshold, {_wrong(limit, short.best_error)}"
    reason = {
        "too_few_labels": f"There are too few {unit} ({labels:,}): {fewest}. {best}.",
        "too_few_clusters": (
            f"The {labels:,} {unit} come from too few clusters ({limit.clusters or 0:,}). A "
            f"cluster's rows may all be wrong together, so it takes {short.fewest_labels:,} "
            f"clusters of equal size even if none is wrong, and more if sizes differ. {best}."
        ),
        "uneven_weights": (
            f"The weights are so uneven that the {labels:,} {unit} count for too few equal "
            f"ones: {fewest}. {best}."
        ),
        "too_close": (
            f"{best}. That is under the tolerance, but a search of {labels:,} {unit} could "
            "find as much by luck."
        ),
        "too_many_errors": f"{best}. That leaves no room under the tolerance.",
    }[short.reason]
    if short.reason == "too_close" and limit.clusters:
        reason = (
            f"{best}. That is under the tolerance, but the labels come from {limit.clusters:,} "
            "clusters, and a few large, bad ones that the sample missed could put it over."
        )
    return " ".join([reason, *_advice(short, limit.clusters is not None, unit)])


def _advice(short: Shortfall, clustered: bool, unit: str) -> list[str]:
    """Say how to try again without piling up the risk of a false certificate."""
    source = " from new clusters" if clustered else ""
    parts, ways = [], []
    if short.retry_confidence_level is None:
        return []
    if short.more_labels:
        parts.append(
            f"Add about {short.more_labels:,} random {unit}{source}, all before you try again. "
            "That usually does if the true error is half the tolerance."
        )
    elif short.retry_labels:
        ways.append(f"about {short.retry_labels:,} random {unit} in all would probably do")
    if short.attainable_max_error is not None:
        ways.append(
            f"these {unit} certify a tolerance of {words.stated(short.attainable_max_error)}, "
            f"automating {words.percent(short.attainable_automation_rate)} of "
            + ("items" if unit == "labels" else "fields")
        )
    if ways:
        level = words.stated(short.retry_confidence_level)
        parts.append(
            "Each further try is another chance to pass by luck, so it must be stricter. With "
            f"--confidence-level {level}, {', or '.join(ways)}."
        )
    return parts


def per_document_instead(certificate: Certificate) -> str:
    """Say whether the one further try would pass if its tolerance were per document."""
    short, share = certificate.limits[0].shortfall, certificate.per_document_rate
    if share is None or short is None or short.retry_confidence_level is None:
        return ""
    options = f"--per document --confidence-level {words.stated(short.retry_confidence_level)}"
    if share:
        return (
            f" With {options}, these labels certify the same tolerance for whole documents, "
            f"automating {words.percent(share)} of fields."
        )
    if short.more_labels:
        return ""
    return (
        f" A try for whole documents ({options}) can take fewer labels, though these do not "
        "certify that either."
    )


def _wrong(limit: Certification, error: Rate) -> str:
    return f"{words.rate(error)}{' of documents' if limit.documents else ''} were wrong"


def latest_sentence(limit: Limit) -> str:
    """Say that the latest rows failed, and what came of that."""
    assert limit.latest
    found = (
        f"The latest rows are worse than the rest: since {limit.latest.since[:10]}, "
        f"{_wrong(limit, limit.latest.error)} above the threshold that all the rows "
        "would have given."
    )
    if limit.threshold is not None:
        return f"{found} So the threshold was certified on those rows alone."
    return f"{found} Find what changed, and then label a new sample of recent items."
