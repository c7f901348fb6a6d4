"""Single sign-on through an OpenID Connect provider.

The provider says who someone is. An owner still says whether they have an account, and its roles.
"""

import logging
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from joserfc.errors import JoseError

from truing.accounts.credentials import SignInError
from truing.web.access import ledger_of, public_address
from truing.web.options import OpenId
from truing.web.sign_in import enter, sign_in_form

PATH = "/sign-in/openid"

router = APIRouter(prefix=PATH)
_log = logging.getLogger("truing")


def client_for(provider: OpenId) -> Any:
    """Give Authlib's client. It reads the provider's metadata at the first sign-in."""
    return OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256"},
    )


@router.get("")
async def start(request: Request, next: str = "/") -> Response:
    """Send the browser to the provider."""
    client = _client(request)
    request.session["next"] = next[:500]
    try:
        onward: Response = await client.authorize_redirect(
            request, f"{public_address(request)}{PATH}/callback"
        )
    except (httpx2.HTTPError, ValueError) as error:
        return sign_in_form(request, _failed(error))
    return onward


@router.get("/callback")
async def finish(request: Request) -> Response:
    """Check the provider's signed answer, and sign in the account that it names."""
    client = _client(request)
    provider: OpenId = request.app.state.options.openid
    issuers = [provider.issuer.rstrip("/") + end for end in ("", "/")]
    expected = {
        "iss": {"essential": True, "values": issuers},
        "aud": {"essential": True, "value": provider.client_id},
    }
    try:
        token = await client.authorize_access_token(request, claims_options=expected)
        # Authlib fills this in from the ID token, and checks nothing if there is none.
        identity = token["id_token"] and token["userinfo"]
    except (AuthlibBaseError, JoseError, httpx2.HTTPError, KeyError, ValueError) as error:
        return sign_in_form(request, _failed(error))
    try:
        session = await run_in_threadpool(
            ledger_of(request).accounts.sign_in_as,
            _account_name(identity, provider.claim),
            f"{identity['iss']} {identity['sub']}",
        )
    except SignInError as error:
        return sign_in_form(request, error)
    return enter(request, session, request.session.pop("next", "/"))


def _client(request: Request) -> Any:
    if request.app.state.options.openid is None:
        raise HTTPException(404, "This server has no single sign-on. Sign in with a password.")
    return request.app.state.openid


def _account_name(identity: dict[str, Any], claim: str) -> str:
    if not identity.get(claim):
        raise SignInError(f"Your provider did not send your {claim}. Tell whoever runs Truing.")
    if claim == "email" and identity.get("email_verified") not in (True, "true"):
        raise SignInError("Your provider has not verified your email address. Verify it there.")
    return str(identity[claim])


def _failed(error: Exception) -> SignInError:
    _log.warning("Single sign-on failed: %r", error)
    return SignInError("Single sign-on did not succeed. Try again; the server's log has the cause.")
