#!/usr/bin/env python3
"""Writes the cases in tests/cases/samples/ and tests/cases/library/, with their inputs and reference files.

The expected values come from the three files of references beside this one, and never from mmap.
"""

from pathlib import Path

import cv2
import job_references as jobs
import library_references as library
import numpy as np
import references
from numpy.typing import ArrayLike
from references import Image, Outputs

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/cases"
DATA = ROOT / "tests/data"
FEW = 60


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


def save(name: str, values: ArrayLike) -> str:
    """The TOML for `values`. Scalars and the library's small arrays are written out, not saved."""
    values = np.asarray(values)
    if values.ndim == 0:
        return repr(values.item())
    if values.size <= FEW and name.startswith("library"):
        return f"[{', '.join(str(value) for value in compact(values).flat)}]"
    path = DATA / f"{name}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.ascontiguousarray(compact(values)))
    return f'"{path.relative_to(ROOT).as_posix()}"'


def heading(program: str, tolerance: float | None, brief: bool = True) -> list[str]:
    options = [f"tolerance = {tolerance}"] * bool(tolerance) + ["brief = true"] * brief
    return ["# Made by tests/scripts/make_cases.py.", program, *options]


def start_run(image: Image) -> list[str]:
    return ["", "[[run]]", f'size = "{image.shape[1]}x{image.shape[0]}"']


def entries(table: str, prefix: str, values: Outputs) -> list[str]:
    return [f"{table}.{name} = {save(prefix + name, value)}" for name, value in values.items()]


def sample_case(program: Path) -> list[str]:
    name = program.stem
    declarations = [line.split() for line in program.read_text().splitlines() if line.startswith("input")]
    port = declarations[0][1].rstrip(":") if declarations else None
    lines = heading(f'program = "samples/{name}.m"', references.TOLERANCE.get(name), brief=False)
    for title, image in inputs(is_colour=port == "rgb").items():
        lines += start_run(image)
        if port:
            lines.append(f"given.{port} = {save(title, image)}")
        lines += entries("expect", f"{title}/{name}.", getattr(references, name)(np.ascontiguousarray(image)))
    return lines


def job_inputs() -> dict[str, tuple[float, dict[str, Image]]]:
    """Each job's tolerance, and an input on which it has something to find."""
    tripod = photo("camera.png")[300:392:4, 230:362:4].copy()
    return {
        # In this picture, no pixel is a tie between two cells.
        "cells": (1e-4, {"img": jobs.touching_cells(47, 33)}),
        "develop": (1, {"raw": jobs.mosaic(photo("chelsea.png")[100:114, 150:174])}),
        "flow": (0.01, {"before": tripod, "after": jobs.turned(tripod, 4)}),
        "hough": (0, {"img": tripod}),
        "network": (1e-4, {"img": tripod}),
    }


def job_case(name: str, tolerance: float, given: dict[str, Image]) -> list[str]:
    lines = heading(f'program = "samples/{name}.m"', tolerance) + start_run(next(iter(given.values())))
    lines += entries("given", f"jobs/{name}.", given)
    return lines + entries("expect", f"jobs/{name}.", getattr(jobs, name)(**given))


def background_case() -> list[str]:
    frames = jobs.passing_disc(photo("camera.png")[140:161, 200:233], 5)
    lines = heading('program = "samples/background.m"', 0)
    for k, (frame, outputs) in enumerate(zip(frames, jobs.background(frames), strict=True)):
        lines += start_run(frame) + ["next_frame = true"] * (k > 0)
        lines += entries("given", f"jobs/background.{k}.", {"frame": frame})
        lines += entries("expect", f"jobs/background.{k}.", outputs)
    return lines


def library_inputs() -> dict[str, dict[str, Image]]:
    """Part of a photograph, noise that is narrower than most templates, and one pixel."""
    dice = np.random.default_rng(5)
    noise = dice.integers(0, 256, (9, 4, 3), np.uint8)
    pairs = {
        "photo": (photo("camera.png")[120:176:4, 200:284:4], photo("chelsea.png")[90:146:4, 140:224:4]),
        "noise": (noise[..., 0], noise),
        "pixel": (noise[:1, :1, 0], noise[:1, :1]),
    }
    fractions = {title: dice.permutation(a.size).reshape(a.shape) / a.size for title, (a, _) in pairs.items()}
    return {
        title: {"a": a.copy(), "rgb": rgb.copy(), "real": (a + fractions[title]).astype(np.float32)}
        for title, (a, rgb) in pairs.items()
    }


def library_case(group: library.Group) -> list[str]:
    lines = heading(f'source = """\n{group.source()}"""', group.tolerance)
    for title, images in library_inputs().items():
        if min(images["a"].shape) >= group.least:
            expected = {call.output: call.expected(images) for call in group.calls}
            lines += start_run(images["a"])
            lines += entries("given", f"library/{title}/", {name: images[name] for name in group.inputs()})
            lines += entries("expect", f"library/{title}/{group.name}.", expected)
    return lines


def main() -> None:
    cases = {f"library/{group.name}": library_case(group) for group in library.GROUPS}
    cases |= {f"samples/{name}": job_case(name, *job) for name, job in job_inputs().items()}
    cases["samples/background"] = background_case()
    for program in sorted(ROOT.glob("samples/*.m")):
        if f"samples/{program.stem}" not in cases:
            cases[f"samples/{program.stem}"] = sample_case(program)
    for name, lines in cases.items():
        path = CASES / f"{name}.toml"
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
