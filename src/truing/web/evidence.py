"""Downloading an evidence pack."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from truing.web.access import Reader, ledger_of
from truing.web.pages import render

router = APIRouter(prefix="/dashboard")


@router.get("/evidence")
def evidence(
    request: Request, user: Reader, month: str, to: str = "", unblind: bool = False
) -> Response:
    """Give some months' pack as a zip file. Ask first, if it would end this person's blindness."""
    browsing = ledger_of(request).screens.browsing
    if not unblind and (waiting := browsing.waiting_in_pack(user, month, to)):
        return render(request, "dashboard/evidence.html", month=month, to=to, waiting=len(waiting))
    scratch = Path(mkdtemp())
    try:
        pack = browsing.write_pack(user, month, to, scratch / "pack")
        name = f"evidence-{pack.period.replace(' ', '-')}"
        archive = shutil.make_archive(str(scratch / name), "zip", scratch / "pack")
    except BaseException:
        shutil.rmtree(scratch)
        raise
    tidy = BackgroundTask(shutil.rmtree, scratch)
    return FileResponse(archive, filename=f"{name}.zip", background=tidy)
