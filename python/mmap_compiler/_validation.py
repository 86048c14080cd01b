"""Compares a run with the reference interpreter's, as its target promises."""

from typing import Any

import numpy as np

from ._code import Code
from ._ports import Array
from .errors import MismatchError


def validate(
    code: Code,
    values: dict[str, Any],
    found: dict[str, Array],
    expected: dict[str, Array],
    shaders_tolerance: tuple[float, int] | None,
) -> dict[str, Any]:
    """Gives the keys that it adds to the statistics. `found` and `expected` hold outputs and states."""
    statistics = code.statistics
    if "margin" not in statistics:
        for name, array in found.items():
            is_wrong = (
                _differs(array, expected[name])
                if shaders_tolerance is None
                else _strays(array, expected[name], *shaders_tolerance)
            )
            _refuse(name, is_wrong, array, expected[name], statistics)
        return {"validated": True}
    # An analogue kernel is exact in real arithmetic, and owes nothing in its margin.
    image, margin = values[code._interface.inputs[0].name], statistics["margin"]
    tolerances = code._native.tolerances(float(np.abs(image).max())) or []
    is_inside = np.zeros(image.shape, bool)
    is_inside[margin : -margin or None, margin : -margin or None] = True
    for (name, array), tolerance in zip(found.items(), tolerances, strict=True):
        is_near = np.isclose(array.astype(np.float64), expected[name], rtol=0, atol=tolerance)
        _refuse(name, is_inside & ~is_near, array, expected[name], statistics)
    return {"validated": bool(is_inside.any()), "tolerances": tolerances}


def _differs(found: Array, expected: Array) -> Array:
    if found.dtype != np.float32:
        return np.asarray(found != expected)
    has_other_bits = found.view(np.uint32) != expected.view(np.uint32)
    return np.asarray(has_other_bits & ~(np.isnan(found) & np.isnan(expected)))


def _strays(found: Array, expected: Array, within: float, one_in: int) -> Array:
    """The elements that are too far off, if there are too many of them."""
    is_far = ~np.isclose(found.astype(np.float64), expected, rtol=0, atol=within, equal_nan=True)
    return np.asarray(is_far & (is_far.sum() > is_far.size // one_in))


def _refuse(name: str, is_wrong: Array, found: Array, expected: Array, statistics: dict[str, Any]) -> None:
    if is_wrong.any():
        at = tuple(int(index) for index in np.unravel_index(is_wrong.argmax(), is_wrong.shape))
        raise MismatchError(
            f"on {statistics['target']}, `{name}` differs from the reference interpreter's in "
            f"{is_wrong.sum()} of {is_wrong.size} elements: "
            f"at {list(at)} it is {found[at]}, not {expected[at]}"
        )
