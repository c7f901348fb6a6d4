"""The API's calls for review tools. Each docstring is a public description."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import msgspec
from anyio import to_thread
from fastapi import Query, Request, Response

from truing.ledger.ledger import Ledger
from truing.review.batches import Batch
from truing.review.returns import Pushed, ReturnedReview, named_users
from truing.web.access import ledger_of
from truing.web.bodies import answer_body, check_shape, decode, json_response
from truing.web.downloads import as_download
from truing.web.openapi import api_router, shapes
from truing.web.tokens import acting, needs

Format = Literal["json", "csv", "xlsx", "label-studio"]
Reviews = ReturnedReview | list[ReturnedReview]

_FILES = {
    "csv": ("tasks.csv", "text/csv"),
    "xlsx": ("tasks.xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "label-studio": ("tasks.json", "application/json"),
}
_PICTURE_BYTES = 20_000_000
"""An export holds the pictures too, and must fit in a request."""

router = api_router()
_REVIEW = needs("review")


class TasksRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Which tasks to take, and for how long."""

    limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 200
    reviewer: str | None = None
    questions: str | list[str] | None = None
    days: float = 7


@router.post(
    "/v1/tasks", dependencies=[_REVIEW], openapi_extra=shapes(takes=TasksRequest, gives=Batch)
)
async def pull_tasks(request: Request, format: Format = "json") -> Response:
    """Take a batch of blind tasks. Each call takes other tasks.

    `csv` and `xlsx` give a sheet, or 204 if no task is free. `label-studio` gives `tasks` to import
    and a project's `label_config`.
    """
    asked = msgspec.structs.asdict(decode(await request.body() or b"{}", TasksRequest))
    ledger = ledger_of(request)

    def work() -> Response:
        if format == "json":
            return json_response(ledger.pull_tasks(**asked))
        if format == "label-studio":
            return _for_label_studio(ledger, ledger.pull_tasks(**asked))
        name, media_type = _FILES[format]
        with TemporaryDirectory() as folder:
            if not ledger.pull_tasks(path := Path(folder, name), **asked).tasks:
                return Response(status_code=204)
            return Response(path.read_bytes(), media_type=media_type)

    return await to_thread.run_sync(work, limiter=request.app.state.large_bodies)


def _for_label_studio(ledger: Ledger, batch: Batch) -> Response:
    from truing.review.tools import label_studio

    def read_file(task: str, position: int) -> bytes:
        return ledger.pulled_attachment(task, position)[0]

    name = Path(_FILES["label-studio"][0])
    tasks = msgspec.Raw(label_studio.tasks_json(batch, name, read_file, _PICTURE_BYTES))
    return json_response({"tasks": tasks, "label_config": label_studio.configuration(batch)})


@router.get(
    "/v1/tasks/{task}/files/{position}", dependencies=[_REVIEW], openapi_extra=shapes(gives=None)
)
def task_file(request: Request, task: str, position: int) -> Response:
    """Give one of a task's `files`, counted from 0, for as long as the task is out."""
    return as_download(*ledger_of(request).pulled_attachment(task, position), position)


@router.post("/v1/reviews", openapi_extra=shapes(takes=Reviews, gives=Pushed))
async def push_reviews(
    request: Request,
    token: Annotated[str, _REVIEW],
    format: Format = "json",
    reviewer: str | None = None,
    user: Annotated[list[str] | None, Query()] = None,
    close: bool = False,
    checked: bool = False,
    by: str | None = None,
) -> Response:
    """Record answers to pulled tasks. Repeating the call adds nothing.

    With a `format`, the body is a filled-in sheet or Label Studio's export, and each `user` is
    `NUMBER=NAME`. Rows that were not recorded are listed in `refused`, and cost no other row.
    A sheet whose answers seem to stand beside the wrong items is refused until it is `checked`.
    """

    def work(body: bytes) -> Pushed:
        push = partial(
            ledger_of(request).push_reviews,
            reviewer=reviewer,
            users=named_users(user or ()),
            close=close,
            checked=checked,
            by=acting(by, token),
        )
        if format == "json":
            given: Reviews = decode(body, Reviews)  # type: ignore[arg-type]
            return push(given if isinstance(given, list) else [given])
        if format == "label-studio":
            check_shape(body)
        with TemporaryDirectory() as folder:
            (path := Path(folder, _FILES[format][0])).write_bytes(body)
            return push(path)

    return await answer_body(request, work)
