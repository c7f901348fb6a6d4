"""A certificate in plain words: the opening of a report, a fit and a sample."""

from collections.abc import Iterable

from truing.analysis.certification import LowerThreshold
from truing.analysis.rare import rare_remedy
from truing.policy.certificate import Certificate, RareAnswer
from truing.policy.limit import LabelOrigin, Limit
from truing.policy.population import Population
from truing.policy.scopes import LACKING
from truing.reports import words
from truing.reports.blocks import Block, Document, Figure, Note, Table, Text
from truing.reports.shortfall import latest_sentence, per_document_instead, why_not
from truing.reports.signals import gain_blocks
from truing.stats.certify import Certification
from truing.stats.intervals import Rate

CONDITION = "This holds if these rows are a random sample, labelled blind."
_WHOLE = "This holds if these rows are whole documents, drawn at random and labelled blind."


def present(result: Certificate | Certification) -> Document:
    """Present a certificate on its own."""
    certificate = result if isinstance(result, Certificate) else Certificate.of(result)
    return Document("Certificate", opening(certificate))


def opening(
    certificate: Certificate, lower: LowerThreshold | None = None, *, condition: str = CONDITION
) -> list[Block]:
    """Say what may be automated, or else why nothing may and what would change that."""
    hide = f" {lower_sentence(lower)}" if lower else ""
    if lower and certificate.ranker:  # Suggestions still go by the raw confidence.
        hide = f" {lower_sentence(lower).replace('Below ', 'Below a raw confidence of ')}"
    [first, *_] = limits = certificate.limits
    single = len(limits) == 1 and first.value is None
    rare = certificate.rare
    blocks: list[Block] = []
    if rare and rare.common_would_do:
        blocks.append(Text(_too_easy(rare, certified=certificate.certified), "bad"))
    per_document, labels = certificate.per == "document", words.count(certificate.labels, "label")
    if per_document:
        labels += f" in {words.count(first.documents or 0, 'document')}"
        condition = _WHOLE if condition == CONDITION else condition
    basis = f"({words.stated(certificate.confidence_level)} confidence, {labels})"
    if certificate.certified:
        answer = _what_is_automated(certificate, single=single)
        slip = f"; {slip_clause(rare)}" if rare and not blocks else ""
        blocks.append(
            Text(f"{answer} {basis}{slip}.{hide} {condition}", "plain" if blocks else "good")
        )
    elif single:
        unit = " per document" if per_document else ""
        nothing = f"Nothing is certified at a tolerance of {words.stated(first.max_error)}{unit}."
        blanks = f" {_blanks(certificate)}" if certificate.blanks else ""
        why = f"{why_not(first)}{per_document_instead(certificate)}"
        blocks.append(Text(f"{nothing}{blanks} {why}{hide}", "warning"))
    else:
        blocks.append(Text(f"None of these tolerances is certified {basis}.{hide}", "warning"))
    blocks += _document_blocks(certificate)
    blocks += gain_blocks(certificate)
    if certificate.population:
        blocks.append(population_text(certificate.population))
    if certificate.blanks and (certificate.certified or not single):
        blocks.append(Text(_blanks(certificate), "warning"))
    if single and first.latest and certificate.certified:
        blocks.append(Text(latest_sentence(first), "warning"))
    if not single:
        short = [limit for limit in limits if limit.threshold is None or limit.latest]
        blocks.append(limits_table(certificate))
        blocks += [Text(f"{_scope(certificate, limit)}: {why_not(limit)}") for limit in short[:5]]
    if certificate.certified:
        blocks.append(Note(_promise(certificate)))
    return blocks


def _what_is_automated(certificate: Certificate, *, single: bool) -> str:
    """Give the threshold, the share and the promise, for a `single` tolerance or for several."""
    first, per_document = certificate.limits[0], certificate.per == "document"
    rows = "fields" if per_document else "items"
    share = f"{words.percent(certificate.automation_rate)} of {rows}"
    if not single:
        return f"Automate {share}, at the thresholds below, each within its own tolerance"
    score = "a ranker's score of " if certificate.ranker else ""
    said = f"Automate at {score}{words.threshold(first.threshold)} and above: {share}"
    tolerance = words.stated(first.max_error)
    if per_document:
        return (
            f"{said}. Of the documents in which anything is automated, at most {tolerance} have a "
            "wrong automated value"
        )
    return f"{said}, with at most {tolerance} wrong"


def _document_blocks(certificate: Certificate) -> list[Block]:
    """Set the share of wrong documents beside that of wrong fields."""
    blocks: list[Block] = []
    if seen := certificate.document_errors:
        text = (
            f"Here {words.rate(seen.fields)} of automated fields are wrong. "
            f"{documents_sentence(seen.documents)}"
        )
        if certificate.per == "item":
            text += " The tolerance is per field; for one per document, add --per document."
        blocks.append(Text(text))
    if count := certificate.unlabelled_fields:
        text = (
            f"Labelled documents have {words.count(count, 'field')} without a label. They were "
            "counted as wrong, so label documents whole."
        )
        blocks.append(Text(text, "warning"))
    return blocks


def documents_figure(error: Rate) -> Figure:
    """Give the share of documents with a wrong automated value."""
    return Figure.of_labels("Documents wrong", error)


