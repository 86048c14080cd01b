#!/usr/bin/env python3
"""Writes a case for each sample to tests/cases/samples/, with its inputs and its reference files.

The expected values come from references.py, and never from mmap.
"""

from pathlib import Path

import cv2
import numpy as np
import references
from references import Image

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/cases/samples"
DATA = ROOT / "tests/data"


def photo(name: str) -> Image:
    picture = cv2.imread(str(ROOT / "samples/photos" / name), cv2.IMREAD_UNCHANGED)
    assert picture is not None, name
    return picture if picture.ndim == 2 else picture[..., ::-1]


def inputs(is_colour: bool) -> dict[str, Image]:
    """One image wider than mesh64 and one taller, so that the last blocks are ragged each way."""
    noise = np.random.default_rng(1).integers(0, 256, (70, 5, 3), np.uint8)
    if is_colour:
        return {"chelsea": photo("chelsea.png")[100:121, 150:217], "colour-noise": noise}
    return {"camera": photo("camera.png")[140:161, 200:267], "noise": noise[..., 0]}


def compact(values: Image) -> Image:
    """The same values in the smallest type that holds them."""
    for dtype in (np.uint8, np.int16, np.int32, np.float32):
        with np.errstate(invalid="ignore"):
            narrow = values.astype(dtype)
        if np.array_equal(narrow, values):
            return narrow
    return values


def save(name: str, values: Image) -> str:
    """Returns the TOML for `values`: a scalar stands in the case, and anything else in a file."""
    if values.ndim == 0:
        return repr(values.item())
    path = DATA / f"{name}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.ascontiguousarray(compact(values)))
    return f'"{path.relative_to(ROOT).as_posix()}"'


def case(program: Path) -> str:
    name = program.stem
    declarations = [line.split() for line in program.read_text().splitlines() if line.startswith("input")]
    port = declarations[0][1].rstrip(":") if declarations else None
    lines = ["# Made by tests/scripts/make_cases.py.", f'program = "samples/{name}.m"']
    if name in references.TOLERANCE:
        lines.append(f"tolerance = {references.TOLERANCE[name]}")
    for title, image in inputs(is_colour=port == "rgb").items():
        lines += ["", "[[run]]", f'size = "{image.shape[1]}x{image.shape[0]}"']
        if port:
            lines.append(f"given.{port} = {save(title, image)}")
        for output, values in getattr(references, name)(np.ascontiguousarray(image)).items():
            lines.append(f"expect.{output} = {save(f'{title}/{name}.{output}', np.asarray(values))}")
    return "\n".join(lines) + "\n"


def main() -> None:
    CASES.mkdir(parents=True, exist_ok=True)
    for program in sorted(ROOT.glob("samples/*.m")):
        (CASES / f"{program.stem}.toml").write_text(case(program))


if __name__ == "__main__":
    main()
