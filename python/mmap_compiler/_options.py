"""The options of a program, and their form as the compiler's text."""

import math
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np

from . import _native
from ._ports import Size
from .errors import OptionsError


class Options(TypedDict, total=False):
    """The keywords of `compile`, `load`, `assemble` and `Program.replace`."""

    #: `host` (the default), `ref`, any machine that `mmap targets` lists, or the path of a description.
    target: str | os.PathLike[str]
    #: Fields of the machine's description, such as `{"registers": 12}`.
    settings: Mapping[str, Any]
    #: Other values for `const` items. A string is an M expression.
    constants: Mapping[str, Any]
    #: `(WIDTH, HEIGHT)` where no input gives it.
    size: Size | None
    #: `False` switches every optimisation off.
    optimise: bool
    #: The names of the passes to switch off.
    disable: Iterable[str]
    #: Whether to compare each run with the reference interpreter. By default, simulated runs are.
    validate: bool | None
    #: The seconds that mapping, or one run, may take.
    timeout: float | None
    #: For SCAMP-5: the work of the search, and the bits that weights are rounded to.
    effort: float | None
    approximate: int | None


def checked(options: Options) -> Options:
    """A copy that shares nothing with the caller's."""
    for name in options.keys() - Options.__annotations__.keys():
        raise OptionsError(
            f"there is no option `{name}`; the options are {', '.join(Options.__annotations__)}"
        )
    timeout, disable = options.get("timeout"), options.get("disable", ())
    if timeout is not None and not timeout > 0:
        raise OptionsError(f"the timeout must be a positive number of seconds, not {timeout}")
    for name, value in options.items():
        if name in ("settings", "constants") and not isinstance(value, Mapping):
            raise OptionsError(f"`{name}` must be a dictionary of names and values, not {value!r}")
    own = options.copy()
    own["settings"] = {key: _setting(value) for key, value in options.get("settings", {}).items()}
    own["constants"] = {name: _constant(name, value) for name, value in options.get("constants", {}).items()}
    own["disable"] = [disable] if isinstance(disable, str) else list(disable)
    if (size := options.get("size")) is not None:
        own["size"] = sides(size)
    return own


def sides(size: Any) -> Size:
    try:
        width, height = map(operator.index, size)
    except (TypeError, ValueError):
        width = height = 0
    if min(width, height) < 1:
        raise OptionsError(f"a size is (width, height), such as (640, 480), not {size!r}")
    return width, height


def assignments(options: Options) -> list[str]:
    return [f"{key}={value}" for key, value in options["settings"].items()]


def for_compiler(options: Options) -> _native.Options:
    disabled = list(options["disable"]) if options.get("optimise", True) else None
    target, effort, bits = options.get("target", "host"), options.get("effort"), options.get("approximate")
    return _native.Options(target, assignments(options), disabled, effort, bits)


def _setting(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def _constant(name: str, value: Any) -> str:
    match value.tolist() if isinstance(value, np.ndarray | np.generic) else value:
        case bool(truth):
            return str(truth).lower()
        case int(number) | str(number):
            return str(number)
        case float(real) if math.isfinite(real):
            return repr(real)
        case list(items) | tuple(items):
            return f"[{', '.join(_constant(name, item) for item in items)}]"
    raise OptionsError(f"the constant `{name}` needs finite numbers, a list of them or M text, not {value!r}")
