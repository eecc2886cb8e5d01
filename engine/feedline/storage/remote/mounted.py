"""Services whose library lists and writes, while the reading goes over plain HTTP."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from feedline.storage.faults import StorageError
from feedline.storage.remote.service import Entries, PassingError, Stat, refusal, retried
from feedline.storage.remote.web import Web
from feedline.storage.urls import split
from feedline.storage.waiting import PROGRESS


class Mounted(Web):
    files: Any
    """Its fsspec file system."""

    @abstractmethod
    def listed_tag(self, info: Mapping[str, Any]) -> str:
        """It must equal the `tag` of a response about the same content."""

    def trying(self, url: str, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Exception as error:  # the library's text may quote a token
            cause = error.__cause__ or error
            status = getattr(getattr(cause, "response", None), "status_code", getattr(error, "code", None))
            if isinstance(status, int):
                raise refusal(status, url, self.advice) from None
            if isinstance(error, FileNotFoundError | PermissionError) or "Forbidden" in str(error):
                raise refusal(
                    404 if isinstance(error, FileNotFoundError) else 403, url, self.advice
                ) from None
            reason = f"it failed with {type(error).__name__}"
            if isinstance(error, ValueError | NotImplementedError):
                raise StorageError(f"{reason}. Check the address. {self.advice}", place=url) from None
            raise PassingError(reason, most_retries=4) from None

    def entries(self, url: str, deep: bool) -> Entries:
        root = "/".join(split(url)[1:3]).rstrip("/")

        def listed() -> list[Mapping[str, Any]]:
            self.files.invalidate_cache(root)
            return list(
                self.files.find(root, detail=True).values() if deep else self.files.ls(root, detail=True)
            )

        PROGRESS.get()("Listing files", 0, None)
        found: Entries = {}
        for info in retried(lambda: self.trying(url, listed), url):
            if name := info["name"][len(root) :].strip("/"):
                is_folder = info["type"] == "directory" or info["name"].endswith("/")
                found[name + "/" * is_folder] = (
                    None if is_folder else Stat(info["size"], self.listed_tag(info))
                )
        return found

    def put(self, url: str, file: Path) -> None:
        self.trying(url, lambda: self.files.put_file(str(file), url))

    def delete(self, url: str) -> None:
        self.trying(url, lambda: self.files.rm_file(url))  # `rm` would take a [ for a wildcard
