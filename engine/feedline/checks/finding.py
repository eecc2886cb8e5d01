"""What the checker reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from feedline.document.model.graph import Document
from feedline.errors import DocumentError
from feedline.plan import Map, Node

if TYPE_CHECKING:
    from feedline.dataset import Dataset

UNSAVED = "#"
"""Starts the ids that the checker gives to nodes that were built in Python."""
Severity: TypeAlias = Literal["warning", "advice"]
Edit: TypeAlias = Callable[[Document], Document]


@dataclass(frozen=True)
class Fix:
    """Call it on the dataset or document that was checked, and get the mended one.

    Give it all parts of a split at once, `train, val = fix(train, val)`, so that they stay apart.
    """

    title: str
    edit: Edit = field(compare=False, repr=False)

    @overload
    def __call__(self, checked: Document, /) -> Document: ...
    @overload
    def __call__(self, checked: Dataset, /) -> Dataset: ...
    @overload
    def __call__(self, checked: Dataset, other: Dataset, /, *more: Dataset) -> tuple[Dataset, ...]: ...
    def __call__(self, document: Any, *others: Any) -> Any:
        if not isinstance(document, Document):
            from feedline.checks.fixing import fixed_datasets

            mended = fixed_datasets(self, [document, *others])
            return mended if others else mended[0]
        try:
            return self.edit(document)
        except LookupError:
            raise DocumentError("the nodes that this fix is for have changed. Check again.") from None


@dataclass(frozen=True)
class Finding:
    rule: str
    """A stable name, such as "batch-before-shuffle"."""
    severity: Severity
    node: str
    """The name of the op at fault."""
    origin: str
    """Its id in a document, if it came from one."""
    message: str
    why: str
    details: tuple[str, ...] = ()
    """What was measured, a line each."""
    fix: Fix | None = field(default=None, compare=False)
    silenced: bool = False

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.origin or self.node}: {self.message} [{self.rule}]"]
        lines += [f"    {line}" for line in self.details]
        lines.append(f"  Why it matters: {self.why}")
        return "\n".join(lines + ([f"  Fix: {self.fix.title}."] if self.fix else []))


@dataclass(frozen=True)
class Mistake:
    """A kind of finding."""

    rule: str
    why: str
    severity: Severity = "warning"

    def at(
        self,
        node: Node,
        message: str,
        fix: Fix | None = None,
        details: Iterable[str] = (),
        *,
        advice: bool = False,
    ) -> Finding:
        severity = "advice" if advice else self.severity
        return Finding(self.rule, severity, name_of(node), node.origin, message, self.why, (*details,), fix)


def name_of(node: Node) -> str:
    return node.steps[0].name if isinstance(node, Map) else node.kind


def listed(items: Iterable[object], most: int = 5) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    names = list(dict.fromkeys(map(str, items)))
    if len(names) > most:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
