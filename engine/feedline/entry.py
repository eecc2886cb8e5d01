"""The functions that start a pipeline."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, ParamSpec

from feedline.dataset import Dataset, checked_path, combine
from feedline.ops import PathLike, Transform
from feedline.passes.pipeline import Pipeline
from feedline.plan import Concat, Mix, Source, Zip
from feedline.plan.argument_hints import with_argument_hints

P = ParamSpec("P")


def source_function(source: Callable[P, Source]) -> Callable[P, Dataset]:
    """The function, such as `image_folder`, that makes a Dataset from a source class's parameters."""

    def function(*args: P.args, **kwargs: P.kwargs) -> Dataset:
        return Dataset(Pipeline(source(*args, **kwargs)))

    function.__name__ = function.__qualname__ = getattr(source, "kind", function.__name__)
    function.__doc__ = source.__doc__
    function.__dict__["__signature__"] = inspect.signature(source)
    return with_argument_hints(function)


def zip(*datasets: Dataset | Sequence[Dataset]) -> Dataset:
    """Join the columns of several datasets row by row, until the shortest ends."""
    return combine(Zip(), datasets)


def concat(*datasets: Dataset | Sequence[Dataset]) -> Dataset:
    """The rows of several datasets, one dataset after another."""
    return combine(Concat(), datasets)


@with_argument_hints
def mix(
    datasets: Sequence[Dataset],
    weights: Sequence[float] = (),
    until: Literal["all", "first"] = "all",
    *,
    stream: int | None = None,
) -> Dataset:
    """Draw each row from one of the datasets, chosen by weight, until all or the first have ended."""
    return combine(Mix(weights, until, stream=stream), [datasets])


def from_recipe(recipe: Any, *, name: str | None = None, keep_foreign: bool = False) -> list[Transform]:
    """Feedline's own transforms for a torchvision, timm or Albumentations one, or for its source text.

    Text is parsed and never run. `name` chooses among several recipes in it. A step that has no counterpart
    is an error, unless `keep_foreign`: then it stays as a `Foreign` transform, which runs it in the pipeline.
    """
    from feedline.document.importers.recipes.importing import from_recipe

    return from_recipe(recipe, name, keep_foreign)


def load(path: PathLike, *, output: str | None = None, trust: bool = False) -> Dataset:
    """Open a .feedline file, or the JSON of `mindspore.dataset.serialize`.

    `output` chooses among several Outputs. Python code in the file runs only with `trust=True`.
    """
    from feedline.document.files.loading import load_pipeline

    return Dataset(load_pipeline(checked_path(path, "load"), output=output, trust=trust))
