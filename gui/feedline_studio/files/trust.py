"""Deciding whether the code in the document may run, and its hosts be contacted."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from PySide6.QtCore import QObject

from feedline._wording import some
from feedline.document.files.loading import code_of
from feedline.document.model.catalog import new_node, node_type, title_of
from feedline.document.model.graph import DocNode, Document
from feedline.document.model.hosts import hosts_of
from feedline.document.model.values import strings_in
from feedline_studio import settings
from feedline_studio.banner import Banner
from feedline_studio.editing.session import Session

_HOST = "\0host "
"""No code that runs can start so."""


@cache
def _starter_code(kind: str) -> frozenset[str]:
    return frozenset(code_of(new_node(Document(), kind)))


def _code_and_files(node: DocNode) -> frozenset[str]:
    """A function's name stands for other code in another file."""
    code = code_of(node)
    files = strings_in(node.params, node_type(node.type).params, "path") if code else []
    return frozenset([*code, *files, *(_HOST + host for host in hosts_of(node))])


class Trust(QObject):
    """The session is trusted while all its code was typed here or approved, however the rest got in.

    Create it before anything that builds the document, so that it is the first to hear of a change.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._approved: set[str] = set()
        self._typing = False
        self._code: Mapping[str, tuple[DocNode, frozenset[str]]] = {}
        session.document_changed.connect(self._review)
        session.trusted_changed.connect(self._granted)

    def open(self, document: Document, path: Path | None, trusted: bool = False) -> None:
        """Put a document into the session. A file that was trusted stays so until its code changes."""
        code = self._scan(document)
        trusted = trusted or (path is not None and self._digest(path, code) in settings.trusted_code())
        self._approved = code if trusted else set()
        self._session.reset(document, path, trusted or not self.suspects())

    def suspects(self) -> list[str]:
        """The nodes whose code or hosts are not trusted."""
        return [key for key, (_, code) in self._code.items() if not code <= self._approved]

    def waiting(self) -> tuple[list[str], list[str]]:
        """The nodes with code that is not approved, and the hosts that are not."""
        asked = {key: code - self._approved for key, (_, code) in self._code.items()}
        hosts = {each for own in asked.values() for each in own if each.startswith(_HOST)}
        return [key for key, own in asked.items() if own - hosts], sorted(h[len(_HOST) :] for h in hosts)

    @contextmanager
    def typing(self) -> Iterator[None]:
        """Edits made inside are the user's own. Touching someone else's code does not make it so."""
        self._typing = self._session.trusted
        try:
            yield
        finally:
            self._typing = False

    def remember(self) -> None:
        """Call it when the document is the same as its file."""
        code, path = self._scan(self._session.document), self._session.path
        if code and path is not None and self._session.trusted:
            settings.remember_trust(self._digest(path, code))

    def _digest(self, path: Path, code: set[str]) -> str:
        place = f"{host}:{path}" if (host := self._session.disk.host) else str(path)
        return hashlib.sha256(json.dumps([place, sorted(code)]).encode()).hexdigest()

    def _scan(self, document: Document) -> set[str]:
        known = self._code
        self._code = {
            key: known[key] if key in known and known[key][0] is node else (node, _code_and_files(node))
            for key, node in document.nodes.items()
        }
        return {source for _, code in self._code.values() for source in code}

    def _review(self) -> None:
        known = self._code
        code = self._scan(self._session.document)
        if self._typing:
            self._approved |= code
        for key, (node, own) in self._code.items():
            if own and key not in known:
                self._approved |= _starter_code(node.type)
        self._session.set_trusted(not self.suspects())

    def _granted(self, trusted: bool) -> None:
        if trusted:
            self._approved |= self._scan(self._session.document)


def _shown(host: str) -> str:
    """A long name loses its middle, since its end says whose it is."""
    short = host if len(host) <= 70 else f"{host[:20]}…{host[-49:]}"
    return "the Hugging Face Hub" if host == "hf://" else short


class TrustBanner(Banner):
    def __init__(self, session: Session, trust: Trust) -> None:
        super().__init__()
        self._session, self._trust = session, trust
        session.document_changed.connect(self._update)
        session.trusted_changed.connect(self._update)

    def _update(self) -> None:
        if self._session.trusted:
            self.hide()
            return
        nodes, hosts = self._trust.waiting()
        named = some([title_of(self._session.document.nodes[key])[:40] for key in nodes], 3)
        places = some([_shown(host) for host in hosts], 3)
        if hosts and not nodes:
            self.say(
                f"This pipeline reads data from {places}, with any credentials that you have there. "
                "Nothing is contacted until you allow it.",
                {"Show the source": self._show_next, "Allow and read": self._grant},
            )
            return
        self.say(
            f"This pipeline {f'reads data from {places}, and ' * bool(hosts)}"
            f"holds Python code ({named}), which can do anything that you can. "
            "It stays off until you trust it; the rest previews.",
            {"Show the code": self._show_next, "Trust and run": self._grant},
        )

    def _show_next(self) -> None:
        suspects, current = self._trust.suspects(), self._session.current
        if suspects:
            place = suspects.index(current) + 1 if current in suspects else 0
            self._session.reveal(suspects[place % len(suspects)])

    def _grant(self) -> None:
        self._session.set_trusted(True)
        if self._session.undo_stack.isClean():
            self._trust.remember()
