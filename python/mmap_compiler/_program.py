"""A program that can be called."""

import os
import threading
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arguments, _options, _validation
from ._code import Code
from ._mappers import Assembler, Compiler, Source
from ._options import Options
from ._ports import Array, Port, Shape, Size, listed
from ._result import Report, Result
from .errors import InputError, OptionsError, SaturationWarning

if TYPE_CHECKING:
    from typing_extensions import Unpack

#: Code keeps its working memory, so past this many sizes the oldest is dropped.
_MOST_SIZES = 128


def compile(
    source: str, *, name: str | os.PathLike[str] = "<string>", **options: "Unpack[Options]"
) -> "Program":
    """Checks the text of a program. Messages call it `name`, and its imports are found beside that."""
    return Program(Source(Path(name), _text(source), is_listing=False), options)


def compile_shader(fragment: str, vertex: str | None = None, **options: "Unpack[Options]") -> "Program":
    """Checks the text of a GLSL ES fragment shader, and perhaps that of its vertex shader."""
    return Program(Source(Path("<string>.frag"), _text(fragment), False, vertex and _text(vertex)), options)


def assemble(listing: str, *, name: str = "<string>", **options: "Unpack[Options]") -> "Program":
    """Assembles the text of a listing, which names its own machine and sizes."""
    return Program(Source(Path(name), _text(listing), is_listing=True), options)


def load(
    path: str | os.PathLike[str],
    *,
    vertex: str | os.PathLike[str] | None = None,
    **options: "Unpack[Options]",
) -> "Program":
    """Reads a program, a fragment shader (`.frag`) and perhaps its vertex shader, or a listing (`.s`)."""
    suffix = Path(path).suffix.lower()
    is_listing = suffix in (".s", ".asm")
    if vertex is not None and (is_listing or suffix == ".m"):
        raise OptionsError("`vertex` goes with a fragment shader, such as effect.frag")
    return Program(
        Source(Path(path), None, is_listing, None if vertex is None else os.fspath(vertex)), options
    )


def _text(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"the source must be a str, not {type(text).__name__}; `load` reads a file")
    if "\n" not in text and ";" not in text and os.path.isfile(text):
        raise TypeError(f"the source must be the text itself; `load({text!r})` reads that file")
    return text


