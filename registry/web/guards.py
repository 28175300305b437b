"""Which requests are answered, and the headers that every reply carries."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from flask import Response, request
from werkzeug.exceptions import BadRequest, Forbidden

from registry.format.settings import LOOPBACK
from registry.web.site import site

POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'"
)
_HEADERS = [
    ("Content-Security-Policy", f"{POLICY}; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "same-origin"),
]
_READS = ("GET", "HEAD", "OPTIONS")
_CORS = [
    ("Access-Control-Allow-Origin", "*"),
    ("Access-Control-Expose-Headers", "ETag, Link, X-Registry-Commit"),
]
_PREFLIGHT = [
    ("Access-Control-Allow-Methods", "GET, HEAD"),
    ("Access-Control-Allow-Headers", "If-None-Match"),
]
_FORWARDING = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP")


def check_request() -> None:
    """Another site's name can be pointed at this address, and its pages can post to it."""
    name = _host_name(request.host)
    known = name in LOOPBACK or _address(name) or name in site().config.hosts
    if not known and not (name and name == urlsplit(site().settings().base_url or "").hostname):
        raise BadRequest(
            "This server does not answer to that host name. Its maintainer lists names with "
            "--allow-host, REGISTRY_HOSTS or baseUrl."
        )
    if request.method not in _READS and _cross_site():
        raise Forbidden("That was sent from another site. Use this site's own form.")


def add_headers(response: Response) -> Response:
    extra = _PREFLIGHT if request.method == "OPTIONS" else []
    response.headers.extend(_HEADERS + (_CORS + extra if request.method in _READS else []))
    return response


def submissions_open() -> bool:
    if (chosen := site().config.submissions) is not None:
        return chosen
    sender = _address(request.remote_addr or "")
    forwarded = any(name in request.environ for name in _FORWARDING)
    return bool(
        sender and sender.is_loopback and _host_name(request.host) in LOOPBACK and not forwarded
    )


def client() -> str:
    """Whose share a request uses. An IPv6 customer has a whole /64."""
    address = _address(request.remote_addr or "")
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), 64), strict=False))
    return str(address)


def _cross_site() -> bool:
    """A browser sends one of these headers with a post. A script sends neither, and may post."""
    if (fetched_from := request.headers.get("Sec-Fetch-Site")) is not None:
        return fetched_from not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].lower() != request.host.lower()


@lru_cache(maxsize=256)
def _host_name(host: str) -> str:
    try:
        parts = urlsplit(f"//{host}")
        return (parts.hostname or "") if parts.netloc == host and "@" not in host else ""
    except ValueError:
        return ""


@lru_cache(maxsize=256)
def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
