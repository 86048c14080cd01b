"""Compiles image algorithms in the M language, and runs them on NumPy arrays.

>>> import numpy as np, mmap_compiler
>>> twice = mmap_compiler.compile("input img: image<u8>; output out: image<u16>; out = 2 * img;")
>>> twice(img=np.array([[1, 200]], np.uint8))["out"]
array([[  2, 400]], dtype=uint16)
"""

import os

from . import _native
from ._code import Code, Note
from ._options import Options
from ._ports import Port
from ._program import Program, assemble, compile, compile_shader, load
from ._result import Result
from ._sweep import sweep
from .errors import (
    DtypeError,
    Error,
    FileError,
    InputError,
    InternalError,
    LimitError,
    ListingError,
    MismatchError,
    OptionsError,
    ProgramError,
    SaturationWarning,
    Timeout,
)

__all__ = [
    "Code",
    "DtypeError",
    "Error",
    "FileError",
    "InputError",
    "InternalError",
    "LimitError",
    "ListingError",
    "MismatchError",
    "Note",
    "Options",
    "OptionsError",
    "Port",
    "Program",
    "ProgramError",
    "Result",
    "SaturationWarning",
    "Timeout",
    "assemble",
    "compile",
    "compile_shader",
    "load",
    "set_threads",
    "sweep",
]
__version__: str = _native.VERSION


def set_threads(count: int | None) -> None:
    """Sets the threads that all programs share. `None` is one for each core. Results do not depend on it.

    Call it before anything is compiled. After a later change, each call costs the start of a thread.
    """
    if count is not None and not 1 <= count <= 1024:
        raise OptionsError(f"the number of threads must be from 1 to 1024, not {count}")
    _native.set_threads(count or 0)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.forget_threads)
