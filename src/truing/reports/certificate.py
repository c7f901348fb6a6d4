"""A certificate in plain words: the opening of a report, a fit and a sample."""

from truing.analysis.certification import LowerThreshold
from truing.policy.certificate import Certificate, LabelOrigin, Limit
from truing.policy.scopes import LACKING
from truing.reports import words
from truing.reports.blocks import Block, Document, Note, Table, Text
from truing.stats.certify import Certification, Shortfall

CONDITION = "This holds if these rows are a random sample, labelled blind."


def present(result: Certificate | Certification) -> Document:
    """Present a certificate on its own."""
    certificate = result if isinstance(result, Certificate) else Certificate.of(result)
    return Document("Certificate", opening(certificate))


def opening(
    certificate: Certificate, lower: LowerThreshold | None = None, *, condition: str = CONDITION
) -> list[Block]:
    """Say what may be automated, or else why nothing may and what would change that."""
    hide = f" {lower_sentence(lower, certificate.threshold)}" if lower else ""
    [first, *_] = limits = certificate.limits
    tolerance = words.stated(first.max_error)
    single = len(limits) == 1 and first.value is None
    if not certificate.certified and single:
        return [
            Text(
                f"Nothing is certified at a tolerance of {tolerance}. {why_not(first)}{hide}",
                "warning",
            )
        ]
    basis = (
        f"({words.stated(certificate.confidence_level)} confidence, "
        f"{words.count(certificate.labels, 'label')})"
    )
    share = f"{words.percent(certificate.automation_rate)} of items"
    if single:
        answer = (
            f"Automate at {words.threshold(first.threshold)} and above: {share}, with at most "
            f"{tolerance} wrong"
        )
    else:
        answer = f"Automate {share}, at the thresholds below, each within its own tolerance"
    blocks: list[Block] = [Text(f"{answer} {basis}.{hide} {condition}", "good")]
    if not certificate.certified:
        blocks = [Text(f"None of these tolerances is certified {basis}.{hide}", "warning")]
    if not single:
        failed = [limit for limit in limits if limit.threshold is None]
        blocks.append(limits_table(certificate))
        blocks += [Text(f"{_scope(certificate, limit)}: {why_not(limit)}") for limit in failed[:5]]
    if certificate.certified and not all(limit.exact for limit in limits):
        blocks.append(
            Note(
                "This guarantee was checked by simulation. The proof also needs equal weights, "
                "and many more rows than labels."
            )
        )
    return blocks


def origin_sentence(origin: LabelOrigin) -> str:
    """Say where some labels came from, what is known of how they were made, and of which days."""
    by = words.shorten(origin.by)
    door = {
        "file": "a file",
        "sample": "the sheets of truing sample",
        "import": f"an import of {words.shorten(origin.source)}" if origin.source else "an import",
        "queue": "audits that were drawn at random and answered in the review queue",
        "outcome": "outcomes that were reported for items drawn at random",
    }[origin.door]
    when = f" on {origin.recorded}" if origin.recorded else ""
    how = ""
    if origin.blind is False:
        how = " They were not made blind."
    elif origin.door == "import":
        how = " Nothing records how they were drawn or made."
        if origin.blind:
            how = f" {by or 'Whoever imported them'} declared them random and blind."
    elif origin.blind:
        how = " They were made blind."
    days = "Their items are undated."
    if origin.first_day:
        days = f"Their items date from {origin.first_day} to {origin.last_day}."
    giver = f", by {by}" if by and origin.door != "import" else ""
    return f"{words.count(origin.labels, 'label')} came from {door}{when}{giver}.{how} {days}"


def origins_text(certificate: Certificate) -> str:
    """Say where all of a certificate's labels came from."""
    said = " ".join(map(origin_sentence, certificate.origins))
    return said or "The certificate does not record where its labels came from."


def _scope(certificate: Certificate, limit: Limit) -> str:
    if limit.value is None:
        return "All others"
    if limit.value == LACKING:
        return words.shorten(f"No {certificate.cohort}")
    return words.shorten(f"{certificate.cohort or 'Answer'} {limit.value}")


def limits_table(certificate: Certificate) -> Table:
    rows = [
        (
            _scope(certificate, limit),
            words.stated(limit.max_error),
            words.threshold(limit.threshold),
            words.percent(limit.automation_rate),
            words.number(limit.labels),
            words.fraction(limit.error) if limit.error else words.DASH,
        )
        for limit in certificate.limits
    ]
    columns = ("Scope", "Tolerance", "Automate at", "Automated", "Labels", "Errors seen above it")
    return Table(columns, rows, terminal_rows=20)


def why_not(limit: Certification) -> str:
    """Say why a tolerance was not certified, which could be, and how many labels it would take."""
    short = limit.shortfall
    if short is None:
        return "The labels did not show it."
    if short.reason == "no_items":
        return "There are no answered items that could be automated."
    fewest = f"it takes {short.fewest_labels:,} above the threshold even if none is wrong"
    if not limit.labels or short.best_error is None:
        return f"There are no labels, and {fewest}."
    best = f"Above the best threshold, {words.rate(short.best_error)} were wrong"
    reason = {
        "too_few_labels": f"There are too few labels ({limit.labels:,}): {fewest}. {best}.",
        "too_few_clusters": (
            f"The {limit.labels:,} labels come from too few clusters ({limit.clusters or 0:,}). A "
            f"cluster's rows may all be wrong together, so it takes {short.fewest_labels:,} "
            f"clusters of equal size even if none is wrong, and more if sizes differ. {best}."
        ),
        "uneven_weights": (
            f"The weights are so uneven that the {limit.labels:,} labels count for too few equal "
            f"ones: {fewest}. {best}."
        ),
        "too_close": (
            f"{best}. That is under the tolerance, but a search of {limit.labels:,} labels could "
            "find as much by luck."
        ),
        "too_many_errors": f"{best}. That leaves no room under the tolerance.",
    }[short.reason]
    return " ".join([reason, *_advice(short, limit.clusters is not None)])


def _advice(short: Shortfall, clustered: bool) -> list[str]:
    """Say how to try again without piling up the risk of a false certificate."""
    source = " from new clusters" if clustered else ""
    parts, ways = [], []
    if short.retry_confidence_level is None:
        return []
    if short.more_labels:
        parts.append(
            f"Add about {short.more_labels:,} random labels{source}, all before you try again. "
            "That usually does if the true error is half the tolerance."
        )
    elif short.retry_labels:
        ways.append(f"about {short.retry_labels:,} random labels in all would probably do")
    if short.attainable_max_error is not None:
        ways.append(
            f"these labels certify a tolerance of {words.stated(short.attainable_max_error)}, "
            f"automating {words.percent(short.attainable_automation_rate)} of items"
        )
    if ways:
        level = words.stated(short.retry_confidence_level)
        parts.append(
            "Each further try is another chance to pass by luck, so it must be stricter. With "
            f"--confidence-level {level}, {', or '.join(ways)}."
        )
    return parts


def lower_sentence(lower: LowerThreshold, upper: float | None = None) -> str:
    """Say when to hide the suggestion, given the threshold from which items are automated."""
    if lower.threshold == 0:
        return "Every suggestion is worth showing."
    if upper is not None and (lower.threshold is None or lower.threshold >= upper):
        return "Below that, do not show the suggestion."
    if lower.threshold is None:
        floor = words.stated(lower.min_accuracy)
        return f"Show no suggestions: at no confidence are they clearly right {floor} of the time."
    return f"Below {words.threshold(lower.threshold)}, do not show the suggestion."
