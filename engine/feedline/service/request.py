"""What every request is made of."""

from __future__ import annotations

import re
import traceback
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeAlias, TypeVar, get_args, get_origin

from feedline.document.model.catalog import title_of
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline.ops.stored_function import failing_line

if TYPE_CHECKING:
    from feedline.service.job import Job

Reply = TypeVar("Reply")
Outcome: TypeAlias = Literal["progress", "result", "error", "cancelled"]
"""A request sends any number of the first, and then exactly one of the others."""
_NUMBERS = count(1)


class Request(Generic[Reply]):
    """Subclass it as a frozen dataclass in `feedline.service.requests`, and write `answer`.

    Its fields, its reply and its reports may cross a pipe, so they are plain data with true annotations.
    """

    reports: ClassVar[Any] = None
    """The type of what `answer` passes to `job.report`."""

    def answer(self, job: Job) -> Reply:
        """It runs on a thread of the engine, which may be on another machine."""
        raise NotImplementedError

    @classmethod
    def reply_type(cls) -> Any:
        bases = (base for each in cls.__mro__ for base in vars(each).get("__orig_bases__", ()))
        return next(get_args(base)[0] for base in bases if issubclass(get_origin(base), Request))

    @classmethod
    def outcome_types(cls) -> dict[str, Any]:
        """What each Outcome carries."""
        progress = Activity if cls.reports is None else cls.reports | Activity
        return {"progress": progress, "result": cls.reply_type(), "error": EngineError, "cancelled": None}


class FileRequest(Request[Reply]):
    """One that needs no document, only the files of the engine's machine."""

    def perform(self) -> Reply:
        raise NotImplementedError

    def answer(self, job: Job) -> Reply:
        return self.perform()


@dataclass(frozen=True)
class Activity:
    """Any request may report it as progress, while it lists or indexes files."""

    doing: str
    done: int
    total: int | None


@dataclass(frozen=True)
class Target:
    """Whose rows to look at."""

    node: str
    port: str | None = None
    output: str | None = None
    """The Output whose seed and passes apply, if the node leads to it."""
    epoch: int = 0


@dataclass(eq=False)
class EngineError(FeedlineError):
    """Any error, as the editor gets it."""

    reason: str
    node: str = ""
    origin: str = ""
    place: str = ""
    line: int | None = None
    """The line at fault in a Python node's code."""
    is_fault: bool = True
    """False where the node is fine, and merely gives no rows."""
    is_lost: bool = False
    """No node is at fault: the engine did not answer."""

    @classmethod
    def of(cls, error: BaseException, quiet: bool = False) -> EngineError:
        """Another kind of exception is a bug in Feedline or a plugin, whose traceback belongs in a report."""
        if isinstance(error, cls):
            return error
        if not isinstance(error, FeedlineError):
            if not quiet:
                traceback.print_exception(error)
            return cls(f"unexpected {type(error).__name__}: {error}")
        named = re.fullmatch(r"line (\d+)", error.place)
        line = int(named[1]) if named else failing_line(error)
        return cls(error.reason, error.node, error.origin, error.place, line)


def sentence(error: FeedlineError) -> str:
    """The file or line, and the reason. The node is left out, since this is shown on it."""
    return ": ".join(filter(None, (error.place, error.reason)))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One version of the document. The engine keeps what it built of it for as long as this object lives."""

    document: Document
    trusted: bool = True
    generation: int = 0
    """A higher one makes the engine forget what it has read."""
    number: int = field(default_factory=lambda: next(_NUMBERS))

    def title(self, node: str) -> str:
        return title_of(self.document.nodes[node]) if node in self.document.nodes else ""

    def explain(self, target: Target, error: EngineError) -> tuple[str, bool]:
        """Why a node shows nothing, and whether that is a fault."""
        if error.is_lost:
            return error.reason, False
        if not error.is_fault:
            return f"{self.title(target.node)} gives no rows. Select a node that gives a dataset.", False
        culprit = self.title(error.origin) or error.node or self.title(target.node)
        lead = (
            f"{culprit}, upstream, has a problem.\n"
            if error.origin not in ("", target.node)
            else f"{culprit}: "
        )
        node = self.document.nodes.get(error.origin)
        is_bad_image = bool(error.place) and node is not None and node.type == "Decode"
        advice = "\nThe Audit panel finds all unreadable images, and can leave them out." * is_bad_image
        return lead + sentence(error) + advice, True


NO_DOCUMENT = Snapshot(Document(), generation=-1)
