"""What came of trying signals, in plain words."""

from truing.policy.certificate import Certificate, Learning
from truing.policy.ranker import Category, Ranker
from truing.reports import words
from truing.reports.blocks import Block, Table, Text

_SCALES = {
    "plain": "a number",
    "log": "a number, by its logarithm",
    "log_odds": "a probability, by its log-odds",
    "true_false": "true or false",
    "agrees": "a second opinion: whether it agrees",
}


def gain_blocks(certificate: Certificate) -> list[Block]:
    """Say what the signals gained, and which of them mattered."""
    learning = certificate.learning
    if learning is None:
        return []
    blocks: list[Block] = [
        Text(
            f"The signal {_quoted(name)} was refused and left out: it tells the first round's "
            "wrong answers from its right ones without fail, as only a copy of the labels would.",
            "warning",
        )
        for name in learning.refused
    ]
    if learning.trained_on:
        blocks.append(Text(f"{_gain(certificate, learning)} {what_mattered(learning)}"))
    elif not learning.refused:
        blocks.append(
            Text(
                "The signals were not used: learning from them takes at least 200 labels of items "
                "that have every signal, and enough left over to certify.",
                "warning",
            )
        )
    if learning.lacking:
        fate = (
            "go to a person, and are counted so" if certificate.ranker else "would go to a person"
        )
        blocks.append(
            Text(f"{words.percent(learning.lacking)} of items lack a signal. They {fate}.")
        )
    return blocks


def _gain(certificate: Certificate, learning: Learning) -> str:
    ranked, raw = words.percent(learning.with_ranker), words.percent(learning.without)
    trained = words.count(learning.trained_on, "label")
    if not certificate.ranker:
        if learning.with_ranker is None:
            return f"The raw confidence is kept: on the first {trained}, signals promised no more."
        if not certificate.certified:
            return (
                f"Nothing is certified with the signals either, after learning from {trained}. "
                "Make any further try without them."
            )
        return f"The raw confidence is kept: it automates {raw}, against {ranked} with signals."
    basis = f"Items are scored by a ranker that learnt from {trained}, which did not certify it."
    if not certificate.certified:
        return basis
    if learning.first_round:
        items, ours, theirs = learning.first_round
        return (
            f"{basis} Of the {words.count(items, 'item')} of the first round that it would "
            f"automate, {ours:,} had a wrong answer, against {theirs:,} among as many of the most "
            "confident."
        )
    if learning.without is None:
        return basis
    return f"With signals {ranked} is automated, against {raw} on confidence alone. {basis}"


def what_mattered(learning: Learning) -> str:
    """Name the signals that helped, and those that did not."""
    helping = [
        _quoted(each.name) + (f" (more errors where it is {each.finding})" if each.finding else "")
        for each in learning.signals
        if each.helps
    ]
    idle = [_quoted(each.name) for each in learning.signals if not each.helps]
    if not helping:
        return "No signal clearly helped on its own."
    rest = f" There was no clear help from {words.listing(idle)}." if idle else ""
    order = ", most first" if len(helping) > 1 else ""
    return f"What mattered{order}: {words.listing(helping)}.{rest}"


def ranker_table(ranker: Ranker) -> Table:
    """List a ranker's terms."""
    rows = []
    for term in (ranker.confidence, *ranker.signals):
        if isinstance(term, Category):
            offsets = [*term.offsets.values(), 0.0]
            kind = f"a category of {words.count(len(term.offsets), 'value')}"
            weight = words.span(min(offsets), max(offsets), 2)
        else:
            kind, weight = _SCALES[term.scale], words.number(term.weight, 2, signed=True)
        rows.append((words.shorten(term.name, 40), kind, weight))
    caption = (
        "A number's weight is what one standard deviation of it adds to the log-odds that the "
        "answer is right. Each value of a category adds its own."
    )
    return Table(("Signal", "Read as", "Weight"), rows, caption)


def _quoted(name: str) -> str:
    return f"“{words.shorten(name, 40)}”"
