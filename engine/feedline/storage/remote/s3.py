"""Amazon S3, and the services that speak its protocol."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from feedline._extras import require
from feedline.storage.faults import StorageError
from feedline.storage.remote.service import Entries, PassingError, Reply, Service, Stat, refusal, retried
from feedline.storage.urls import split
from feedline.storage.waiting import PROGRESS

_ADVICE = "Check the credentials that the AWS tools use: AWS_PROFILE, AWS_ACCESS_KEY_ID or ~/.aws."
_ADVICE_BY_CODE = {
    "InvalidObjectState": "The file is in an archive, such as Glacier. Restore it first.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
}


class S3(Service):
    """s3fs finds the credentials, region and endpoint. Its calls are used bare, for each reply's ETag."""

    def __init__(self) -> None:
        self._s3fs, self._fsspec = require("s3fs", "remote"), require("fsspec", "remote")
        self._errors = require("botocore.exceptions", "remote")
        self._files = self._connected()
        self._uploader = cache(self._connected_for_uploads)

    def _connected(self, **options: Any) -> Any:
        config = {"max_pool_connections": 1024, "retries": {"total_max_attempts": 2}}
        config |= self._fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        files = self._s3fs.S3FileSystem(
            config_kwargs=config, use_listings_cache=False, skip_instance_cache=True, **options
        )
        files.retries = 1  # its five tries would multiply with ours
        return files

    def _connected_for_uploads(self, anon: bool) -> Any:
        """A part of a large upload is worth trying again by itself."""
        files = self._connected(anon=anon)
        files.retries = self._s3fs.S3FileSystem.retries
        return files

    def _trying(self, url: str, call: Callable[[Any], Any]) -> Any:
        files = self._files
        try:
            return call(files)
        except Exception as error:  # the library's text may quote a key
            if files.anon or not isinstance(error, self._errors.NoCredentialsError):
                raise self._translated(error, url) from None
        if files is self._files:
            self._files = self._connected(anon=True)  # the bucket may be public
        return self._trying(url, call)

    def _translated(self, error: Exception, url: str) -> Exception:
        errors, reply = self._errors, getattr(error.__cause__ or error, "response", None)
        if isinstance(reply, dict) and (status := reply.get("ResponseMetadata", {}).get("HTTPStatusCode")):
            return _refusal(status, str(reply.get("Error", {}).get("Code")), url)
        if isinstance(error, FileNotFoundError | PermissionError):
            return refusal(404 if isinstance(error, FileNotFoundError) else 403, url, _ADVICE)
        if isinstance(error, errors.EndpointConnectionError):
            return PassingError("the endpoint cannot be reached", most_retries=4)
        in_transit = (errors.HTTPClientError, errors.ConnectionError, errors.IncompleteReadError)
        if isinstance(error, errors.BotoCoreError) and not isinstance(error, in_transit):
            return StorageError(
                f"it failed with {type(error).__name__}. Check the address. {_ADVICE}", place=url
            )
        return PassingError(f"the connection failed ({type(error).__name__})")

    def _call(self, method: str, url: str, **arguments: Any) -> Any:
        bucket = split(url)[1]
        return self._trying(
            url, lambda files: files.call_s3(method, Bucket=bucket, **files.req_kw, **arguments)
        )

    def stat(self, url: str) -> Stat | None:
        if not (key := split(url)[2]) or key.endswith("/"):
            return None
        try:
            found = self._call("head_object", url, Key=key)
        except StorageError:  # a policy may allow only what lies below the prefix
            if self._has_keys_below(url):
                return None
            raise
        if not found["ContentLength"] and self._has_keys_below(url):  # some tools mark a folder so
            return None
        return Stat(found["ContentLength"], _tag(found))

    def _has_keys_below(self, url: str) -> bool:
        with suppress(StorageError):
            return self.is_folder(url)
        return False

    def is_folder(self, url: str) -> bool:
        try:
            page = retried(partial(self._call, "list_objects_v2", url, Prefix=_prefix(url), MaxKeys=1), url)
        except FileNotFoundError:
            return False
        return bool(page.get("Contents")) or not _prefix(url)

    def entries(self, url: str, deep: bool) -> Entries:
        prefix = _prefix(url)
        arguments = {"Prefix": prefix} if deep else {"Prefix": prefix, "Delimiter": "/"}
        found: Entries = {}
        while True:
            page = retried(partial(self._call, "list_objects_v2", url, **arguments), url)
            found.update((each["Prefix"][len(prefix) :], None) for each in page.get("CommonPrefixes", ()))
            for each in page.get("Contents", ()):
                if name := each["Key"][len(prefix) :]:
                    found[name] = Stat(each["Size"], _tag(each))
            PROGRESS.get()("Listing files", len(found), None)
            if not page.get("IsTruncated"):
                return found
            arguments["ContinuationToken"] = page["NextContinuationToken"]

    def get(self, url: str, start: int, stop: int | None) -> Reply:
        wanted = f"bytes={start}-{'' if stop is None else stop - 1}"
        try:
            found = self._call("get_object", url, Key=split(url)[2], Range=wanted)
        except EOFError:
            return Reply(Stat(0 if start == 0 else None, ""), start, start, lambda count: b"", bool)
        body, length, loop = found["Body"], found["ContentLength"], self._files.loop
        is_ranged = "ContentRange" in found
        start, size = (start, int(found["ContentRange"].rpartition("/")[2])) if is_ranged else (0, length)

        def read(count: int) -> bytes:
            data: bytes = self._trying(url, lambda files: self._fsspec.asyn.sync(loop, body.read, count))
            return data

        async def closing() -> None:
            if (closed := body.close()) is not None:  # a coroutine in some versions
                await closed

        def close() -> None:
            loop.call_soon_threadsafe(lambda: loop.create_task(closing()))

        return Reply(Stat(size, _tag(found)), start, start + length, read, close, is_ranged)

    def put(self, url: str, file: Path) -> None:
        self._trying(url, lambda files: self._uploader(files.anon).put_file(str(file), url))

    def delete(self, url: str) -> None:
        self._call("delete_object", url, Key=split(url)[2])


def _refusal(status: int, code: str, url: str) -> Exception:
    """S3 answers 400 to an expired token and to a slow upload as well, and names no code for a HEAD."""
    if status == 416:
        return EOFError()
    if code == "RequestTimeout":
        return PassingError("the upload was too slow")
    if status in (400, 403):
        named = f"{status} {code}" if code.isalpha() else status
        reason = f"the server refuses access ({named}). {_ADVICE_BY_CODE.get(code, _ADVICE)}"
        return StorageError(reason, place=url)
    return refusal(status, url, _ADVICE)


def _tag(found: dict[str, Any]) -> str:
    return str(found.get("ETag", "")).strip('"')


def _prefix(url: str) -> str:
    return (split(url)[2].rstrip("/") + "/").lstrip("/")
