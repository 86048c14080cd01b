"""What a program takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
#: A width and a height, in that order.
Size = tuple[int, int]

_DTYPES = {
    "bool": np.bool_,
    "u8": np.uint8,
    "i8": np.int8,
    "u16": np.uint16,
    "i16": np.int16,
    "u32": np.uint32,
    "i32": np.int32,
    "i64": np.int64,
    "f32": np.float32,
}


@dataclass(frozen=True)
class Port:
    """An input, a parameter, an output or a state. `str()` gives its declaration."""

    name: str
    dtype: np.dtype[Any]
    #: The lengths of its array, or in an image those of one pixel's.
    shape: Shape
    is_image: bool
    _declaration: str = field(repr=False)

    def __str__(self) -> str:
        return self._declaration


class Interface(NamedTuple):
    inputs: tuple[Port, ...]
    params: tuple[Port, ...]
    outputs: tuple[Port, ...]
    states: tuple[Port, ...]

    @staticmethod
    def of(groups: Sequence[Sequence[tuple[str, str, list[int], bool, str]]]) -> "Interface":
        def port(name: str, element: str, shape: list[int], is_image: bool, declaration: str) -> Port:
            return Port(name, np.dtype(_DTYPES[element]), tuple(shape), is_image, declaration)

        return Interface(*(tuple(port(*fields) for fields in group) for group in groups))


def listed(ports: Sequence[Port]) -> str:
    return ", ".join(f"`{port}`" for port in ports) or "none"
