"""A list of arrays that share a dtype but not a shape: the type of a ragged column in a batch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from operator import index as as_index
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from feedline.data.spec import plain_dtype
from feedline.errors import DataError

_MAX_RANK = 8
# MindSpore Lite's type ids.
_DTYPES = {
    0: None, 30: "bool", 32: "int8", 33: "int16", 34: "int32", 35: "int64", 37: "uint8", 38: "uint16",
    39: "uint32", 40: "uint64", 42: "float16", 43: "float32", 44: "float64",
}  # fmt: skip
_TYPE_IDS = {name: number for number, name in _DTYPES.items()}


class _OutOfRange(DataError, IndexError):
    pass


def with_typed_empties(arrays: list[Any]) -> list[Any]:
    """NumPy makes float64 of an empty list. Here it takes the dtype and rank of the arrays beside it."""
    untyped = [type(a) is np.ndarray and a.shape == (0,) and a.dtype == np.float64 for a in arrays]
    model = next((a for a, is_untyped in zip(arrays, untyped, strict=True) if not is_untyped), None)
    if not any(untyped) or not isinstance(model, np.ndarray) or not model.ndim:
        return arrays
    return [model[:0].copy() if is_untyped else a for a, is_untyped in zip(arrays, untyped, strict=True)]


def _as_array(element: ArrayLike, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Python's lists and numbers have no dtype of their own, so they take this one where it can hold them."""
    try:
        array = np.asarray(element)
        if dtype is None or hasattr(element, "dtype"):
            return array
        fits = not array.size or dtype.kind in {"i": "iuf", "f": "f"}.get(array.dtype.kind, "")
        return np.asarray(element, dtype) if fits else array
    except (ValueError, OverflowError) as error:
        raise DataError(f"an element of a TensorList must be one array: {error}") from None


def _most_exact_shape(arrays: Sequence[NDArray[Any]]) -> tuple[int, ...] | None:
    """None if there are no arrays, or their ranks differ."""
    shapes = {array.shape for array in arrays}
    if len(set(map(len, shapes))) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*shapes, strict=True))


def _covers(declared: int, seen: int) -> bool:
    return declared in (-1, seen)


