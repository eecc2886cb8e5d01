"""Telling a URL from a path, and keeping its secrets out of messages."""

from __future__ import annotations

import re

from feedline.errors import PlanError

_PROTOCOLS = ("http", "https", "s3", "gs", "hf")
"""The only ones allowed. Some of fsspec's others, and its chains such as `zip::s3://`, run code or write."""
# Patterns stay text until they are needed: compiling them would slow down the import.
_URL = r"(?i)(?:[a-z]\w+::)*[a-z][a-z0-9+.-]+://"
_IN_TEXT = r"(?i)(https?://)(?:[^\s/]*@)?([^\s?'\"]*)(?:\?[^\s'\"]*)?"
_LOGIN = r"([^/]*//)[^/?#@\[:]*:(?!\d*(?:[/?#]|$))[^@\s]*@"
"""A name, and a password that may hold / ? or #, as AWS keys do. It is told from a port by its letters."""
_SIGNING = (
    r"(?i)(x-(amz|goog)-[^=]*|[^=]*(signature|token|accesskeyid|accessid)|sig|expires|policy|key-pair-id"
    r"|s[etpvr]|spr|sk(oid|tid|dutid|[tesv]))="
)


class Url(str):
    """The stored form of a path parameter that holds a URL."""

    __slots__ = ()


def is_url(value: object) -> bool:
    return isinstance(value, str) and "://" in value and re.match(_URL, value) is not None


def split(url: str) -> tuple[str, str, str, str]:
    """Its protocol, its host or bucket, its path and its query. Outside HTTP a `?` is a wildcard."""
    protocol, _, rest = url.partition("://")
    protocol, query = protocol.lower(), ""
    if protocol in ("http", "https"):
        rest, _, query = rest.partition("#")[0].partition("?")
    host, _, path = rest.partition("/")
    return protocol, host, path, query


def without_secrets(text: str) -> str:
    """A URL, or a message with URLs in it, less their queries and passwords."""
    if is_url(text):
        protocol, host, path, _ = split(_without_login(text))
        return f"{protocol}://{host.rpartition('@')[2]}{'/' * bool(path)}{path}"
    return re.sub(_IN_TEXT, r"\1\2", text)


def _without_login(url: str) -> str:
    return login[1] + url[login.end() :] if (login := re.match(_LOGIN, url)) else url


def unsigned(address: str) -> str:
    """What tells a file from others however often its URL is signed anew. It is for digests, not messages."""
    if not is_url(address):
        return address
    kept = [part for part in split(address)[3].split("&") if part and not re.match(_SIGNING, part)]
    return without_secrets(address) + "?" * bool(kept) + "&".join(kept)


def refuse_url(path: object, what: str) -> None:
    if is_url(path):
        reason = f"{what} must be on this machine, not at a URL. Give a local path."
        raise PlanError(reason, place=without_secrets(str(path)))


def checked(url: str) -> Url:
    protocol, host, path, _ = split(url)
    if protocol not in _PROTOCOLS or (protocol not in ("http", "https") and "::" in host + path):
        starts = ", ".join(f"{each}://" for each in _PROTOCOLS)
        raise PlanError(f"a URL must be a single one that starts with one of {starts}, not {protocol}://.")
    if "@" in host or _without_login(url) != url:
        raise PlanError(
            "a URL must not hold a user name or password, since documents and scripts would keep it. "
            "Put those for HTTP in ~/.netrc, and others where that service's own tools look for them."
        )
    if not host or "\\" in host:  # requests ends the host there, so the user would agree to another
        raise PlanError(f"the URL names no host or bucket after {protocol}://.")
    return Url(url)
