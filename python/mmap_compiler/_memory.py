"""Memory for results.

The system clears each new page at its first use, which can take as long as a simple filter does.
So the memory of a large result is used again once its array, and every view of that, has gone.
"""

import math
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from ._ports import Array, Port, Shape
from .errors import LimitError

#: The allocator itself reuses smaller blocks.
_LARGE_BYTES = 4 << 20
#: A loop holds one result while it computes the next.
_MOST_SPARES = 2


class Spares:
    """The idle memory of one output or state."""

    def __init__(self, port: Port) -> None:
        self._port = port
        self._idle: deque[Array] = deque(maxlen=_MOST_SPARES)

    def allocator(self, shape: Shape) -> Callable[[], Array]:
        """A function that gives arrays whose contents are undefined."""
        if math.prod(shape) * self._port.dtype.itemsize < _LARGE_BYTES:
            return partial(np.empty, shape, self._port.dtype)
        return partial(self._lend, shape)

    def _lend(self, shape: Shape) -> Array:
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = None
        if memory is None or memory.shape != shape:
            try:
                memory = np.empty(shape, self._port.dtype)
            except MemoryError:
                raise LimitError(f"out of memory for `{self._port}` with the shape {shape}") from None
        return np.asarray(_Loan(memory, self._idle))


class _Loan:
    """The base of a result's array."""

    def __init__(self, memory: Array, idle: deque[Array]) -> None:
        self.__array_interface__ = memory.__array_interface__
        self._memory, self._idle = memory, idle

    def __del__(self) -> None:
        self._idle.append(self._memory)
