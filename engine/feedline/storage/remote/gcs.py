"""Google Cloud Storage."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from feedline._extras import require
from feedline.storage.remote.mounted import Mounted
from feedline.storage.remote.service import Stat
from feedline.storage.urls import split


class Gcs(Mounted):
    advice = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."

    def __init__(self) -> None:
        super().__init__()
        # The class that gcsfs gives by default would also ask a gRPC service about each bucket.
        self.files = require("gcsfs.core", "remote").GCSFileSystem(skip_instance_cache=True)

    def fetch(self, method: str, url: str, headers: Mapping[str, str]) -> Any:
        signed = {**headers, "Accept-Encoding": "gzip"}  # or it would unpack files, and ignore ranges
        self.trying(url, lambda: self.files.credentials.apply(signed))
        return self.send(method, self.files.url(url), signed)

    def stat(self, url: str) -> Stat | None:
        return self.stat_by_reading(url) if split(url)[2][-1:] not in ("", "/") else None

    def tag(self, response: Any) -> str:
        return str(response.headers.get("x-goog-generation", ""))

    def listed_tag(self, info: Mapping[str, Any]) -> str:
        return str(info.get("generation") or "")
