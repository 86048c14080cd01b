"""Maps and runs one program on many machines, image sizes or values."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arguments, _options
from ._options import Options
from ._ports import Array, Size
from ._program import Program
from .errors import LimitError, OptionsError, ProgramError, Timeout

_MOST_POINTS = 4096


def sweep(
    program: Program, vary: Mapping[str, Iterable[Any]], /, *inputs: Any, **values: Any
) -> list[dict[str, Any]]:
    """Calls `program` with these arguments for every combination in `vary`, whose last key changes fastest.

    A key is `target`, `size`, a field of the machine, a parameter or a constant, and `"rows,columns"`
    changes two together. Each row holds its `point`, and either the statistics of its run or the `error` that
    prevented it. Without inputs, the points are only mapped.
    """
    if program._source.is_listing:
        raise OptionsError("a sweep maps again for each point, so it needs a program and not a listing")
    axes = {name: _choices(name, choices) for name, choices in vary.items()}
    keys = [key.strip() for name in axes for key in name.split(",")]
    for key in (key for key in keys if keys.count(key) > 1):
        raise OptionsError(f"`{key}` is varied twice")
    if (count := math.prod(map(len, axes.values()))) > _MOST_POINTS:
        raise OptionsError(f"the sweep has {count} points, over the limit of {_MOST_POINTS}")
    _arguments.name_inputs(program._interface, inputs, values)
    chosen = [dict(zip(axes, choices, strict=True)) for choices in itertools.product(*axes.values())]
    # A mistaken key or setting fails all the points, before any has taken time.
    points = [_point(program, choice) for choice in chosen]
    rows, variant, options = [], program, None
    for choice, point in zip(chosen, points, strict=True):
        try:
            if point.options != options:
                variant, options = program.replace(**point.options), point.options
            variant.reset()
            rows.append({"point": choice, **_statistics(variant, point, values | point.params)})
        except (LimitError, ProgramError, Timeout) as error:
            rows.append({"point": choice, "error": str(error)})
    return rows


@dataclass
class _Point:
    options: Options
    params: dict[str, Any]
    size: Size | None


def _choices(name: str, choices: Iterable[Any]) -> list[Any]:
    listed = [] if isinstance(choices, str) or not isinstance(choices, Iterable) else list(choices)
    if not listed:
        raise OptionsError(f"`{name}` needs a list of values, not {choices!r}")
    return listed


def _point(program: Program, choice: Mapping[str, Any]) -> _Point:
    values = {key.strip(): value for name, value in choice.items() for key in name.split(",")}
    target = values.pop("target", program._options.get("target", "host"))
    size = _options.sides(values.pop("size")) if "size" in values else None
    description = _options.for_compiler(_options.checked({"target": target})).description or ""
    fields = re.findall(r"^(\w+) =", description.split("\n[")[0], re.MULTILINE)
    own = dict.fromkeys(program._mapper.constants, "const") | {port.name: "param" for port in program.params}
    settings, constants = dict(program._options["settings"]), dict(program._options["constants"])
    params: dict[str, Any] = {}
    for key, value in values.items():
        kind, _, name = (f"{own[key]}.{key}" if key in own and key not in fields else key).partition(".")
        if kind in ("const", "param") and name:
            (constants if kind == "const" else params)[name] = value
        else:
            settings[key] = value
    options = _options.checked({"target": target, "settings": settings, "constants": constants})
    # All points have one size unless it is varied, or their cycles could not be compared.
    options["size"] = size or program._options.get("size") or (512, 512)
    _options.for_compiler(options)
    return _Point(options, params, size)


def _statistics(program: Program, point: _Point, values: dict[str, Any]) -> dict[str, Any]:
    images = [port.name for port in program.inputs if port.is_image]
    if program.inputs and not any(port.name in values for port in program.inputs):
        return program.map().statistics
    if point.size and images:
        _arguments.ready_sources(program._interface, values)
        first = values[images[0]].shape[:2]
        values |= {
            name: _tiled(values[name], point.size) for name in images if values[name].shape[:2] == first
        }
    return program(**values).statistics


def _tiled(image: Array, size: Size) -> Array:
    """Cut to `size`, or repeated to fill it."""
    return image.take(np.arange(size[1]), axis=0, mode="wrap").take(np.arange(size[0]), axis=1, mode="wrap")
