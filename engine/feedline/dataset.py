"""The fluent Dataset. Each method adds one node to a frozen plan; nothing runs until it is iterated."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeAlias

import numpy as np

from feedline import plan as nodes
from feedline.data import Role, Schema
from feedline.errors import PlanError, UnknownLengthError
from feedline.ops import PathLike, Transform
from feedline.passes import Pass
from feedline.passes.order import default_passes, pass_named, switched
from feedline.passes.pipeline import Pipeline
from feedline.plan.argument_hints import with_argument_hints
from feedline.plan.chaining import steps_for
from feedline.plan.samplers import Sampler
from feedline.roles import role_of
from feedline.runtime import probing
from feedline.runtime.run import Run, SkippedRow

if TYPE_CHECKING:
    from feedline.checks import Finding
    from feedline.transforms.text.vocab import SentencePieceVocab, Vocab

Function: TypeAlias = Callable[..., Any]
Names: TypeAlias = str | Sequence[str] | None
Scalar: TypeAlias = bool | int | float | str


class _NoIndexError(TypeError, AttributeError):
    pass


class _NoIndex:
    """`ds[0]` gets advice, while `hasattr` still tells MindSpore and others that there is no index."""

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise _NoIndexError(
            "a dataset has no index. Write next(iter(ds)) for the first row, or ds.skip(i).take(n)."
        )


class Dataset:
    """Rows, as dicts of arrays. Get one from a source such as `image_folder`, or from `load`."""

    def __init__(self, pipeline: Pipeline, chosen: Iterable[str] = ()) -> None:
        self._pipeline = pipeline
        self._chosen = frozenset([*chosen, *pipeline.options.arguments()])  # options set on purpose
        self._epoch = 0
        self._skipped: Callable[[], list[SkippedRow]] = list

    def _then(self, node: nodes.Node) -> Dataset:
        return Dataset(self._pipeline.over(node.over(self.plan)), self._chosen)

    # Transforming rows

    @with_argument_hints
    def map(
        self,
        operations: Transform | Function | Sequence[Transform | Function],
        columns: Names = None,
        output_columns: Names = None,
        *,
        pure: bool = False,
        processes: bool = False,
        stream: int | None = None,
    ) -> Dataset:
        """Apply transforms or functions, in order, to these columns of each row.

        `pure`, `processes` and `stream` are for the functions among them: see `transforms.Python`.
        """
        settings = {"pure": pure, "processes": processes, "stream": stream}
        return self._then(nodes.Map(steps_for(operations, _names(columns), _names(output_columns), settings)))

    def mosaic(
        self,
        size: int | tuple[int, int],
        prob: float = 1.0,
        fill_value: int | tuple[int, int, int] = 114,
        scale: tuple[float, float] = (0.5, 1.0),
        window: int = 8,
        columns: Names = None,
        *,
        stream: int | None = None,
    ) -> Dataset:
        """Put each image and three of its neighbours around a random point, with all their objects."""
        from feedline.transforms.vision.mosaic import Mosaic

        return self._then(Mosaic(size, prob, fill_value, scale, window, _names(columns), stream=stream))

    def flat_map(
        self,
        function: Function,
        columns: Names = None,
        output_columns: Names = None,
        *,
        pure: bool = False,
        processes: bool = False,
        stream: int | None = None,
    ) -> Dataset:
        """Turn each row into the items that `function` returns or yields: values, tuples or dicts."""
        names = _names(columns), _names(output_columns)
        return self._then(nodes.FlatMap(function, *names, pure=pure, processes=processes, stream=stream))

    @with_argument_hints
    def filter(
        self,
        function: Function,
        columns: Names = None,
        *,
        pure: bool = False,
        processes: bool = False,
        stream: int | None = None,
    ) -> Dataset:
        """Keep the rows for which `function` returns True."""
        return self._then(
            nodes.Filter(function, _names(columns), pure=pure, processes=processes, stream=stream)
        )

    def apply(self, op: nodes.Node) -> Dataset:
        """Add a dataset op that has no method here, such as a plugin's."""
        if not isinstance(op, nodes.Node) or op.input_count != 1:
            raise PlanError(f"it takes a dataset op, not {op!r}. Transforms go in map.", node="apply")
        return self._then(op)

    def project(self, columns: str | Sequence[str]) -> Dataset:
        """Keep only these columns, in this order."""
        return self._then(nodes.Project(_names(columns)))

    def rename(self, names: Mapping[str, str] | str | Sequence[str], new_names: Names = None) -> Dataset:
        """`rename({"old": "new"})`, or `rename(old, new)` with two names or two lists."""
        if not isinstance(names, Mapping):
            if len(_names(names)) != len(_names(new_names)):
                raise PlanError("give a new name for each old one.", node="rename")
            names = dict(zip(_names(names), _names(new_names), strict=True))
        return self._then(nodes.Rename(names))

    def with_roles(self, roles: Mapping[str, Role | None] | None = None, /, **more: Role | None) -> Dataset:
        """Say what columns hold, as in `with_roles(photo="image")`."""
        return self._then(nodes.WithRoles({**(roles or {}), **more}))

    # Choosing rows

    @with_argument_hints
    def shuffle(
        self, buffer_size: int | None = None, reshuffle: bool = True, *, stream: int | None = None
    ) -> Dataset:
        """Shuffle the whole set, or through a buffer of `buffer_size` rows."""
        return self._then(nodes.Shuffle(buffer_size, reshuffle, stream=stream))

    def block_shuffle(self, window: int, lanes: int | None = None, *, stream: int | None = None) -> Dataset:
        """Shuffle files too large for memory, holding `window` rows. Any number of ranks can resume it."""
        from feedline.plan.block_shuffle import BlockShuffle

        return self._then(BlockShuffle(window, lanes, stream=stream))

    def repeat(self, count: int | None = -1) -> Dataset:
        """Go through the rows `count` times in each epoch, or without end."""
        return self._then(nodes.Repeat(-1 if count is None else count))

    def take(self, count: int) -> Dataset:
        """Keep the first `count` rows, or all for -1."""
        return self._then(nodes.Take(count))

    def skip(self, count: int) -> Dataset:
        """Leave out the first `count` rows."""
        return self._then(nodes.Skip(count))

    def shard(
        self,
        count: int,
        index: int,
        remainder: Literal["pad", "drop", "uneven"] = "pad",
        contiguous: bool = False,
        mark: str | None = None,
    ) -> Dataset:
        """Keep share `index` of `count`. `mark` names a new column that is True in rows added as padding."""
        return self._then(nodes.Shard(count, index, remainder, contiguous, mark))

    def split(
        self, fractions: Sequence[float], stratify: str | None = None, seed: int = 0, by: str | None = None
    ) -> tuple[Dataset, ...]:
        """Parts with fixed, disjoint members. `stratify` names a label column to divide class by class.

        With `by`, a row's part follows from that column's value and the seed alone.
        """
        split = nodes.Split(fractions, stratify, seed, by)
        return tuple(self._then(split.replace(part=part)) for part in range(len(split.fractions)))

    def exclude(self, paths: PathLike | Iterable[Any]) -> Dataset:
        """Leave out these rows without reading them. Name them as the column `path` of `audit` does."""
        from feedline.plan.excluding import Exclude

        return self._then(Exclude([str(path) for path in _listed(paths)]))

    def sample(self, sampler: Sampler) -> Dataset:
        """Pick rows with a sampler, such as `fl.WeightedRandomSampler(weights)`."""
        if not isinstance(sampler, Sampler):
            raise PlanError(f"it takes a sampler such as RandomSampler(), not {sampler!r}.", node="sample")
        return self._then(sampler)

    # Batching and delivery

    def pack(
        self,
        length: int,
        columns: Names = None,
        separator: int | str | Mapping[str, int | str] | None = None,
        method: Literal["concat", "best_fit"] = "concat",
        positions: bool = False,
        *,
        pad_value: int | str | Mapping[str, int | str] | None = None,
        window: int = 1000,
    ) -> Dataset:
        """Join rows of tokens into blocks of `length`. The other columns are dropped."""
        from feedline.plan.packing import Pack

        settings = (length, _names(columns), separator, method, positions)
        return self._then(Pack(*settings, pad_value=pad_value, window=window))

    @with_argument_hints
    def batch(self, batch_size: int, drop_remainder: bool = False, ragged: Names = None) -> Dataset:
        """Stack rows into batches. Boxes, tokens and the `ragged` columns become TensorLists."""
        return self._then(nodes.Batch(batch_size, drop_remainder, _names(ragged)))

    @with_argument_hints
    def padded_batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        *,
        pad_value: Scalar | Mapping[str, Scalar] | None = None,
        pad_shape: Mapping[str, Sequence[int]] | None = None,
        lengths: bool = False,
    ) -> Dataset:
        """Stack rows into batches, padding each column to the largest in the batch or to its `pad_shape`."""
        return self._then(
            nodes.PaddedBatch(
                batch_size, drop_remainder, pad_value=pad_value, pad_shape=pad_shape or {}, lengths=lengths
            )
        )

    def bucket_by_length(
        self,
        column: str,
        boundaries: Sequence[int],
        batch_sizes: int | Sequence[int],
        drop_remainder: bool = False,
        pad_to_boundary: bool = False,
        *,
        pad_value: Scalar | Mapping[str, Scalar] | None = None,
        lengths: bool = False,
    ) -> Dataset:
        """Padded batches of rows whose `column` has a similar length."""
        shared = column, boundaries, batch_sizes, drop_remainder, pad_to_boundary
        return self._then(nodes.BucketByLength(*shared, pad_value=pad_value, lengths=lengths))

    def cache(self, directory: PathLike | None = None) -> Dataset:
        """Keep the rows of the first epoch, in memory or in `directory`."""
        return self._then(nodes.Cache(directory))

    def device_queue(self, device: Any = "cpu", prefetch: int = 2) -> Dataset:
        """Deliver torch tensors on `device`, copied there ahead of use."""
        return self._then(nodes.DeviceQueue(str(device), prefetch))

    # Settings

    def with_options(self, **options: Any) -> Dataset:
        """Set seed, workers, on_error, max_skipped, purpose, memory_mb, processes, timeout or text."""
        merged = self._pipeline.options.replace(**options)
        return Dataset(replace(self._pipeline, options=merged), [*self._chosen, *options])

    def with_passes(
        self,
        passes: Sequence[str | Pass] | None = None,
        *,
        enable: Sequence[str | Pass] = (),
        disable: Sequence[str | Pass] = (),
        optimize: bool | None = None,
    ) -> Dataset:
        """Set the ordered list of passes, or switch some of them. `optimize=False` switches off all."""
        chosen = self._pipeline.passes
        if passes is not None:
            chosen = tuple(map(pass_named, _listed(passes)))
        if optimize is not None:
            chosen = (chosen or None) if optimize else ()
        if enable or disable:
            chosen = switched(
                default_passes() if chosen is None else chosen, _listed(enable), _listed(disable)
            )
        return Dataset(replace(self._pipeline, passes=chosen), self._chosen)

    # Running

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """The next epoch."""
        run = self.epochs(1, start=self._epoch)
        self._epoch += 1
        return iter(next(run))

    def epochs(self, count: int, *, start: int = 0, resume: Mapping[str, Any] | None = None) -> Run:
        """`count` epochs from number `start`, or endless for -1. `resume` takes a `run.state_dict()`."""
        run = Run(self._pipeline, count, start, resume)
        self._skipped = run._skip_log.rows
        return run

    @property
    def skipped(self) -> list[SkippedRow]:
        """The bad rows that the latest loop has skipped, each with its file and reason."""
        return self._skipped()

    def build_vocab(
        self,
        columns: Names = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Vocab:
        """Read the tokens once and number them, the most frequent first."""
        node = nodes.BuildVocab(_names(columns), freq_range, top_k, special_tokens or (), special_first)
        return node.build(probing.rows(self._then(node)._pipeline))

    def build_sentencepiece_vocab(
        self,
        columns: Names = None,
        vocab_size: int = 8000,
        character_coverage: float = 0.9995,
        model_type: Literal["unigram", "bpe", "char", "word"] = "unigram",
    ) -> SentencePieceVocab:
        """Read the text once and train a SentencePiece model on it."""
        node = nodes.BuildSentencePieceVocab(_names(columns), vocab_size, character_coverage, model_type)
        return node.build(probing.rows(self._then(node)._pipeline))

    def write(self, path: PathLike, *, shards: int = 1) -> int:
        """Write epoch 0 as .tfrecord, .mindrecord, .parquet or .bin (tokens). Returns the number of rows."""
        from feedline.writing import write

        return write(self._pipeline, checked_path(path, "write"), shards=shards)

    def to_dataloader(
        self, *, steps_per_epoch: int | None = None, shard: bool | None = None, **options: Any
    ) -> Any:
        """A torch DataLoader of this rank's batches, for a plain loop, Lightning or Accelerate.

        Each loop is the next epoch. `options` are a DataLoader's, such as `num_workers` or `pin_memory`.
        """
        from feedline.training.torch_loader import to_dataloader

        return to_dataloader(self._pipeline, steps_per_epoch, shard, **options)

    def to_torch(self, *, steps_per_epoch: int | None = None, shard: bool | None = None) -> Any:
        """A torch IterableDataset that gives DataLoader workers and distributed ranks disjoint rows.

        `shard` says whether Feedline divides the rows among ranks. Unsaid, it does unless the trainer does.
        """
        from feedline.training.torch_dataset import to_torch

        return to_torch(self._pipeline, steps_per_epoch, shard)

    def to_ray(self, *, epoch: int = 0) -> Any:
        """One epoch as a Ray Data dataset, read in parallel across the cluster."""
        from feedline.training.ray_dataset import to_ray

        return to_ray(self._pipeline, epoch=epoch)

    # Looking

    @property
    def plan(self) -> nodes.Node:
        """The last node, which leads to all the others. This is what a pass is given."""
        return self._pipeline.plan

    def __len__(self) -> int:
        size = probing.size(self._pipeline)
        if size is None or size == nodes.ENDLESS:
            reason = "is not known without reading it all" if size is None else "is endless"
            raise UnknownLengthError(f"the length of this dataset {reason}.")
        return size

    def __add__(self, other: Dataset) -> Dataset:
        """`a + b + c` is `concat(a, b, c)`, so that adding in a loop does not deepen the plan."""
        if not isinstance(other, Dataset):
            return NotImplemented
        both = combine(nodes.Concat(), [self, other])
        if not isinstance(self.plan, nodes.Concat):
            return both
        return Dataset(both._pipeline.over(both.plan.over(*self.plan.inputs, other.plan)), both._chosen)

    def __getitems__(self, indices: object) -> NoReturn:
        """What a DataLoader asks for."""
        raise PlanError("a dataset has no index. Write ds.batch(n).to_dataloader(), or use to_torch().")

    __getitem__ = _NoIndex()

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        """One object, so that NumPy does not take it for a sequence and read it all."""
        box = np.empty((), object)
        box[()] = self
        return box

    def __bool__(self) -> bool:
        return True

    @cached_property
    def schema(self) -> Schema:
        """The columns. After a Python function, the first rows tell the dtype and rank, and sizes are -1."""
        return probing.schema(self._pipeline)

    @property
    def class_names(self) -> list[str] | None:
        """The name of each class, by its label, if the source knows them."""
        labels = (spec for spec in self.plan.schema.values() if role_of(spec).is_label)
        return next((list(spec.class_names) for spec in labels if spec.class_names), None)

    @property
    def ignored(self) -> list[str]:
        """Files that the sources found and left out, such as hidden ones."""
        sources = (node for node in nodes.walk(self.plan) if isinstance(node, nodes.Source))
        return [name for source in sources for name in source.reader.ignored]

    def explain(self, epochs: int = -1) -> str:
        """The plan as written, what each pass changed, and the tree that runs for so many epochs."""
        from feedline.passes.explain import explain

        return explain(self._pipeline, epochs)

    def check(self, *others: Dataset, sample: bool = True) -> list[Finding]:
        """Look for silent mistakes, also between it and `others`. Without `sample`, no row is read."""
        from feedline.checks import check

        if not all(isinstance(each, Dataset) for each in others):
            raise PlanError("it takes datasets to compare with, as in train.check(val).", node="check")
        return check(self._pipeline, sample, [each._pipeline for each in others])

    def audit(self, *others: Dataset, column: str | None = None, report: PathLike | None = None) -> Any:
        """A pyarrow Table with the `path`, measures and `flags` of each source row, here and in `others`.

        `column` chooses among several of images or text. `report` names an HTML page to write.
        """
        from feedline.inspection.audit.datasets import audited

        if not all(isinstance(each, Dataset) for each in others):
            raise PlanError("it takes datasets to compare with, as in train.audit(val).", node="audit")
        page = None if report is None else checked_path(report, "audit")
        return audited([each._pipeline for each in (self, *others)], column, page)

    def save(self, path: PathLike) -> None:
        """Write a .feedline file, which `load` and the editor open."""
        from feedline.document.files.saving import save_pipeline

        save_pipeline(self._pipeline, checked_path(path, "save"))

    def show(self) -> None:
        """Open this dataset in the editor, which runs as a process of its own."""
        from feedline.showing import show

        show(self._pipeline)

    def _repr_html_(self) -> str:
        from feedline.inspection.views.notebook import as_html

        return as_html(self._pipeline)

    def __repr__(self) -> str:
        return f"<Dataset {' -> '.join(node.kind for node in nodes.walk(self.plan))}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_skipped": list}


