"""The values that flow through a pipeline, and their descriptions."""

from feedline.data.chunk import Chunk, Row
from feedline.data.columns import Array, Column, Failure, Value
from feedline.data.spec import TEXT, Role, Schema, TensorSpec
from feedline.data.tensor_list import TensorList

__all__ = [
    "TEXT",
    "Array",
    "Chunk",
    "Column",
    "Failure",
    "Role",
    "Row",
    "Schema",
    "TensorList",
    "TensorSpec",
    "Value",
]
