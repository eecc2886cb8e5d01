"""The frozen description of a pipeline: the nodes that passes read and rewrite."""

from feedline.plan.batching import Batch, BucketByLength, PaddedBatch
from feedline.plan.combining import Concat, Mix, Zip
from feedline.plan.control import Cache, DeviceQueue, EpochControl, Repeat
from feedline.plan.mapping import Filter, FlatMap, Map, Project, Rename, Step, WithRoles
from feedline.plan.node import ENDLESS, Node, RandomNode, walk
from feedline.plan.regrouping import Grouping, NewRow, Repacking
from feedline.plan.selecting import Shard, Shuffle, Skip, Split, Take
from feedline.plan.source import IndexedReader, Source, StreamReader
from feedline.plan.vocabulary import BuildSentencePieceVocab, BuildVocab

__all__ = [
    "ENDLESS",
    "Batch",
    "BucketByLength",
    "BuildSentencePieceVocab",
    "BuildVocab",
    "Cache",
    "Concat",
    "DeviceQueue",
    "EpochControl",
    "Filter",
    "FlatMap",
    "Grouping",
    "IndexedReader",
    "Map",
    "Mix",
    "NewRow",
    "Node",
    "PaddedBatch",
    "Project",
    "RandomNode",
    "Rename",
    "Repacking",
    "Repeat",
    "Shard",
    "Shuffle",
    "Skip",
    "Source",
    "Split",
    "Step",
    "StreamReader",
    "Take",
    "WithRoles",
    "Zip",
    "walk",
]
