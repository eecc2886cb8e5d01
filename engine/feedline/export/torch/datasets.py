"""Plans as a map-style Dataset with a sampler for as long as they can be, and from there as a stream."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline.data import Schema, TensorSpec
from feedline.export.portable.library import Inexpressible, bound, by_rule, literals, require, require_known
from feedline.export.portable.selections import SELECTIONS
from feedline.export.portable.values import decoders, own_function
from feedline.export.portable.writer import Choice, Flow, Writer
from feedline.export.syntax import Code, call, listed, literal
from feedline.export.torch import values, vision
from feedline.ops import Transform
from feedline.ops.compose import Compose, leaves
from feedline.ops.function import Python
from feedline.plan import BuildVocab, Node, Source, Step
from feedline.plan.batching import Batch, BucketByLength, PaddedBatch, Padding
from feedline.plan.combining import Concat, Mix, Zip
from feedline.plan.mapping import Filter, FlatMap, Project, Rename
from feedline.roles import role_of
from feedline.sources.generator import Generator
from feedline.transforms.text.subwords import Lookup, WordpieceTokenizer
from feedline.transforms.vision.decoding import Decode
from feedline.transforms.vision.images import layout_of, parts_of

_ON_ALL_COLUMNS = ("Python", "Concatenate", "Duplicate")


@dataclass
class _OnImages:
    """Neighbouring image transforms, which share one conversion to tv_tensors."""

    kinds: dict[str, str]
    steps: list[Code]
    to_chw: bool = False

    @property
    def code(self) -> Code:
        return call(
            "OnImages", listed(self.steps), literal(self.kinds), **literals(to_chw=self.to_chw or None)
        )


class TorchWriter(Writer):
    title = "PyTorch"
    imports = (
        "import torch",
        "from torch.utils.data import DataLoader, Dataset, IterableDataset",
        "from torchvision import tv_tensors",
        "from torchvision.transforms import v2",
        "from torchvision.transforms.v2 import functional as F",
    )
    returns = "The DataLoader, which yields dicts. Each loop over it is an epoch."
    seeding = "torch.manual_seed"

    def finish(self, plan: Node) -> None:
        if isinstance(plan, Batch | PaddedBatch):
            gather = _gather(plan)
            collate = "collate" if gather == "stack" else call("partial", "collate", gather=gather)
            self.emit("return ", self._loader(self.flow_of(plan.input), collate, plan))
        else:
            self.emit("return ", self._loader(self.flow_of(plan), "to_tensors"))

    def _loader(self, flow: Flow, collate: Code, batch: Batch | PaddedBatch | None = None) -> Code:
        options: dict[str, Code] = {"batch_size": str(batch and batch.batch_size)}
        options |= literals(drop_last=(batch and batch.drop_remainder) or None)
        if flow.records:
            options |= {"sampler": flow.order} if flow.order else {}
            options |= literals(num_workers=self.options.workers)
        return call("DataLoader", self._transformed(flow), **options, collate_fn=collate)

    def _transformed(self, flow: Flow) -> str:
        """Write the work on rows that waits, and give the variable."""
        codes = [each.code if isinstance(each, _OnImages) else each for each in flow.waiting]
        flow.waiting = []
        if not codes:
            return flow.records or flow.name
        transform = self.assign(self.variable("transform"), call("v2.Compose", listed(codes)))
        if flow.records:
            return self.assign(flow.name, call("Transformed", flow.records, transform))
        return self.assign(flow.name, call("Stream", "map", transform, flow.name))

    def _rows(self, flow: Flow) -> str:
        """The variable of something to loop over."""
        if flow.records:
            self.assign(flow.name, self._loader(flow, "dict"))
            flow.records = ""
        return self._transformed(flow)

    def _then(self, flow: Flow, function: Code, *arguments: Code) -> None:
        self.assign(flow.name, call("Stream", function, self._rows(flow), *arguments))

    def stream(self, flow: Flow, source: Source) -> None:
        if not isinstance(source, Generator):
            raise Inexpressible("it has no such source")
        function = self.script.function(source.source.source)  # type: ignore[union-attr]
        self.assign(flow.name, call("Stream", "generated", function, literal(list(source.schema))))

    def combine(self, flow: Flow, node: Node, inputs: Sequence[Flow]) -> None:
        names = [self._rows(each) for each in inputs]
        if isinstance(node, Mix):
            shares = literal(list(node.shares)), literal(node.until), Choice(self, flow, node).rng()
            self.assign(flow.name, call("Stream", "mixed", listed(names), *shares))
        else:
            require(isinstance(node, Zip | Concat), "it has no such op")
            self.assign(flow.name, call("Stream", "zipped" if isinstance(node, Zip) else "chain", *names))

    def operate(self, flow: Flow, node: Node) -> None:
        match node:
            case Project():
                flow.waiting.append(bound("project", columns=list(node.columns)))
            case Rename():
                flow.waiting.append(bound("rename", names=dict(node.names)))
            case Filter():
                self._then(flow, "filtered", self.function(node.function), literal(list(node.reads)))
            case FlatMap():
                columns = literal(list(node.reads)), literal(list(node.written))
                self._then(flow, "flat_mapped", self.function(node.function), *columns)
            case Batch() | PaddedBatch():
                loader = self._loader(flow, _gather(node), node)
                flow.records = ""
                self.assign(flow.name, call("Stream", "iter", loader))
            case BucketByLength():
                if node.pad_to_boundary:
                    gathers: Code = listed(
                        _padding(node, {node.column: [end - 1]}) for end in node.boundaries
                    )
                else:
                    gather = self.assign(self.variable("gather"), _padding(node, {}))
                    gathers = f"[{gather}] * {len(node.sizes)}"
                buckets = (node.column, list(node.boundaries), list(node.sizes), node.drop_remainder)
                self._then(flow, "bucketed", *map(literal, buckets), gathers)
            case _:
                for stage in by_rule(SELECTIONS.get(node.kind), node, Choice(self, flow, node)):
                    self._then(flow, *stage)

    def transform(self, flow: Flow, step: Step, before: Schema) -> None:
        op, specs = step.transform, before.require(step.columns)
        if isinstance(op, Compose) and step.written == step.columns:
            for part in op.parts:
                inner = Step(part, step.columns, origin=step.origin)
                self.transform(flow, inner, before)
                before = inner.infer(before)
            return
        if op.kind in _ON_ALL_COLUMNS:
            outputs = [] if step.written == step.columns else [literal(list(step.written))]
            function = self._function(op, specs[0])
            flow.waiting.append(call("OnColumns", function, literal(list(step.columns)), *outputs))
            return
        if vision.is_vision(op) and not (
            op.kind == "Rescale" and len(specs) == 1 and not role_of(specs[0]).is_decoded_image
        ):
            self._on_images(flow, op, dict(zip(step.columns, specs, strict=True)))
        else:
            functions = (
                decoders(op, specs) if isinstance(op, Decode) else [self._function(op, s) for s in specs]
            )
            if op.kind == "ToType" and len(specs) > 1:
                functions = [
                    f if p == "image" else None for f, p in zip(functions, parts_of(specs), strict=True)
                ]
            named = zip(functions, step.columns, strict=True)
            flow.waiting += [call("OnColumns", each, literal([name])) for each, name in named if each]
        if step.written != step.columns:
            flow.waiting.append(bound("rename", names=dict(zip(step.columns, step.written, strict=True))))

    def _function(self, op: Transform, spec: TensorSpec) -> Code:
        if isinstance(op, Python):
            return self.python(op)
        if isinstance(op, Lookup):
            options = literals(unknown=op.unknown_token, dtype=op.arguments().get("data_type"))
            return call("partial", "lookup", vocab=self.vocabulary(op.vocab), **options)
        if isinstance(op, WordpieceTokenizer):
            names = {
                "suffix_indicator": "mark",
                "max_bytes_per_token": "max_bytes",
                "unknown_token": "unknown",
            }
            require_known(op, ["vocab", *names])
            options = literals(**{ours: op.arguments().get(name) for name, ours in names.items()})
            return call("partial", "word_pieces", vocab=self.vocabulary(op.vocab), **options)
        return own_function(self.script, op) or by_rule(values.RULES.get(op.kind), op, spec)

    def _on_images(self, flow: Flow, op: Transform, specs: dict[str, TensorSpec]) -> None:
        parts = dict(zip(specs, parts_of(list(specs.values())), strict=True))
        require(None not in parts.values(), "it needs a role for each of these columns")
        require(list(parts.values()).count("boxes") < 2, "it moves only one column of boxes")
        kinds: dict[str, str] = {}
        for name, spec in specs.items():
            if parts[name] == "image":
                stated = getattr(op, "stated", lambda same: same)(spec)
                kinds[name] = layout_of(stated) or "image"
            elif op.geometric and parts[name] != "other":
                is_plane = parts[name] == "boxes" or layout_of(spec) in ("HW", None)
                require(is_plane, f"it needs the mask {name!r} without a channel axis")
                kinds[name] = str(parts[name])
            elif op.geometric and "boxes" in parts.values() and spec.shape != ():
                kinds[name] = "labels"
        augments = any("Augment" in each.kind for each in leaves(op))
        require(not augments or len(kinds) == 1, "it applies this op to one image, without boxes or masks")
        first = next((specs[name] for name in specs if parts[name] == "image"), next(iter(specs.values())))
        steps = vision.steps(op, first, "boxes" in kinds.values())
        to_chw = op.transposes and (op.kind == "ToTensor" or "HW" not in kinds.values())
        last = flow.waiting[-1] if flow.waiting else None
        if isinstance(last, _OnImages) and not last.to_chw and _can_join(last.kinds, kinds, op, augments):
            last.steps += steps
            last.to_chw = to_chw
        else:
            flow.waiting.append(_OnImages(kinds, steps, to_chw))

    def count_tokens(self, flow: Flow, node: BuildVocab) -> Code:
        options = literals(
            freq_range=node.freq_range,
            top_k=node.top_k,
            special=list(node.special_tokens) or None,
            first=None if node.special_first else False,
        )
        return call("count_vocab", self._rows(flow), literal(list(node.schema)), **options)

    def listed_tokens(self, constant: str) -> str:
        return constant


def _can_join(earlier: dict[str, str], kinds: dict[str, str], op: Transform, augments: bool) -> bool:
    """An op on pixels alone passes by the boxes and masks that earlier ones took."""
    images = {name: kind for name, kind in earlier.items() if kind not in ("mask", "boxes", "labels")}
    return earlier == kinds or (images == kinds and not op.geometric and not augments)


def _gather(node: Batch | PaddedBatch) -> Code:
    if isinstance(node, PaddedBatch):
        return _padding(node, {name: list(shape) for name, shape in node.pad_shape.items()})
    return bound("stack", ragged=[name for name, spec in node.schema.items() if spec.ragged] or None)


def _padding(node: Padding, shapes: dict[str, list[int]]) -> Code:
    fills = {
        name: node.value_for(name, spec.dtype or np.dtype(int)) for name, spec in node.input.schema.items()
    }
    given = {name: fill for name, fill in fills.items() if fill}
    return bound("pad_and_stack", fills=given or None, shapes=shapes or None, lengths=node.measured or None)
