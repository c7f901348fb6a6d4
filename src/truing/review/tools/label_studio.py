"""A batch as Label Studio's tasks and labelling configuration, and the answers in its export."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec

from truing.errors import InputError
from truing.policy.question import Question
from truing.policy.values import NOT_PRESENT
from truing.review.batches import AskedQuestion, Batch, PulledTask
from truing.review.returns import Refusal, ReturnedReview, Row
from truing.review.tools.shown import ReadFile, declining, file_names, named_texts

_UNSURE = "unsure"
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BLANK = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' width='999' height='1'/%3E"
"""Label Studio shows nothing of a task whose list of pictures is empty."""


def tasks_json(batch: Batch, output: Path, attachment: ReadFile, room: int = 200_000_000) -> bytes:
    """Write the tasks to import. Users' text is only ever data, and never in the configuration.

    Pictures go inside their tasks while there is `room`, since Label Studio imports up to 250 MB.
    """
    written = [_data(batch, task, output) for task in batch.tasks]
    if _has_pictures(batch):
        for task, data in zip(batch.tasks, written, strict=True):
            pictures = []
            for position, media_type in enumerate(task.files):
                if media_type in _PICTURES and room > 0:
                    encoded = b64encode(attachment(task.task, position)).decode()
                    room -= len(encoded)
                    if room > 0:
                        pictures.append(f"data:{media_type};base64,{encoded}")
            data["pictures"] = pictures or [_BLANK]
    return msgspec.json.encode([{"data": data} for data in written])


def _has_pictures(batch: Batch) -> bool:
    return any(each in _PICTURES for task in batch.tasks for each in task.files)


def _data(batch: Batch, task: PulledTask, output: Path) -> dict[str, Any]:
    asked, texts = batch.questions[task.question], named_texts(task.content)
    parts = [text if len(texts) == 1 else f"{name}: {text}" for name, text in texts.items()]
    typed = f"Type {asked.form}" if asked.form and not asked.tags else None
    data: dict[str, Any] = {
        "task": task.task,
        "item": task.item,
        "question": task.question,
        "wording": asked.wording,
        "guidance": "\n".join(filter(None, (asked.guidance, typed))),
        "text": "\n".join([*parts, *file_names(task, output)]) or task.item,
    }
    if not _fixed_choices(batch):
        data["choices"] = [{"value": label} for label in _choices(asked)]
    return data


def _choices(asked: AskedQuestion) -> tuple[str, ...]:
    if asked.tags:
        return (*asked.tags, "no tags", NOT_PRESENT)
    return asked.labels or (NOT_PRESENT,)


def _fixed_choices(batch: Batch) -> tuple[str, ...]:
    """Give the choices that all the tasks share, if a configuration can hold them."""
    lists = {*map(_choices, batch.questions.values())}
    shared = lists.pop() if len(lists) == 1 else ()
    # There, a dollar sign starts the name of a task's member.
    return () if any("$" in each or not each.isprintable() for each in shared) else shared


def configuration(batch: Batch) -> str:
    """Write the labelling configuration of a project that takes these tasks."""
    view = Element("View")
    SubElement(view, "Text", name="text", value="$text")
    if _has_pictures(batch):
        SubElement(view, "Image", name="pictures", valueList="$pictures")
    SubElement(view, "Header", value="$wording")
    SubElement(view, "Text", name="guidance", value="$guidance")
    control = {"toName": "text"}
    if not all(asked.labels or asked.tags for asked in batch.questions.values()):
        SubElement(view, "TextArea", control, name="value", maxSubmissions="1", editable="true")
    how_many = "multiple" if any(asked.tags for asked in batch.questions.values()) else "single"
    choices = SubElement(view, "Choices", control, name="answer", choice=how_many)
    if fixed := _fixed_choices(batch):
        for label in fixed:
            SubElement(choices, "Choice", value=label)
    else:
        choices.set("value", "$choices")
    # Label Studio refuses a list of one choice beside another list, so it has a view of its own.
    unsure = SubElement(SubElement(view, "View"), "Choices", control, name=_UNSURE)
    SubElement(unsure, "Choice", value="I am unsure")
    indent(view)
    return tostring(view, encoding="unicode") + "\n"


class _Value(msgspec.Struct):
    choices: list[str] = []
    text: str | list[str] = []


class _Result(msgspec.Struct):
    from_name: str = ""
    value: _Value = msgspec.field(default_factory=_Value)


class _User(msgspec.Struct):
    id: int | None = None
    email: str = ""


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    completed_by: int | _User | None = None
    was_cancelled: bool = False
    lead_time: float | None = None
    id: int = 0


class _Data(msgspec.Struct):
    task: Any = None


class _Task(msgspec.Struct):
    data: _Data
    annotations: list[_Annotation] = []
    id: int | None = None


class Export:
    """A project's export as JSON. Read `task_ids`, look those up, and then call `rows`.

    `users` names the annotators. If the caller has `named` a reviewer, that stands for one more.
    """

    def __init__(self, text: bytes, name: str, users: Mapping[str, str], named: bool) -> None:
        try:
            self._tasks = msgspec.json.decode(text, type=list[_Task])
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(
                f"{name} is not an export from Label Studio: {str(error)[:200]}. Export the "
                "project as JSON, and not as JSON-MIN."
            ) from None
        self.task_ids = [str(each.data.task or "") for each in self._tasks]
        self._users = {str(key).casefold(): person for key, person in users.items()}
        numbers = {
            each.completed_by
            for task in self._tasks
            for each in task.annotations
            if isinstance(each.completed_by, int) and str(each.completed_by) not in self._users
        }
        # A number is not a name: the same person on the screen would pass for a second one.
        if len(numbers) > (1 if named else 0):
            listed = " ".join(f"--user {number}=NAME" for number in sorted(numbers)[:20])
            raise InputError(
                f"{name} gives its annotators only as numbers. Say who they are, with {listed}."
            )

    def rows(
        self, tasks: Mapping[str, PulledTask], questions: Mapping[str, Question]
    ) -> tuple[list[Row], list[Refusal]]:
        """Give a row for each annotation, the earliest first, and a blank for a task with none."""
        rows, refused = list[Row](), list[Refusal]()
        for at, (task_id, task) in enumerate(zip(self.task_ids, self._tasks, strict=True), 1):
            number = task.id or at
            question = questions[tasks[task_id].question] if task_id in tasks else None
            answered = [each for each in task.annotations if not each.was_cancelled]
            for each in sorted(answered or task.annotations, key=lambda each: each.id):
                try:
                    said = _said(each, question)
                except InputError as error:
                    refused.append(Refusal(number, task_id, str(error)))
                    continue
                name = self._name(each.completed_by)
                review = ReturnedReview(task_id, **said, reviewer=name, seconds=each.lead_time)
                rows.append((number, review))
            if not task.annotations:
                rows.append((number, ReturnedReview(task_id)))
        return rows, refused

    def _name(self, user: int | _User | None) -> str | None:
        if not isinstance(user, _User):
            return self._users.get(str(user))
        return self._users.get(str(user.id)) or self._users.get(user.email.casefold(), user.email)


def _said(annotation: _Annotation, question: Question | None) -> dict[str, Any]:
    if annotation.was_cancelled:
        return {"skip": True}
    given: list[str] = []
    for result in annotation.result:
        choices, text = result.value.choices, result.value.text
        if result.from_name == _UNSURE and choices:
            return {"unsure": True}
        if result.from_name in ("answer", "value"):
            given += [*choices, *([text] if isinstance(text, str) else text)]
    if len(given) > 1 and question and question.tags:
        return {"answer": given}
    if len(given) > 1:
        raise InputError(f"The annotation has {len(given)} answers. Keep one, and export again.")
    if annotation.result and not given:
        raise InputError("The annotation has no control called answer or value.")
    if not given:
        return {}
    return declining(question, given[0]) if question else {"answer": given[0]}
