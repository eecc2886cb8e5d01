"""The cache: a pass of epoch 0, kept under a digest of everything that went into it."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import shutil
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from feedline.data import Chunk
from feedline.data.chunk import SOURCE
from feedline.errors import DataError
from feedline.formats import cache_file
from feedline.notices import Notice
from feedline.plan import ENDLESS, Cache, Node, walk
from feedline.plan.deferring import ReadReferences
from feedline.plan.node import inferred
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Operator, Replaying, after, gathered, rows_in_a_run
from feedline.runtime.resume.fingerprint import Fingerprint
from feedline.storage import Location
from feedline.storage.atomic import FileInUseError, atomic_path, write_atomically
from feedline.storage.versions import file_version


class _PrivateFolder:
    """A name for a folder, which is removed with this object."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / f"private-{secrets.token_hex(8)}"
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked worker
        shutil.rmtree(folder, ignore_errors=True)


class CacheOperator(Replaying[Cache], runs=Cache):
    """Only a whole pass is kept.

    A function that counts its calls has another digest after the pass than before it, though its results are
    the same, so the rows are filed under both.
    """

    def __init__(self, node: Cache, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self._last_source = len(context.sources)
        self._files_read = context.files_read = {} if context.files_read is None else context.files_read

    @inferred
    def _fingerprint(self) -> Fingerprint:
        return Fingerprint(self.node.input, strict=True)

    @property
    def _key(self) -> str:
        return self._key_of(self._fingerprint)

    def _key_of(self, digest: Fingerprint, details: bool = True) -> str:
        options = self.context.options
        may_draw = any(node.is_random or isinstance(node, ReadReferences) for node in walk(self.node.input))
        text = f"{digest.data} {digest.code} {options.seed if may_draw else None} {options.on_error}"
        return hashlib.sha256((text + digest.details * details).encode()).hexdigest()[:32]

    def _key_after_filling(self) -> str:
        """Only a change in functions is harmless: a file edited meanwhile must not be taken as read."""
        if not self._fingerprint.has_code:
            return self._key
        now = Fingerprint(self.node.input, strict=True)
        return self._key_of(now) if now.data == self._fingerprint.data else self._key

    def whole_pass(self, iteration: Iteration) -> Iterator[Chunk]:
        if self.node.input.size == ENDLESS:
            return self.input.chunks(Iteration())  # it could never be whole, and would only fill the memory
        if self._has_changed_files:
            return self.input.chunks(Iteration())  # the source says so, as it would without a cache
        if self.node.directory is None:
            return self._from_memory()
        return self._from_disk(self._folder(Path(self.node.directory)))

    @inferred
    def _has_changed_files(self) -> bool:
        """Since the sources were opened. Looked at once in a run."""
        sources = self.context.sources[: self._last_source]
        files = (file for source in sources for file in source.reader.files())
        return any(isinstance(file, Location) and file.has_changed() for file in files)

    def _folder(self, directory: Path) -> Path:
        """Rows that cannot be told from another pipeline's go where only this dataset finds them."""
        if not (unknown := self._fingerprint.unknown):
            return directory
        message = (
            f"a function before it uses a {unknown[0]}, whose content cannot be read, so its rows are kept "
            "only while this dataset lives. To keep them longer, make that object inside the function."
        )
        self.context.skip_log.notices.add("unknown", Notice(message, self.node.kind, self.node.origin))
        assert self.node.memory is not None
        return Path(self.node.memory.setdefault("folder", _PrivateFolder(directory)).path)

    def _from_memory(self) -> Iterator[Chunk]:
        memory = self.node.memory
        assert memory is not None
        kept, files = memory.get(self._key, (None, {}))
        if kept is not None and self._are_unchanged(files):
            for rows in kept:
                step = rows_in_a_run(rows)
                yield from (self._renumbered(rows.slice(s, s + step), 1) for s in range(0, len(rows), step))
            return
        parts = []
        for chunk in self.input.chunks(Iteration()):
            parts.append(self._renumbered(chunk, -1))
            yield chunk
        entry = [] if (rows := gathered(parts)) is None else [rows], self._files_read.copy()
        memory.clear()
        memory.update({self._key: entry, self._key_after_filling(): entry})

    def _from_disk(self, folder: Path) -> Iterator[Chunk]:
        """`KEY.json` names the file with the rows, and the files that they were made from."""
        given, index = 0, folder / f"{self._key}.json"
        if self._fingerprint.names_suffice and not index.exists():  # release 0.1 may have written it
            index = folder / f"{self._key_of(self._fingerprint, details=False)}.json"
        # Missing, stale or damaged: it is made again, and the pass goes on where it was.
        with suppress(DataError, OSError, ValueError, KeyError, TypeError):
            entry = json.loads(index.read_bytes())
            if self._are_unchanged(dict(entry["files"])):
                for chunk in cache_file.read_chunks(folder / Path(entry["rows"]).name):
                    yield self._renumbered(chunk, 1)
                    given += len(chunk)
                return
        if given:
            # Windows cannot replace the damaged file while it is mapped, so the next run must not map it.
            with suppress(OSError):
                index.unlink()
        try:
            yield from after(self._written(folder / f"{self._key}.rows"), given)
            entry = {"rows": f"{self._key}.rows", "files": self._files_read.copy()}
            for key in {self._key, self._key_after_filling()}:
                write_atomically(folder / f"{key}.json", json.dumps(entry).encode())
        except FileInUseError:
            return  # another run is reading its own copy, and this pass has given all its rows
        except OSError as error:
            raise DataError(f"the cache cannot be written: {error.strerror}.", place=str(folder)) from None

    def _are_unchanged(self, files: dict[str, str]) -> bool:
        """Looked at once in a run. A cache further on depends on these files too."""
        if not files.items() <= self._files_read.items():
            if any(file_version(file) != version for file, version in files.items()):
                return False
            self._files_read.update(files)
        return True

    def _written(self, path: Path) -> Iterator[Chunk]:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as partial, partial.open("wb") as file:
            file.write(cache_file.MAGIC)
            for chunk in self.input.chunks(Iteration()):
                cache_file.write_chunk(file, self._renumbered(chunk, -1))
                yield chunk
            cache_file.write_chunk(file, None)

    def _renumbered(self, chunk: Chunk, direction: int) -> Chunk:
        """Sources are numbered within a tree, so kept rows count theirs back from this cache."""
        tags = chunk.tags.copy()
        tags[:, SOURCE::2] += np.where(tags[:, SOURCE + 1 :: 2] < 0, 0, direction * self._last_source)
        return Chunk(chunk.columns, tags, tags[:, :0])
