"""The outputs of one call, and its figures."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from . import _notebook
from ._code import Code
from ._ports import Array

Report = tuple[float, str | None, list[tuple[str, str]]]


class Result(Mapping[str, Any]):
    """The outputs by name, in the order declared. Images and tables are arrays, and the rest numbers."""

    def __init__(
        self, code: Code, arrays: dict[str, Array], report: Report, checks: dict[str, Any] | None
    ) -> None:
        self._code, self._arrays, self._report, self._checks = code, arrays, report, checks

    def __getitem__(self, name: str) -> Any:
        array = self._arrays.get(name)
        if array is None:
            raise KeyError(f"there is no output {name!r}; the outputs are {', '.join(self._arrays)}")
        return array if array.ndim else array.item()

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """The figures of the run, under the keys of the command's `--json`."""
        seconds, counted, saturated = self._report
        others = [port.name for port in self._code._interface.outputs if not port.is_image]
        return {
            **self._code.statistics,
            "run_seconds": seconds,
            "outputs": {name: self._arrays[name].tolist() for name in others},
            "saturated": [name for name, _ in saturated if name],
            **json.loads(counted or "{}"),
            **(self._checks or {}),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._arrays, self.statistics)

    def __repr__(self) -> str:
        def shown(array: Array) -> str:
            return f"<{array.dtype} {array.shape}>" if array.ndim else str(array[()])

        outputs = [f"{name}={shown(array)}" for name, array in self._arrays.items()]
        return f"<Result {', '.join(outputs)}; {_notebook.summary(self.statistics)}>"

    def _repr_html_(self) -> str:
        return _notebook.html(self._arrays, self.statistics)


def _restored(arrays: dict[str, Array], statistics: dict[str, Any]) -> Result:
    """A result without its code, which cannot leave its process."""
    result = Result.__new__(Result)
    result.__dict__.update(_arrays=arrays, statistics=statistics)
    return result