class TensorList:
    """Arrays of one dtype whose shapes fit `element_shape`, in which -1 is any size.

    Left out, `dtype` and `element_shape` are the most exact that describe `elements`.
    `max_length` is -1 for no limit.
    """

    def __init__(
        self,
        elements: Iterable[ArrayLike] = (),
        dtype: DTypeLike | None = None,
        element_shape: Sequence[int] | None = None,
        max_length: int = -1,
    ) -> None:
        try:
            dtype = None if dtype is None else plain_dtype(dtype)
        except TypeError:
            raise DataError(f"{dtype!r} is no dtype. Give one such as 'float32'.") from None
        arrays = with_typed_empties([_as_array(element, dtype) for element in elements])
        if dtype is None and arrays:
            dtype = arrays[0].dtype
        seen = _most_exact_shape(arrays)
        if element_shape is None and arrays:
            if seen is None:
                raise DataError("the elements of a TensorList must have the same number of dimensions.")
            element_shape = seen
        if element_shape is not None and len(element_shape) > _MAX_RANK:
            raise DataError(f"an element_shape has at most {_MAX_RANK} dimensions, not {len(element_shape)}.")
        self._dtype = None if dtype is None else plain_dtype(dtype)
        self._shape = None if element_shape is None else tuple(max(int(n), -1) for n in element_shape)
        self._max_length = max_length
        self._elements: list[NDArray[Any]] = []
        shape, dtypes = self._shape or (), set(map(plain_dtype, {array.dtype for array in arrays}))
        fits = seen is not None and len(seen) == len(shape) and all(map(_covers, shape, seen))
        if fits and dtypes == {self._dtype} and not 0 <= max_length < len(arrays):
            self._elements = arrays
        else:  # one at a time, so that the error is about the first that does not fit
            for array in arrays:
                self.append(array)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        return self._dtype

    @property
    def element_shape(self) -> tuple[int, ...] | None:
        return self._shape

    @property
    def max_length(self) -> int:
        return self._max_length

    @property
    def nbytes(self) -> int:
        return sum(element.nbytes for element in self._elements)

    def is_compatible(self, shape: Sequence[int]) -> bool:
        """Whether the ranks match and each pair of dimensions is equal or has a negative member."""
        if self._shape is None:
            return len(shape) <= _MAX_RANK
        return len(shape) == len(self._shape) and all(
            a == b or a < 0 or b < 0 for a, b in zip(shape, self._shape, strict=True)
        )

    def append(self, element: ArrayLike) -> None:
        if len(self) == self._max_length:
            raise DataError(f"this TensorList is full: its max_length is {self._max_length}.")
        array = self._checked(element)
        if self._dtype is None:
            self._dtype = plain_dtype(array.dtype)
        if self._shape is None:
            self._shape = (-1,) * array.ndim
        self._elements.append(array)

    def __len__(self) -> int:
        return len(self._elements)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter(self._elements)

    @overload
    def __getitem__(self, index: int) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice) -> TensorList: ...
    def __getitem__(self, index: int | slice) -> NDArray[Any] | TensorList:
        if isinstance(index, slice):
            return TensorList(self._elements[index], self._dtype, self._shape, self._max_length)
        return self._elements[self._position(index)]

    def __setitem__(self, index: int, element: ArrayLike) -> None:
        self._elements[self._position(index)] = self._checked(element).copy()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorList):
            return NotImplemented
        return (
            len(self) == len(other)
            and self._dtype == other._dtype
            and all(map(np.array_equal, self._elements, other._elements))
        )

    def __repr__(self) -> str:
        return f"TensorList({len(self)} elements, dtype={self._dtype}, element_shape={self._shape})"

    def copy(self, data: bool = True) -> TensorList:
        """An independent list. Without `data` its elements keep their shapes and hold zeros."""
        elements = [e.copy() if data else np.zeros_like(e) for e in self._elements]
        return TensorList(elements, self._dtype, self._shape, self._max_length)

    def stack(self) -> NDArray[Any]:
        """One array, if all elements have one shape."""
        if len({element.shape for element in self._elements}) > 1:
            raise DataError("the elements differ in shape, so they cannot be stacked. Use pad() instead.")
        return self.pad()[0]

    def pad(self, value: Any = None, shape: Sequence[int] | None = None) -> tuple[NDArray[Any], NDArray[Any]]:
        """One array with each element padded at its end, and each element's length along its first axis.

        `value` defaults to zero or the empty string. `shape` sets the padded size of an element,
        with -1 for the largest there is.
        """
        largest = [max(size, 0) for size in self._shape or ()]
        if self._elements:
            largest = list(map(max, zip(*(element.shape for element in self._elements), strict=True)))
        if shape is not None:
            if len(shape) != len(largest) or any(0 <= s < n for s, n in zip(shape, largest, strict=True)):
                raise DataError(f"elements as large as {tuple(largest)} cannot be padded to {tuple(shape)}.")
            largest = list(map(max, largest, shape))
        dtype = np.result_type(*{e.dtype for e in self._elements}) if self._elements else self._dtype
        if dtype is not None and dtype.kind in "OU":
            value = "" if value is None else str(value)
            dtype = np.result_type(dtype, np.array(value).dtype)
        padded = np.zeros((len(self), *largest), dtype)
        if value is not None and padded.size > sum(element.size for element in self._elements):
            padded[...] = _held_by(padded.dtype, value)
        for row, element in enumerate(self._elements):
            place: tuple[Any, ...] = (row, *map(slice, element.shape), ...)
            padded[place] = element
        return padded, np.array([len(e) if e.ndim else 1 for e in self._elements], np.int64)

    def encode(self) -> NDArray[np.int32]:
        """The dtype and shapes, without data, in MindSpore Lite's integer layout."""
        name = None if self._dtype is None else self._dtype.name
        if name not in _TYPE_IDS:
            raise DataError(f"MindSpore Lite's layout has no id for the dtype {self._dtype}.")
        shape = self._shape or ()
        numbers = [_TYPE_IDS[name], len(shape), *shape, len(self)]
        for element in self._elements:
            numbers += [element.ndim, *element.shape]
        return np.array(numbers, np.int32)

    @classmethod
    def decode(cls, encoded: ArrayLike | bytes) -> TensorList:
        """The list that `encode` described. The layout holds no data, so its elements hold zeros."""
        if isinstance(encoded, bytes):
            encoded = np.frombuffer(encoded, "<i4", len(encoded) // 4)
        numbers = iter(np.asarray(encoded).ravel().tolist())

        def read(count: int) -> list[int]:
            found = list(islice(numbers, count))
            if len(found) < count:
                raise DataError("the encoded TensorList is cut short.")
            return found

        def read_shape() -> list[int]:
            (rank,) = read(1)
            if not 0 <= rank <= _MAX_RANK:
                raise DataError(f"the encoded TensorList has a rank of {rank}, outside 0 to {_MAX_RANK}.")
            return read(rank)

        (type_id,) = read(1)
        if type_id not in _DTYPES:
            raise DataError(f"the encoded TensorList has the unknown dtype id {type_id}.")
        element_shape = read_shape()
        shapes = [read_shape() for _ in range(read(1)[0])]
        try:
            elements = [np.zeros(shape, _DTYPES[type_id]) for shape in shapes]
        except (ValueError, MemoryError) as error:
            raise DataError(f"the encoded TensorList has an impossible element shape: {error}") from None
        return cls(elements, _DTYPES[type_id], element_shape or None)

    def _position(self, index: int) -> int:
        if not -len(self) <= as_index(index) < len(self):
            raise _OutOfRange(f"index {index} is outside a TensorList of {len(self)} elements.")
        return index

    def _checked(self, element: ArrayLike) -> NDArray[Any]:
        array = _as_array(element, self._dtype)
        if self._dtype is not None and plain_dtype(array.dtype) != self._dtype:
            raise DataError(f"this TensorList holds {self._dtype}, not {array.dtype}.")
        if not self.is_compatible(array.shape):
            raise DataError(f"the shape {array.shape} does not fit the element_shape {self._shape}.")
        return array


def _held_by(dtype: np.dtype[Any], value: Any) -> NDArray[Any]:
    with suppress(ValueError, OverflowError, TypeError):
        held = np.array(value, dtype)
        if dtype.kind not in "biu" or np.all(held == value):
            return held
    raise DataError(f"{dtype} cannot hold the pad value {value!r}. Choose another for it.")
