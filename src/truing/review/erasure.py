"""What erasing an item does to the review's own copies of it."""

from collections.abc import Sequence

from truing.store.controls.cache import active_config
from truing.store.transaction import Transaction


def erase_items(tx: Transaction, items: Sequence[str], values: bool) -> None:
    """Stop seeding the items. With `values`, remove what people typed about them too."""
    erased = tx.list(items)
    tx.execute("UPDATE known_answers SET value = NULL, wrong = NULL WHERE item IN [?]", (erased,))
    if not values:
        return
    tx.execute(
        "UPDATE guidance SET text = NULL, withdrawn = coalesce(withdrawn, time) WHERE item IN [?]",
        (erased,),
    )
    state = active_config(tx)
    fields = [
        name for name in state.names(tx) if state.question(tx, name).question.values_are_erasable
    ]
    tx.execute(
        """UPDATE seeded_answers SET value = NULL WHERE id IN (SELECT answer_id FROM claims
            WHERE item IN [?] AND known_id IS NOT NULL AND question IN [?])""",
        (erased, tx.list(fields)),
    )
