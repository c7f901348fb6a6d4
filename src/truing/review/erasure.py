"""What erasing an item does to the review's own copies of it."""

from collections.abc import Sequence

from truing.review.queries import answers, guidance, known_answers
from truing.store.controls.cache import active_config
from truing.store.transaction import Transaction


def erase_items(tx: Transaction, items: Sequence[str], values: bool) -> set[str]:
    """Stop seeding the items. With `values`, remove what people typed about them too.

    Return the tables that changed.
    """
    counts = {"known_answers": known_answers.erase(tx, items)}
    if values:
        config = active_config(tx)
        questions = [config.question(tx, name).question for name in config.names(tx)]
        erasable = [question.name for question in questions if question.values_are_erasable]
        counts["guidance"] = guidance.erase(tx, items)
        counts["seeded_answers"] = answers.erase_seeded_values(tx, items, erasable)
    return {table for table, count in counts.items() if count}
