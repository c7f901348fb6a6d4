"""All that the browser is told of an item and its tasks.

Nothing else reaches it: no item id (unless there is nothing else to show), cohort, time, score,
purpose or queue size. Seeded tasks and real ones pass through here alike.
"""

from typing import Any

import msgspec

from truing.review import Task
from truing.review.guidance import read_guidance
from truing.store.contents import read_content
from truing.store.controls.cache import active_config
from truing.store.transaction import Transaction
from truing.web.review_files import links_to

_GUIDANCE_SHOWN = 12
_HINTS = {"money": "An amount", "date": "A date"}


def sheet_of(tx: Transaction, tasks: list[Task]) -> dict[str, Any]:
    """Describe one item's tasks, in the order in which their questions were configured."""
    state, item = active_config(tx), tasks[0].item
    if len(tasks) > 1:
        places = {name: at for at, name in enumerate(state.names(tx))}
        tasks = sorted(tasks, key=lambda task: places[task.question])
    pages, downloads = links_to(tx, item, tasks[0].id)
    parts = _parts(read_content(tx, item))
    described = []
    for task in tasks:
        settings = state.question(tx, task.question).settings
        rulings = read_guidance(tx, task.question, not_about=item)[:_GUIDANCE_SHOWN]
        described.append(
            {
                "id": task.id,
                "wording": settings.wording or task.question,
                "kind": settings.kind,
                "labels": settings.labels,
                "hint": _HINTS.get(settings.field_type, "The value"),
                "guidance": [*filter(None, [settings.review.guidance]), *(r.text for r in rulings)],
                "suggestion": task.suggestion,
                "region": task.region,
                "answers": task.answers,
            }
        )
    return {
        "parts": parts or ([] if downloads else [{"name": "Item", "text": item}]),
        "pages": pages,
        "downloads": downloads,
        "tasks": described,
    }


def _parts(content: Any) -> list[dict[str, str]]:
    if not content:
        return []
    named = content if isinstance(content, dict) else {"": content}
    return [{"name": name, "text": _text(value)} for name, value in named.items()]


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(msgspec.json.encode(value)).decode()
