"""HTTP and HTTPS. The Hub and Google's buckets are read this way too."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from html import unescape
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, unquote, urljoin

from feedline._extras import require
from feedline.storage.faults import StorageError
from feedline.storage.remote.service import Entries, PassingError, Reply, Service, Stat, refusal, retried
from feedline.storage.urls import split, without_secrets
from feedline.storage.waiting import PROGRESS, at_once

_TIMEOUTS = (10, 30)
"""Seconds to connect, and without a byte."""
_CONNECTIONS, _KEPT_REQUESTS = 128, 2048
_LINK = re.compile(r"""<a\s[^<>]{0,2000}?href\s*=\s*(?:"([^"<>]*)"|'([^'<>]*)')""", re.IGNORECASE)
_RANGE = re.compile(r"bytes (?:(\d+)-(\d+)|\*)/(\d+|\*)")
_LARGEST_PAGE = 2**28
_DEEPEST = 32
"""A link on the server's disk can make its folders endless."""


class Web(Service):
    advice: ClassVar[str] = "A signed URL may have expired. A user name and password go in ~/.netrc."

    def __init__(self) -> None:
        self._requests = requests = require("requests", "remote")
        self._failures = (requests.RequestException, require("urllib3", "remote").exceptions.HTTPError)
        self._session = requests.Session()
        for start in ("http://", "https://"):
            self._session.mount(start, requests.adapters.HTTPAdapter(pool_maxsize=_CONNECTIONS))
        self._prepared = lru_cache(_KEPT_REQUESTS)(self._prepare)
        self._settings: dict[tuple[str, str], Any] = {}
        self._answered: set[tuple[str, str]] = set()

    def fetch(self, method: str, url: str, headers: Mapping[str, str]) -> Any:
        """The response about one of this service's files."""
        return self.send(method, url, headers)

    def tag(self, response: Any) -> str:
        found: str = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
        return found.removeprefix("W/").strip('"')

    def _prepare(self, method: str, url: str) -> Any:
        """It takes as long as sending does, mostly to look into ~/.netrc."""
        return self._session.prepare_request(
            self._requests.Request(method, url, {"Accept-Encoding": "identity"})
        )

    def send(self, method: str, url: str, headers: Mapping[str, str], body: Any = None) -> Any:
        host = split(url)[:2]
        try:
            if host not in self._settings:  # proxies and certificates, which are slow to look up
                self._settings[host] = self._session.merge_environment_settings(url, {}, True, None, None)
            prepared = self._prepared(method, url).copy()
            prepared.headers.update(headers)
            if body is not None:
                prepared.prepare_body(body, None)
            response = self._session.send(prepared, timeout=_TIMEOUTS, **self._settings[host])
        except self._requests.exceptions.SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                raise PassingError(
                    "the secure connection failed", most_retries=self._patience(host)
                ) from None
            reason = "the server's certificate is not trusted. Name your authority in REQUESTS_CA_BUNDLE."
            raise StorageError(reason, place=without_secrets(url)) from None
        except (ValueError, self._requests.TooManyRedirects):
            raise StorageError(
                "it leads to no valid address. Check it.", place=without_secrets(url)
            ) from None
        except self._failures as error:  # the library's text would quote the query
            raise PassingError(_cause(error), most_retries=self._patience(host)) from None
        self._answered.add(host)
        return response

    def _patience(self, host: tuple[str, str]) -> int | None:
        """A host that has never answered is more likely misspelt than busy."""
        return None if host in self._answered else 4

    def _require_success(self, response: Any, url: str) -> None:
        if not 200 <= response.status_code < 300:
            response.close()
            wait = response.headers.get("Retry-After", "")
            raise refusal(response.status_code, url, self.advice, float(wait) if wait.isdigit() else 0.0)

    def stat(self, url: str) -> Stat | None:
        if not split(url)[3]:  # a URL is signed for one method
            response = self.fetch("HEAD", url, {})
            _ = response.content  # frees the connection
            if response.status_code not in (400, 403, 405, 501):
                self._require_success(response, url)
                is_page = "html" in response.headers.get("Content-Type", "")
                if response.url.endswith("/") or (is_page and "." not in url.rpartition("/")[2]):
                    return None
                if (length := response.headers.get("Content-Length", "")).isdigit() and int(length):
                    return Stat(int(length), self.tag(response))
        return self.stat_by_reading(url)

    def stat_by_reading(self, url: str) -> Stat:
        reply = self.get(url, 0, 1)
        if reply.stop == 1:
            with suppress(PassingError):
                reply.read(1)  # frees the connection
        reply.close()
        return reply.stat

    def get(self, url: str, start: int, stop: int | None) -> Reply:
        response = self.fetch("GET", url, {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"})
        headers, tag = response.headers, self.tag(response)
        found = _RANGE.fullmatch(headers.get("Content-Range", ""))
        size = int(found[3]) if found and found[3] != "*" else None
        if response.status_code == 416:  # it starts past the end
            response.close()
            return Reply(Stat(0 if start == 0 else size, ""), start, start, lambda count: b"", bool)
        self._require_success(response, url)

        def read(count: int) -> bytes:
            try:
                data: bytes = response.raw.read1(count, decode_content=False)
            except self._failures as error:
                raise PassingError(_cause(error)) from None
            return data

        if response.status_code == 206:
            if not (found and found[1]):
                response.close()
                raise PassingError("the server did not say which bytes it sent")
            return Reply(Stat(size, tag), int(found[1]), int(found[2]) + 1, read, response.close)
        length = headers.get("Content-Length", "")
        size = int(length) if length.isdigit() else None
        marks_its_end = size is not None or response.raw.chunked
        return Reply(Stat(size, tag), 0, size, read, response.close, False, marks_its_end)

    def entries(self, url: str, deep: bool) -> Entries:
        protocol, host, path, query = split(url)
        root = f"{protocol}://{host}/{path}".rstrip("/") + "/"
        found: Entries = {}

        def below(folder: str) -> list[str]:
            page = root + quote(folder)
            names = retried(lambda: self._links(page, query), page)
            return [folder + name for name in names]

        folders = [""]
        for _ in range(_DEEPEST if deep else 1):
            names = [name for each in at_once(below, folders) for name in each]
            found.update(dict.fromkeys(names))
            PROGRESS.get()("Listing files", len(found), None)
            folders = [name for name in names if name.endswith("/")]
        if deep and folders:
            reason = f"its folders are nested past the limit of {_DEEPEST}. Name the files."
            raise StorageError(reason, place=without_secrets(root))
        return found

    def _links(self, page: str, query: str) -> set[str]:
        """The names on a folder's index page, and on the pages that its `Link: rel=next` header leads to."""
        names: set[str] = set()
        folder, seen = unquote(page), set()
        address = page + "?" * bool(query) + query
        while address.startswith("/".join(page.split("/")[:3]) + "/") and address not in seen:
            seen.add(address)
            with self.send("GET", address, {}) as response:
                self._require_success(response, page)
                if "html" not in response.headers.get("Content-Type", "html"):
                    raise FileNotFoundError(2, "It is not a folder", without_secrets(page))
                try:
                    content = response.raw.read(_LARGEST_PAGE + 1, decode_content=True)
                except self._failures as error:
                    raise PassingError(_cause(error)) from None
            if len(content) > _LARGEST_PAGE:
                reason = f"its listing is past the limit of {_LARGEST_PAGE:,} bytes. Name the files."
                raise StorageError(reason, place=without_secrets(page))
            for quoted in _LINK.findall(content.decode(errors="replace")):
                link = unquote(re.split("[?#]", urljoin(page, unescape("".join(quoted))))[0])
                if link.startswith(folder) and re.fullmatch(r"(?!\.\.?/?$)[^/]+/?", link[len(folder) :]):
                    names.add(link[len(folder) :])
            address = urljoin(address, response.links.get("next", {}).get("url", ""))
        return names

    def put(self, url: str, file: Path) -> None:
        with file.open("rb") as body, self.send("PUT", url, {}, body) as response:
            if response.status_code in (405, 501):
                reason = "the server takes no uploads. Write to a folder or a bucket."
                raise StorageError(reason, place=without_secrets(url))
            self._require_success(response, url)

    def delete(self, url: str) -> None:
        with self.send("DELETE", url, {}) as response:
            self._require_success(response, url)


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return "the server did not answer in time"
    detail = getattr(error, "strerror", None)
    return f"the connection failed ({detail})" if detail else "the connection was cut"
