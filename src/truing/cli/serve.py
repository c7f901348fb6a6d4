"""``truing serve``."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from truing.cli.ledger_options import pass_ledger

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger


@click.command()
@pass_ledger
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port to listen on; 0 takes any free one.",
)
@click.option(
    "--public-url",
    envvar="TRUING_PUBLIC_URL",
    show_envvar=True,
    metavar="URL",
    help="The address that people type, if a proxy stands in front. It may have a path. "
    "With https, cookies are sent only over TLS.",
)
@click.option(
    "--proxy",
    "proxies",
    multiple=True,
    metavar="ADDRESS",
    help="An address or network whose X-Forwarded-For is believed, besides loopback. Repeatable.",
)
@click.option(
    "--check-every",
    type=click.FloatRange(0, 10_080),
    default=15,
    show_default=True,
    metavar="MINUTES",
    help="How often to run `truing check`; 0 leaves that to you.",
)
@click.option(
    "--rate-limit",
    type=click.IntRange(1),
    default=20_000,
    show_default=True,
    metavar="N",
    help="Requests a second for each token.",
)
@click.option("--openid-issuer", metavar="URL", help="An OpenID Connect provider to sign in with.")
@click.option("--openid-client", metavar="ID", help="Truing's client id at that provider.")
@click.option(
    "--openid-secret",
    envvar="TRUING_OPENID_SECRET",
    show_envvar=True,
    help="The client's secret. Prefer the variable: other users can see a command line.",
)
@click.option(
    "--openid-claim",
    default="email",
    show_default=True,
    metavar="NAME",
    help="The claim that holds the name of a person's account.",
)
def serve(
    ledger: Ledger,
    host: str,
    port: int,
    public_url: str | None,
    proxies: tuple[str, ...],
    check_every: float,
    rate_limit: int,
    openid_issuer: str | None,
    openid_client: str | None,
    openid_secret: str | None,
    openid_claim: str,
) -> None:
    """Serve the API, the review screens and the dashboard.

    Applications need a token from `truing tokens add`, and people an account from
    `truing users add`. At a terminal, the first start makes a token and shows it. Several
    servers may share one ledger.
    """
    from truing.web.app import create_app
    from truing.web.options import OpenId, Options
    from truing.web.server import address_of, listen, run

    openid = None
    if openid_issuer and openid_client and openid_secret:
        openid = OpenId(
            issuer=openid_issuer,
            client_id=openid_client,
            client_secret=openid_secret,
            claim=openid_claim,
        )
    elif openid_issuer or openid_client:
        raise click.UsageError(
            "Single sign-on needs --openid-issuer, --openid-client and TRUING_OPENID_SECRET."
        )
    options = Options(
        public_url=public_url, openid=openid, check_every=check_every * 60, rate_limit=rate_limit
    )
    app, listener = create_app(ledger, options), listen(host, port)
    url = address_of(listener)
    click.echo(f"Serving {ledger.location} at {url}")
    _say_what_is_next(ledger, public_url or url)
    if host not in ("127.0.0.1", "::1", "localhost") and not options.secure:
        click.echo(
            "Warning: other machines can reach this server without TLS, which exposes passwords "
            "and tokens. Put a TLS proxy in front, and give its address as --public-url.",
            err=True,
        )
    run(app, listener, proxies)


def _say_what_is_next(ledger: Ledger, url: str) -> None:
    from truing.accounts.tokens import sample_call

    if not ledger.questions():
        click.echo(
            "It has no questions yet. Describe them in truing.toml, and run: truing configure"
        )
    # Only a person may be shown a token: any other output is likely to be kept as a log.
    if not ledger.accounts.tokens() and sys.stdout.isatty():
        token = ledger.accounts.add_token("first", by="truing serve")
        click.echo(
            "Applications need a token. Here is one named first, which is shown only this once:\n"
            f"  {sample_call(url, token, 'decide')}"
        )
    elif not ledger.screens.tokens_in_use():
        click.echo("No application can call it yet. Run: truing tokens add NAME")
    if not ledger.accounts.users():
        server = "" if url == "http://127.0.0.1:8000" else f" --server {url}"
        click.echo(f"Nobody can sign in yet. Run: truing users add NAME --role owner{server}")
