"""Readies the arguments that a run cannot use as they lie, and says what is wrong with the others."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._ports import Array, Interface, Port, Shape, listed
from .errors import DtypeError, InputError


def name_inputs(interface: Interface, inputs: Sequence[Any], values: dict[str, Any]) -> None:
    """Adds the inputs that were given by position to `values`."""
    if len(inputs) > len(interface.inputs):
        raise InputError(
            f"{len(inputs)} arguments have no name, but the inputs are {listed(interface.inputs)}; "
            "give parameters and outputs by name"
        )
    for port, value in zip(interface.inputs, inputs, strict=False):
        if port.name in values:
            raise InputError(f"the input `{port.name}` is given twice")
        values[port.name] = value


def ready_sources(interface: Interface, values: dict[str, Any]) -> None:
    """Makes each input and parameter in `values` a contiguous array of its declared type."""
    known = {port.name for port in interface.inputs + interface.params + interface.outputs}
    for name in values.keys() - known:
        if any(port.name == name for port in interface.states):
            raise InputError(f"`{name}` is a state; set it through the program's `state`")
        raise InputError(
            f"there is no `{name}`; the inputs are {listed(interface.inputs)}, "
            f"the parameters {listed(interface.params)}, and the outputs {listed(interface.outputs)}"
        )
    for port in interface.inputs + interface.params:
        if port.name in values:
            values[port.name] = source(port, values[port.name])
        elif port in interface.inputs:
            raise InputError(f"the input `{port}` has no value")


def source(port: Port, value: Any) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        raise DtypeError(f"`{port}` cannot take a masked array; fill it first, as with `.filled(0)`")
    if not port.is_image and isinstance(value, numbers.Number | np.generic | list | tuple | range):
        array = _exactly(port, value)
    elif (
        hasattr(value, "__array__") or hasattr(value, "__array_interface__") or isinstance(value, memoryview)
    ):
        array = np.asarray(value)
    else:
        wanted = "a NumPy array" if port.is_image else "numbers or a NumPy array"
        raise DtypeError(f"`{port}` needs {wanted}, not {type(value).__name__}")
    _check_dtype(port, array)
    sides = 2 if port.is_image else 0
    if array.ndim < sides or array.shape[sides:] != port.shape or array.size == 0:
        wanted = str(("height", "width")[:sides] + port.shape).replace("'", "")
        raise InputError(f"`{port}` needs the shape {wanted}, not {array.shape}")
    if array.dtype == np.bool_ and array.view(np.uint8).max() > 1:
        array = np.asarray(array.view(np.uint8) != 0)
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def check_shape(port: Port, array: Array, shape: Shape) -> None:
    if array.shape != shape:
        raise InputError(f"`{port}` needs the shape {shape}, not {array.shape}")


def room(port: Port, value: Any, shape: Shape, sources: Sequence[Array]) -> Array:
    """Where to compute an output that goes to `value`: there, or else in an array to copy from."""
    if not isinstance(value, np.ndarray):
        raise DtypeError(
            f"the output `{port}` can only be written to a NumPy array, not {type(value).__name__}"
        )
    _check_dtype(port, value)
    check_shape(port, value, shape)
    if not value.flags.writeable:
        raise InputError(f"the array for the output `{port}` is read-only")
    is_plain = type(value) is np.ndarray and value.flags.c_contiguous and value.flags.aligned
    is_apart = not any(np.may_share_memory(value, other) for other in sources)
    return value if is_plain and is_apart else np.empty(shape, port.dtype)


def check_apart(outputs: dict[str, Array]) -> None:
    items = list(outputs.items())
    for index, (name, array) in enumerate(items):
        for earlier, other in items[:index]:
            if np.shares_memory(array, other):
                raise InputError(f"the arrays for the outputs `{earlier}` and `{name}` overlap")


def _check_dtype(port: Port, array: Array) -> None:
    if array.dtype != port.dtype:
        raise DtypeError(
            f"`{port}` needs the dtype {port.dtype}, not {array.dtype}; "
            f"if its values suit that, convert it with `.astype(np.{port.dtype.type.__name__})`"
        )


def _exactly(port: Port, value: Any) -> Array:
    """Numbers have no dtype of their own, so they take the port's if it holds them."""
    array = np.array(value, dtype=object)
    kinds = {"b": (bool,), "f": (int, float)}.get(port.dtype.kind, (int,))
    items = [item.item() if isinstance(item, np.generic) else item for item in array.flat]
    for item in items:
        if not isinstance(item, kinds):
            raise DtypeError(f"`{port}` needs {' or '.join(kind.__name__ for kind in kinds)}, not {item!r}")
        if not _holds(port.dtype, item):
            raise InputError(f"`{port}` cannot hold {item}")
    return np.array(items, port.dtype).reshape(array.shape)


def _holds(dtype: np.dtype[Any], number: float) -> bool:
    if dtype.kind == "f":
        # The least magnitude that rounds to infinity.
        return not 2**128 - 2**103 <= abs(number) < np.inf
    return dtype.kind == "b" or np.iinfo(dtype).min <= number <= np.iinfo(dtype).max
