"""All that the browser is told of an item and its tasks.

Nothing else reaches it: no item id (unless there is nothing else to show), cohort, time, score,
purpose or queue size. Seeded tasks and real ones pass through here alike.
"""

from typing import Any

import msgspec

from truing.review.screens import ItemView, TaskView

_HINTS = {"money": "An amount", "date": "A date"}


def sheet_of(view: ItemView) -> dict[str, Any]:
    """Describe one item and its tasks. The addresses of its files name a task, not the item."""
    pages, downloads = [], []
    for position, count in view.page_counts.items():
        address = f"/review/tasks/{view.tasks[0].task.id}/files/{position}"
        downloads.append(address)
        pages += [f"{address}/pages/{page}" for page in range(count)]
    parts = _parts(view.content)
    if not parts and not downloads:
        parts = [{"name": "Item", "text": view.item}]
    tasks = [*map(_task, view.tasks)]
    return {"parts": parts, "pages": pages, "downloads": downloads, "tasks": tasks}


def _task(view: TaskView) -> dict[str, Any]:
    task, settings = view.task, view.settings
    guidance = [each.text for each in view.guidance]
    if settings.review.guidance:
        guidance.insert(0, settings.review.guidance)
    return {
        "id": task.id,
        "wording": settings.wording or task.question,
        "kind": settings.kind,
        "labels": settings.labels,
        "hint": _HINTS.get(settings.field_type, "The value"),
        "guidance": guidance,
        "suggestion": task.suggestion,
        "region": task.region,
        "answers": task.answers,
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
