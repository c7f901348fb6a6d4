"""The web service: the API for applications and the pages for people."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from anyio import CapacityLimiter
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from starlette.middleware.sessions import SessionMiddleware

from truing.ledger.ledger import Ledger
from truing.ledger.watcher import DEADLINE_SECONDS
from truing.web import (
    api,
    api_items,
    api_page,
    api_reviews,
    dashboard,
    evidence,
    failures,
    forms,
    items,
    openid,
    owner_actions,
    pages,
    people,
    review,
    review_files,
    review_pages,
    sign_in,
)
from truing.web.guard import Guard
from truing.web.health import HealthCheck
from truing.web.metrics import Metrics
from truing.web.options import Options
from truing.web.tokens import TokenCheck
from truing.web.waiters import Waiters

ROUTERS = (
    api.router,
    api_items.router,
    api_reviews.router,
    review.router,  # early, since routers are tried in turn and this one is busy
    api.public,
    api_page.router,
    pages.router,
    sign_in.router,
    openid.router,
    people.router,
    review_files.router,
    review_pages.router,
    dashboard.router,
    evidence.router,
    items.router,
    owner_actions.router,
)
_log = logging.getLogger("truing")


def create_app(ledger: Ledger, options: Options | None = None) -> Guard:
    """Give the ASGI application that serves a ledger."""
    options = options or Options()
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(openapi_url=None, lifespan=_lifespan, redirect_slashes=False)
    app.state.ledger = ledger
    app.state.options = options
    app.state.cookie_tag = ledger.screens.cookie_tag()
    app.state.metrics = Metrics()
    app.state.tokens = TokenCheck(ledger.screens.tokens_in_use, options.rate_limit)
    # Two at a time, since each can take tens of megabytes: password hashes, and large bodies.
    app.state.hashers, app.state.large_bodies = CapacityLimiter(2), CapacityLimiter(2)
    app.state.decider = api.Decider(ledger, app.state.metrics, app.state.large_bodies)
    app.state.waiters = Waiters(ledger.screens.watcher)
    app.state.health = HealthCheck(ledger)
    for router in ROUTERS:
        app.include_router(router)
    for kind in failures.HANDLED:
        app.add_exception_handler(kind, failures.respond)
    app.add_middleware(forms.Forms)
    if options.openid:
        app.state.openid = openid.client_for(options.openid)
        # Authlib keeps a sign-in's state here while the browser is at the provider.
        app.add_middleware(
            SessionMiddleware,
            secret_key=ledger.screens.single_sign_on_key(),
            session_cookie=f"truing-openid-{app.state.cookie_tag}",
            path=options.prefix + openid.PATH,
            max_age=600,
            https_only=options.secure,
        )
    return Guard(app)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    stopping = asyncio.Event()
    checking = asyncio.create_task(_keep_checking(app, stopping))
    deadlines = asyncio.create_task(_keep_deadlines(app, stopping))
    yield
    stopping.set()
    await checking
    await deadlines


async def _keep_deadlines(app: FastAPI, stopping: asyncio.Event) -> None:
    """Give default answers as their deadlines fall, however seldom the loop turns."""
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), DEADLINE_SECONDS)
            return
        try:
            await run_in_threadpool(app.state.ledger.screens.watcher.apply_deadlines)
        except Exception:
            _log.exception("Deadlines could not be applied, and will be tried again.")


async def _keep_checking(app: FastAPI, stopping: asyncio.Event) -> None:
    """Turn the loop now and then on a timer. A failed turn is logged and never ends the server."""
    state = app.state
    while state.options.check_every and not stopping.is_set():
        try:
            await run_in_threadpool(state.ledger.check)
            state.metrics.last_check.set_to_current_time()
            await run_in_threadpool(state.ledger.screens.browsing.catch_up)
        except Exception:
            state.metrics.failed_checks.inc()
            _log.exception("The check failed, and will be tried again at its next turn.")
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), state.options.check_every)
