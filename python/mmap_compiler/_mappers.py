"""Where a program's code comes from: the compiler, or a listing."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

from . import _native, _options
from ._code import Code
from ._options import Options
from ._ports import Interface, Size
from .errors import OptionsError


@dataclass(frozen=True)
class Source:
    path: Path
    #: `None` stands for the contents of the file.
    text: str | None
    is_listing: bool
    #: A vertex shader's text, or its path if `text` is `None`.
    vertex: str | None = None


class Compiler:
    def __init__(self, source: Source, options: Options) -> None:
        self._target, self._timeout = _options.for_compiler(options), options.get("timeout")
        start = time.perf_counter()
        self._program = _native.Program(
            source.path, source.text, source.vertex, list(options["constants"].items())
        )
        self._seconds = time.perf_counter() - start
        self.interface, self.constants = Interface.of(self._program.ports), self._program.constants
        self.description, self.tolerance = self._target.description, self._program.tolerance
        validate = options.get("validate")
        self.validates = self._target.is_modelled if validate is None else validate

    def map(self, size: Size | None, inputs: dict[str, Size]) -> Code:
        start = time.perf_counter()
        native = self._program.map(self._target, size, inputs, self._timeout)
        return Code(native, self.interface, self._seconds + time.perf_counter() - start)

    def reference(self, code: Code) -> Code:
        """The reference interpreter, at the sizes of `code`."""
        statistics, target = code.statistics, _options.for_compiler(_options.checked({"target": "ref"}))
        images = [port.name for port in self.interface.inputs if port.is_image]
        inputs = {name: _options.sides(statistics["sizes"][name]) for name in images}
        native = self._program.map(target, _options.sides(statistics["size"]), inputs, self._timeout)
        return Code(native, self.interface, self._seconds)

    def emit(self, size: Size | None, inputs: dict[str, Size], stage: str) -> str:
        return self._program.emit(self._target, size, inputs, stage)


class Assembler:
    """A listing names its own machine and sizes."""

    validates = False

    def __init__(self, source: Source, options: Options) -> None:
        defaults = {"constants": {}, "disable": [], "optimise": True, "validate": False}
        for name, value in options.items():
            if name not in ("target", "settings", "timeout") and value not in (None, defaults.get(name)):
                raise OptionsError(f"`{name}` does not apply to a listing, which has no program to compile")
        start = time.perf_counter()
        native = _native.Executable(source.path, source.text, _options.assignments(options))
        self.interface, self.description = Interface.of(native.ports), native.description
        self.constants: list[str] = []
        self._code = Code(native, self.interface, time.perf_counter() - start)
        own, target = json.loads(native.figures)["target"], options.get("target")
        if target not in (None, own) and _options.for_compiler(options).description != self.description:
            raise OptionsError(
                f"the listing {source.path} is for {own}, not {target}; "
                "leave out `target`, and change single fields with `settings`"
            )

    def map(self, size: Size | None, inputs: dict[str, Size]) -> Code:
        return self._code
