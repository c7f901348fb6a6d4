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
_FAILED = SignInError("Single sign-on did not succeed. Try again; the server's log has the cause.")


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
        return await _refuse(request, _FAILED, repr(error))
    return onward


@router.get("/callback")
async def finish(request: Request) -> Response:
    """Check the provider's signed answer, and sign in the account that it names."""
    client = _client(request)
    provider: OpenId = request.app.state.options.openid
    try:
        subject, claims = await _identity(request, client, provider)
    except (AuthlibBaseError, JoseError, httpx2.HTTPError, KeyError, ValueError) as error:
        return await _refuse(request, _FAILED, repr(error))
    try:
        name = _account_name(claims, provider.claim)
        session = await run_in_threadpool(ledger_of(request).accounts.sign_in_as, name, subject)
    except SignInError as error:
        return await _refuse(request, error, f"{str(error)!r} Claims sent: {sorted(claims)}")
    return enter(request, session, request.session.pop("next", "/"))


def _client(request: Request) -> Any:
    if request.app.state.options.openid is None:
        raise HTTPException(404, "This server has no single sign-on. Sign in with a password.")
    return request.app.state.openid


async def _identity(request: Request, client: Any, provider: OpenId) -> tuple[str, dict[str, Any]]:
    """Give the provider's id for a person, and its claims about them.

    OpenID Connect Core 5.4 lets a provider keep these for its UserInfo endpoint. The two sources
    are never mixed, since one's `email_verified` says nothing of the other's `email`.
    """
    issuers = [provider.issuer.rstrip("/") + end for end in ("", "/")]
    expected = {
        "iss": {"essential": True, "values": issuers},
        "aud": {"essential": True, "value": provider.client_id},
    }
    token = await client.authorize_access_token(request, claims_options=expected)
    # Authlib fills this in from the ID token, and checks nothing if there is none.
    claims = signed = token["id_token"] and token["userinfo"]
    lacking = not signed.get(provider.claim) or (
        provider.claim == "email" and _verified(signed) is None
    )
    if lacking and (await client.load_server_metadata()).get("userinfo_endpoint"):
        fetched = await client.userinfo(token=token)  # Authlib checks that `sub` is the same
        claims = fetched if fetched.get(provider.claim) else signed
    return f"{signed['iss']} {signed['sub']}", claims


def _verified(claims: dict[str, Any]) -> bool | None:
    """Say whether the provider vouches for the email address, or None if it does not say."""
    for name in ("email_verified", "xms_edov"):  # the second is Microsoft Entra's
        if claims.get(name) is not None:
            return claims[name] in (True, "true")
    return None


def _account_name(claims: dict[str, Any], claim: str) -> str:
    if not claims.get(claim):
        raise SignInError(
            f"Your provider did not send your {claim}. Whoever runs Truing can have the provider "
            "send it, or choose another claim with `--openid-claim`."
        )
    if claim == "email" and _verified(claims) is None:
        raise SignInError(
            "Your provider does not say whether your email address is verified, which you cannot "
            "mend yourself. At Microsoft Entra, whoever runs Truing can add the optional claims "
            "`email` and `xms_edov` to the ID token. Elsewhere, they can choose a claim that "
            "users cannot edit, with `--openid-claim`."
        )
    if claim == "email" and not _verified(claims):
        raise SignInError("Your provider has not verified your email address. Verify it there.")
    return str(claims[claim])


async def _refuse(request: Request, error: SignInError, cause: str) -> Response:
    _log.warning("Single sign-on failed: %s", cause)
    return await run_in_threadpool(sign_in_form, request, error)
