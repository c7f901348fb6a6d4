"""All that the browser is told of an item and its tasks.

Nothing else reaches it: no item id (unless there is nothing else to show), cohort, time, score,
purpose or queue size. Seeded tasks and real ones pass through here alike.
"""

from typing import Any

import msgspec

from truing.policy.values import date_order, decimal_mark, month_numbers
from truing.review.screens import ItemView, TaskView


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
    return {
        "parts": parts,
        "pages": pages,
        "downloads": downloads,
        "tasks": [*map(_task, view.tasks)],
        "error_classes": view.error_classes,
    }


def guidance_of(view: TaskView) -> list[str]:
    """List what a task's question says in its settings, and then the latest published rulings."""
    standing = view.settings.review.guidance
    return ([standing] if standing else []) + [each.text for each in view.guidance]


def _task(view: TaskView) -> dict[str, Any]:
    task, settings = view.task, view.settings
    return {
        "id": task.id,
        "wording": settings.wording or task.question,
        "kind": settings.kind,
        "labels": settings.labels,
        "format": value_format(settings.field_type, settings.locale),
        "tags": settings.tags,
        "members": [
            {"name": name, "format": value_format(stated, settings.locale)}
            for name, stated in settings.members.items()
        ],
        "guidance": guidance_of(view),
        "suggestion": task.suggestion,
        "region": task.region,
        "answers": task.answers,
        "notes": task.notes,
    }


def value_format(field_type: str, locale: str | None) -> dict[str, Any]:
    """Give what static/review/values.js needs to read a field's values as the server does."""
    if field_type == "money":
        return {"type": field_type, "mark": locale and decimal_mark(locale)}
    if field_type == "date":
        order = locale and date_order(locale)
        return {"type": field_type, "order": order, "months": month_numbers(locale)}
    return {"type": field_type}


def _parts(content: Any) -> list[dict[str, str]]:
    if not content:
        return []
    named = content if isinstance(content, dict) else {"": content}
    return [{"name": name, "text": _text(value)} for name, value in named.items()]


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(msgspec.json.encode(value)).decode()
