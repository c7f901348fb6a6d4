"""How one server runs. Everything about questions lives in the ledger instead."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from truing.errors import InputError


@dataclass(frozen=True, kw_only=True)
class OpenId:
    """An OpenID Connect provider. `claim` is the part of an identity that names an account."""

    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    claim: str = "email"

    def __post_init__(self) -> None:
        address = urlsplit(self.issuer)
        local = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
        if address.scheme != "https" and not local:
            raise InputError(
                f"The issuer {self.issuer!r} is not an https address, so anyone on the network "
                "could forge a sign-in. Use the provider's https address."
            )


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings of one server process."""

    public_url: str | None = None
    """The address that people type, where a proxy stands in front."""
    openid: OpenId | None = None
    check_every: float | None = None
    """Seconds between turns of the loop. None leaves them to someone else."""
    link_command: str = "truing users link NAME"
    """What the sign-in page tells an owner who is locked out to run."""
    rate_limit: int = 20_000
    """Requests a second for each token."""

    def __post_init__(self) -> None:
        address = urlsplit(self.public_url or "http://localhost")
        plain = re.fullmatch(r"(/[\w.~-]+)*/?", address.path, re.ASCII) and not address.query
        if address.scheme not in ("http", "https") or not address.netloc or not plain:
            raise InputError(
                f"The public address {self.public_url!r} must be a scheme, a host and perhaps a "
                "plain path, such as https://truing.example.com or https://example.com/truing."
            )

    @property
    def prefix(self) -> str:
        """The path under which the service runs, such as ``/truing``, or else nothing."""
        return urlsplit(self.public_url or "").path.rstrip("/")

    @property
    def secure(self) -> bool:
        """Whether browsers reach the server over TLS."""
        return (self.public_url or "").startswith("https:")
