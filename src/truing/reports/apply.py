"""Where a policy sent a table's rows."""

from truing.analysis.apply.apply import Applied
from truing.reports import words
from truing.reports.blocks import Block, Document, Table, Text


def present(applied: Applied) -> Document:
    target = "standard output" if applied.output == "-" else applied.output
    lead: list[Block] = [
        Text(f"Decided {words.count(applied.rows, 'row')}, and wrote to {target}.")
    ]
    counts = [
        ("automate", applied.automate),
        ("suggest", applied.suggest),
        ("manual", applied.manual),
    ]
    reasons = (
        ("  of these, refused by the model", applied.refusals),
        ("  of these, with an unknown label", applied.unknown_answers),
        ("  of these, outside the policy's population", applied.outside),
        ("  of these, lacking a signal", applied.lacking_signal),
    )
    counts += [(reason, rows) for reason, rows in reasons if rows]
    if applied.rows:
        cells = [(name, f"{rows:,}", words.percent(rows / applied.rows)) for name, rows in counts]
        lead.append(Table(("Route", "Rows", "Share"), cells))
    if applied.documents and applied.untouched is not None:
        share = words.percent(applied.untouched / applied.documents)
        text = (
            f"Every field is automated in {applied.untouched:,} of "
            f"{words.count(applied.documents, 'document')} ({share}). The rest need a person."
        )
        lead.append(Text(text))
    if not applied.certified:
        lead.append(Text("This policy is uncertified: it promises no error rate.", "warning"))
    return Document("Routes", [*lead, *map(Text, applied.notes)], subtitle=applied.source)