def combine(node: nodes.Node, datasets: Sequence[Any]) -> Dataset:
    """Put a node over several datasets and merge their settings. Of other clashes the first wins."""
    if len(datasets) == 1 and isinstance(datasets[0], Sequence | Iterator | ValuesView):
        datasets = list(datasets[0])
    if not datasets or not all(isinstance(each, Dataset) for each in datasets):
        raise PlanError("it takes one or more datasets.", node=node.kind)
    seeds = {each._pipeline.options.seed for each in datasets if "seed" in each._chosen}
    if len(seeds) > 1:
        reason = f"the datasets have different seeds, {sorted(seeds)}. Set one seed after combining them."
        raise PlanError(reason, node=node.kind)
    chosen = {name: getattr(d._pipeline.options, name) for d in reversed(datasets) for name in d._chosen}
    passes = next((d._pipeline.passes for d in datasets if d._pipeline.passes is not None), None)
    plan = node.over(*(each.plan for each in datasets))
    return Dataset(Pipeline(plan, passes=passes)).with_options(**chosen)


def checked_path(path: Any, node: str) -> Any:
    if not isinstance(path, str | os.PathLike):
        raise PlanError(f"it takes the path of a file, not {path!r}.", node=node)
    return path


def _listed(items: Any) -> Sequence[Any]:
    return [items] if isinstance(items, str) or not isinstance(items, Iterable) else list(items)


def _names(columns: Names) -> tuple[str, ...]:
    if isinstance(columns, set | frozenset):
        raise PlanError("the order of a set changes from run to run. Give the columns as a list.")
    return () if columns is None else tuple(_listed(columns))