def documents_sentence(error: Rate) -> str:
    """Say the same in a sentence."""
    figure = documents_figure(error)
    share = f"{figure.value} ({figure.detail})"
    return f"Of the documents with anything automated, {share} have a wrong automated value."


def cautions(certificate: Certificate) -> list[str]:
    """Give what a reader must know beside a certificate's bare threshold and share."""
    said, rare = [], certificate.rare
    if certificate.per == "document":
        said.append("Its tolerance is per document, and its share is of fields.")
    if rare and rare.common_would_do:
        said.append(_too_easy(rare, certified=certificate.certified))
    elif rare and certificate.certified:
        said.append(f"Under its certificate, {slip_clause(rare)}.")
    said += [_blanks(certificate)] if certificate.blanks else []
    return said + [latest_sentence(limit) for limit in certificate.limits if limit.latest][:1]


def population_text(population: Population) -> Text:
    return Text(
        f"This is only for items where {words.shorten(str(population), 300)}. Any other item goes "
        "to a person" + (", as does one that does not say." if population.cohorts else ".")
    )


def slip_clause(rare: RareAnswer) -> str:
    """Say, to follow a semicolon, how many items with the rare answer are automated as another."""
    answer, slipped = f"“{words.shorten(rare.answer, 40)}”", rare.slipped
    if rare.common_share is None:
        return (
            f"{slipped.count:,} of the {slipped.total:,} labels above the threshold are {answer} "
            "and would slip through with another answer"
        )
    if not slipped.total:
        return f"no label is {answer}, so nothing shows how many of those would slip through"
    return (
        f"{slipped.count:,} of the {slipped.total:,} labelled {answer} "
        f"({words.percent(slipped.estimate)}) would slip through with another answer"
    )


def _too_easy(rare: RareAnswer, *, certified: bool) -> str:
    answer, common = (words.shorten(each, 40) for each in (rare.answer, rare.common))
    slip = f"; here {slip_clause(rare)}" if certified else ""
    return (
        f"Always answering “{common}” would meet this tolerance, so it says nothing about finding "
        f"“{answer}”{slip}. {rare_remedy(answer, common)}"
    )


def _blanks(certificate: Certificate) -> str:
    return (
        f"The truth is empty in {words.count(certificate.blanks, 'row')}. That may mean that there "
        "is no true answer, so those rows were counted as wrong. If it does, pass --blank absent. "
        "If they were left unlabelled at random, pass --blank unlabelled."
    )


def _promise(certificate: Certificate) -> str:
    """Say what a certificate promises, and what it takes for granted."""
    level = certificate.confidence_level
    units, among = "items", "automated items"
    if certificate.per == "document":
        units, among = "documents", "documents with anything automated"
    related = any(limit.clusters for limit in certificate.limits)
    apart = "separate clusters" if related else f"the {units}"
    return (
        f"The promise is that, over many {among}, the share that are wrong stays within "
        f"tolerance. An unlucky sample breaks it at most {words.stated(round(1 - level, 12))} of "
        "the time. It assumes that the labels are right and did not train the model, that new "
        f"{units} are like these, and that {apart} are right or wrong independently."
    )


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


def approximation_blocks(certificate: Certificate) -> list[Block]:
    """Say what a confidence level rests on, unless it is proved for every limit."""
    if all(limit.exact for limit in certificate.limits):
        return []
    text = (
        "The certificate's confidence is checked by simulation. It is proved only where labels are "
        "unweighted, unrelated, and at most a tenth of the items that were scored."
    )
    return [Note(text)]


def trust_clause(limits: Iterable[Limit | None]) -> str:
    """Give the condition that must follow a promise, where any limit trusts its labels."""
    return " if its labels are right" if _trusting(limits) else ""


def trust_blocks(limits: Iterable[Limit | None], shared_mistakes: float) -> list[Block]:
    """Say what such limits show if people made their labels, and erred as reviewers do."""
    rates = sorted({each.max_error for each in _trusting(limits)})
    if not rates or not shared_mistakes:
        return []
    readings = [
        f"{words.stated(rate)} as {words.at_most(min(rate / (1 - shared_mistakes), 1))}"
        for rate in rates
    ]
    text = (
        "It takes its labels as the truth. If people made them, and repeated "
        f"{words.stated(shared_mistakes)} of the model's mistakes as reviewers are taken to, read "
        f"its limit of {words.listing(readings, 12)}."
    )
    return [Text(text)]


def _trusting(limits: Iterable[Limit | None]) -> list[Limit]:
    return [each for each in limits if each and each.threshold is not None and each.trusts_labels]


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
    at = "Automate at a ranker's score of" if certificate.ranker else "Automate at"
    columns = ("Scope", "Tolerance", at, "Automated", "Labels", "Errors seen above it")
    return Table(columns, rows, terminal_rows=20)


def lower_sentence(lower: LowerThreshold) -> str:
    """Say when to hide the suggestion."""
    if lower.threshold == 0:
        return "Every suggestion is worth showing."
    if lower.threshold is None:
        floor = words.stated(lower.min_accuracy)
        return (
            "Show no suggestions: on the items that go to people, the labels do not show them to "
            f"be right {floor} of the time at any confidence."
        )
    return f"Below {words.threshold(lower.threshold)}, do not show the suggestion."