class Program:
    """What `compile`, `load` and `assemble` give. Call it to run it.

    It is mapped at the first call with each size of input. Threads may share it.
    """

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._options = source, _options.checked(options)
        self._mapper = (
            Assembler(source, self._options) if source.is_listing else Compiler(source, self._options)
        )
        self._interface, self._timeout = self._mapper.interface, self._options.get("timeout")
        self._images = [port for port in self.inputs if port.is_image]
        #: By the shapes of the input images.
        self._codes: dict[tuple[Shape, ...], Code] = {}
        #: The next call tries this first, in case its arguments can be used as they lie.
        self._latest: Code | None = None
        self._state: dict[str, Array] = {}
        self._mapping, self._frame = threading.Lock(), threading.Lock()
        self._warned: set[str] = set()

    def __call__(self, /, *inputs: Any, **values: Any) -> Result:
        """Runs one frame.

        Give the inputs in order or by name, and any parameters by name. An array that is given under an
        output's name receives that output.
        """
        if inputs:
            _arguments.name_inputs(self._interface, inputs, values)
        if self._interface.states:
            with self._frame:
                result = self._run(values)
        else:
            result = self._run(values)
        for name, sentence in result._report[2]:
            if name not in self._warned:
                self._warned.add(name)
                warnings.warn(sentence, SaturationWarning, stacklevel=2)
        return result

    def _run(self, values: dict[str, Any]) -> Result:
        code = self._latest
        if code is None or (ran := code._native.run(values, self._state, self._timeout)) is None:
            return self._prepare_and_run(values)
        outputs, self._state, report = ran
        return Result(code, outputs, report, None)

    def _prepare_and_run(self, values: dict[str, Any]) -> Result:
        given = {port.name: values[port.name] for port in self.outputs if port.name in values}
        _arguments.ready_sources(self._interface, values)
        sources = {name: value for name, value in values.items() if name not in given}
        code = self._code(tuple(sources[port.name].shape for port in self._images))
        for port in self._images:
            _arguments.check_shape(port, sources[port.name], code._shapes[port.name])
        for name, array in self._state.items():
            if array.shape != code._shapes[name]:
                raise InputError(
                    f"the state `{name}` has the shape {array.shape}, but this frame needs "
                    f"{code._shapes[name]}; `reset()` starts a new sequence"
                )
        read = [*sources.values(), *self._state.values()]
        rooms = {
            port.name: _arguments.room(port, given[port.name], code._shapes[port.name], read)
            for port in self.outputs
            if port.name in given
        }
        _arguments.check_apart(given)

        outputs, state, report = self._run_ready(code, sources | rooms)
        checks = None
        if isinstance(self._mapper, Compiler) and self._mapper.validates:
            expected, expected_state, _ = self._run_ready(self._mapper.reference(code), sources)
            checks = _validation.validate(
                code, sources, outputs | state, expected | expected_state, self._mapper.tolerance
            )
        else:
            self._latest = code
        for name, array in given.items():
            if array is not outputs[name]:
                np.copyto(array, outputs[name])
        self._state = state
        return Result(code, outputs | given, report, checks)

    def _run_ready(
        self, code: Code, values: dict[str, Array]
    ) -> tuple[dict[str, Array], dict[str, Array], Report]:
        if (ran := code._native.run(values, self._state, self._timeout)) is None:
            raise InputError("another call is using one of these arrays, and one of the two writes to it")
        return ran

    def _code(self, shapes: tuple[Shape, ...]) -> Code:
        with self._mapping:
            if shapes not in self._codes:
                sizes = {port.name: (it[1], it[0]) for port, it in zip(self._images, shapes, strict=True)}
                code = self._mapper.map(None if shapes else self._options.get("size"), sizes)
                if len(self._codes) == _MOST_SIZES:
                    del self._codes[next(iter(self._codes))]
                self._codes[shapes] = code
            return self._codes[shapes]

    def map(self, size: Size | None = None, /, **sizes: Size) -> Code:
        """Maps the program without running it, and keeps the code for later calls.

        Sizes are `(width, height)`. Inputs that `sizes` does not name have `size`.
        """
        main, inputs = self._sizes(size, sizes)
        if main is not None and self._images:
            sides = [(inputs.get(port.name, main), port.shape) for port in self._images]
            return self._code(tuple((height, width, *pixel) for (width, height), pixel in sides))
        if size is None and not self._images:
            return self._code(())
        return self._mapper.map(main, inputs)

    def emit(self, stage: str, size: Size | None = None, /, **sizes: Size) -> str:
        """The program after a stage of the compiler: `lowered`, `ir`, `nests`, `lir`, `mir` or `asm`."""
        if not isinstance(self._mapper, Compiler):
            raise OptionsError("a listing has no stages; `map().assembly` is its text")
        return self._mapper.emit(*self._sizes(size, sizes), stage)

    def _sizes(self, size: Size | None, sizes: Mapping[str, Size]) -> tuple[Size | None, dict[str, Size]]:
        if self._source.is_listing and (size or sizes):
            raise OptionsError("a listing has sizes of its own, so give none")
        for name in sizes.keys() - {port.name for port in self._images}:
            raise InputError(f"`{name}` is no input image; those are {listed(self._images)}")
        inputs = {name: _options.sides(sides) for name, sides in sizes.items()}
        first = inputs.get(self._images[0].name) if self._images else None
        return (first or self._options.get("size")) if size is None else _options.sides(size), inputs

    def replace(self, **options: "Unpack[Options]") -> "Program":
        """A new program from the same source, with some other options. It starts at its first frame."""
        return Program(self._source, self._options | options)

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._interface.inputs

    @property
    def params(self) -> tuple[Port, ...]:
        return self._interface.params

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._interface.outputs

    @property
    def states(self) -> tuple[Port, ...]:
        return self._interface.states

    @property
    def machine(self) -> str | None:
        """The target's description, as TOML. The interpreter has none."""
        return self._mapper.description

    @property
    def state(self) -> dict[str, Array]:
        """A copy of each state, as the last call left it. Before the first there are none.

        Assign such a dictionary to go on from that frame.
        """
        return {name: array.copy() for name, array in self._state.items()}

    @state.setter
    def state(self, values: Mapping[str, Any]) -> None:
        if values and values.keys() != {port.name for port in self.states}:
            raise InputError(f"give every state or none; the states are {listed(self.states)}")
        ports = self.states if values else ()
        state = {port.name: _arguments.source(port, values[port.name]).copy() for port in ports}
        with self._frame:
            self._state = state

    def reset(self) -> None:
        """Makes the next call the first frame."""
        self.state = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._source, self._options), {"_state": self._state}

    def __repr__(self) -> str:
        taken, given = (", ".join(map(str, ports)) for ports in (self.inputs + self.params, self.outputs))
        return f"<Program {self._source.path}({taken}) -> {given}>"
