"""The Hugging Face Hub."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from feedline._extras import require
from feedline.storage.remote.mounted import Mounted
from feedline.storage.remote.service import Stat
from feedline.storage.urls import split

_KEPT_REDIRECTS = 4096


class Hub(Mounted):
    advice = "Check the repository's name. For a private or gated one, run `hf auth login` or set HF_TOKEN."

    def __init__(self) -> None:
        super().__init__()
        self._hub = require("huggingface_hub", "remote")
        self.files = self._hub.HfFileSystem(skip_instance_cache=True)
        self._redirects: dict[str, tuple[str, str]] = {}
        """Where the Hub last sent a file's reader, and the tag. The Hub limits how often it may be asked."""

    def fetch(self, method: str, url: str, headers: Mapping[str, str]) -> Any:
        if method == "GET" and (known := self._redirects.get(url)):
            response = self.send(method, known[0], headers)
            if response.ok:
                response.headers["X-Linked-Etag"] = known[1]
                return response
            response.close()  # it has expired
        found = self.trying(url, lambda: self.files.resolve_path(url))
        if hasattr(found, "repo_id"):
            where = {"repo_type": found.repo_type, "revision": found.revision}
            address = self._hub.hf_hub_url(found.repo_id, found.path_in_repo, **where)
        else:
            address = self.trying(url, lambda: self.files.url(url))
        token = self._hub.utils.get_token_to_send(self.files.token)
        response = self.send(
            method, address, {**headers, **({"Authorization": f"Bearer {token}"} if token else {})}
        )
        self._redirects.pop(url, None)
        if method == "GET" and response.ok and split(response.url)[1] != split(address)[1]:
            if len(self._redirects) > _KEPT_REDIRECTS:
                self._redirects.clear()
            self._redirects[url] = response.url, self.tag(response)
        return response

    def stat(self, url: str) -> Stat | None:
        self._redirects.pop(url, None)
        found = self.trying(url, lambda: self.files.resolve_path(url))
        return super().stat(url) if getattr(found, "path_in_repo", True) and not url.endswith("/") else None

    def tag(self, response: Any) -> str:
        linked = (each.headers.get("X-Linked-Etag") for each in (*response.history, response))
        return str(next(filter(None, linked), "")).removeprefix("W/").strip('"') or super().tag(response)

    def listed_tag(self, info: Mapping[str, Any]) -> str:
        return str(info["lfs"]["sha256"] if info.get("lfs") else info.get("blob_id", ""))
