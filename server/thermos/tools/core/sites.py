"""Where a URL really leads, and what visiting it needs from the user."""

import asyncio
import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Literal

from attrs import frozen

from thermos.permissions.allowances import Use
from thermos.permissions.denials import Denials
from thermos.tools.core.approvals import SITE_GRANT
from thermos.tools.core.base import ApprovalRequirement, DeniedError, ToolError

if TYPE_CHECKING:
    from httpx2 import URL

Reach = Literal["public", "private", "loopback"]

_RESOLVE_SECONDS = 10
_HOST = re.compile(r"[a-z0-9_.:-]+")
_NAT64 = ip_network("64:ff9b::/96")


@frozen
class Site:
    url: "URL"
    addresses: tuple[str, ...]
    """Empty for a name that only the user's proxy can look up."""

    @property
    def reach(self) -> Reach:
        """One private address among public ones is enough to make it private."""
        kinds = set(map(reach_of, self.addresses))
        return kinds.pop() if len(kinds) == 1 else "private"

    def need(self, *, remember_loopback: bool = False) -> ApprovalRequirement:
        host = host_of(self.url)
        if self.reach == "public":
            return ApprovalRequirement(
                f"Visits {host}", SITE_GRANT + host, allowed_by=(Use("site", host),)
            )
        port = self.url.port or (443 if self.url.scheme == "https" else 80)
        server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if not self.addresses:
            return ApprovalRequirement(
                f"Only your proxy can tell whether {server} is private", even_on_auto=True
            )
        if self.reach == "private":
            where = ", ".join(self.addresses)
            return ApprovalRequirement(
                f"{server} is on a private network ({where})", even_on_auto=True
            )
        grant = SITE_GRANT + server if remember_loopback else None
        return ApprovalRequirement(f"{server} is on this computer", grant, even_on_auto=True)

    def covers(self, url: "URL") -> bool:
        """Whether approving this site approved the URL. Locally, each port is another service."""
        return host_of(url) == host_of(self.url) and (
            self.reach == "public" or url.port == self.url.port
        )


def reach_of(text: str) -> Reach:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped:
            address = address.ipv4_mapped
        elif address in _NAT64:
            inner = reach_of(str(IPv4Address(address.packed[-4:])))
            return "public" if inner == "public" else "private"
        elif address.sixtofour or address.teredo or address.is_site_local:
            return "private"
    if address.is_loopback or address.is_unspecified:
        return "loopback"
    is_public = address.is_global and not (address.is_multicast or address.is_reserved)
    return "public" if is_public else "private"


def host_of(url: "URL") -> str:
    """In ASCII, so that a look-alike name cannot pass for another."""
    return url.raw_host.decode().lower().removesuffix(".")


def parse_url(text: str) -> "URL":
    import httpx2

    try:
        url = httpx2.URL(text.strip())
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"That is not a valid URL: {error}") from error
    if url.scheme not in ("http", "https"):
        raise ToolError("The URL must start with http:// or https://.")
    if url.userinfo:
        raise ToolError("A URL with a user name or password is refused.")
    if not _HOST.fullmatch(host_of(url)) or not 0 <= (url.port or 0) <= 65535:
        raise ToolError("The URL has no valid host and port.")
    return url


def require_site_allowed(url: str, denials: Denials) -> None:
    """It looks nothing up, so that a denied site's DNS server hears nothing either."""
    import httpx2

    with suppress(httpx2.InvalidURL, ValueError):
        if rule := denials.of("site", host := host_of(httpx2.URL(url.strip()))):
            raise DeniedError(host, rule)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(each[4][0]) for each in found]


def proxy_for(url: "URL") -> str | None:
    """From the environment, or else the system's settings."""
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def check_site(text: str) -> Site:
    url = await asyncio.to_thread(parse_url, text)
    try:
        async with asyncio.timeout(_RESOLVE_SECONDS):
            addresses = await resolve(url.raw_host.decode())
    except (OSError, UnicodeError) as error:
        if await asyncio.to_thread(proxy_for, url):
            return Site(url, ())
        cause = str(error) or "the lookup timed out"
        raise ToolError(f"Could not find the host {host_of(url)}: {cause}") from error
    return Site(url, tuple(dict.fromkeys(addresses)))
