import os
from collections.abc import Sequence
from typing import Any, TypeAlias, final

from typing_extensions import Self

__all__ = ["VERSION", "Executable", "Options", "Program", "forget_threads", "set_threads"]

_Path: TypeAlias = str | os.PathLike[str]
_Arrays: TypeAlias = dict[str, Any]
_Sides: TypeAlias = tuple[int, int]
_Ports: TypeAlias = list[list[tuple[str, str, list[int], bool, str]]]

VERSION: str

def set_threads(count: int) -> None: ...
def forget_threads() -> None: ...

@final
class Options:
    def __new__(
        cls,
        target: _Path,
        settings: Sequence[str],
        disabled: Sequence[str] | None,
        effort: float | None,
        approximate: int | None,
    ) -> Self: ...
    @property
    def name(self) -> str: ...
    @property
    def description(self) -> str | None: ...
    @property
    def is_modelled(self) -> bool: ...

@final
class Program:
    def __new__(
        cls, path: _Path, text: str | None, vertex: str | None, constants: Sequence[tuple[str, str]]
    ) -> Self: ...
    @property
    def ports(self) -> _Ports: ...
    @property
    def constants(self) -> list[str]: ...
    @property
    def tolerance(self) -> tuple[float, int] | None: ...
    def map(
        self, options: Options, size: _Sides | None, inputs: dict[str, _Sides], timeout: float | None
    ) -> Executable: ...
    def emit(self, options: Options, size: _Sides | None, inputs: dict[str, _Sides], stage: str) -> str: ...

@final
class Executable:
    def __new__(cls, path: _Path, text: str | None, settings: Sequence[str]) -> Self: ...
    @property
    def ports(self) -> _Ports: ...
    @property
    def shapes(self) -> list[tuple[str, list[int]]]: ...
    @property
    def description(self) -> str | None: ...
    @property
    def assembly(self) -> str | None: ...
    @property
    def notes(self) -> list[tuple[str, int, str]]: ...
    @property
    def figures(self) -> str: ...
    def tolerances(self, peak: float) -> list[float] | None: ...
    def run(
        self, values: _Arrays, states: _Arrays, timeout: float | None
    ) -> tuple[_Arrays, _Arrays, tuple[float, str | None, list[tuple[str, str]]]] | None: ...
