"""A program's code for images of one size."""

import json
from typing import Any, NamedTuple

from . import _native
from ._ports import Interface


class Note(NamedTuple):
    """Something that the compiler chose for a line of the source."""

    file: str
    line: int
    text: str


class Code:
    """What `Program.map` gives: the code for one size of each input."""

    def __init__(self, native: _native.Executable, interface: Interface, seconds: float) -> None:
        self._native, self._interface, self._seconds = native, interface, seconds
        self._shapes = {name: tuple(shape) for name, shape in native.shapes}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of the array of each input, parameter, output and state."""
        return dict(self._shapes)

    @property
    def assembly(self) -> str | None:
        """The listing. The interpreter has none, and the host's is only for reading."""
        return self._native.assembly

    @property
    def notes(self) -> list[Note]:
        """What the compiler chose for each line, and why."""
        return [Note(*fields) for fields in self._native.notes]

    @property
    def statistics(self) -> dict[str, Any]:
        """What the command's `--json` says of a program that is only mapped."""
        nothing_ran: dict[str, Any] = {
            "compile_seconds": self._seconds,
            "run_seconds": None,
            "validated": False,
            "outputs": {},
        }
        figures = json.loads(self._native.figures)
        return {**figures, **nothing_ran, **({"tolerances": None} if "margin" in figures else {})}

    def __repr__(self) -> str:
        statistics = self.statistics
        return "<Code for {} at {}x{}>".format(statistics["target"], *statistics["size"])
