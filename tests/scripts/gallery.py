#!/usr/bin/env python3
"""Writes docs/gallery.md with its pictures, and the picture of the README, by running the samples."""

import argparse
import re
import subprocess
from pathlib import Path

import cv2
import job_references as jobs
import numpy as np
from make_cases import ROOT
from references import Image

IMAGES = ROOT / "docs/images"
SIDE = 160
INTRODUCTION = f"""# Gallery

The programs in [`samples/`](../samples), each with one of its results. They ran on these two
[photographs](../samples/photos/CREDITS.md) at {SIDE} × {SIDE}, with `--normalise`.
`python tests/scripts/gallery.py` makes this page.

![A man with a camera](images/camera.png) ![A cat](images/chelsea.png)
"""
JOBS = """## Whole jobs

These build on [the library](library.md). The script draws inputs for four of them:
[touching discs](images/discs.png) for `cells.m`, a [mosaic](images/mosaic.png) for `develop.m`,
a [turned copy](images/turned.png) for `flow.m`, and
[three frames](images/frames.tif) for `background.m`.
"""
JOB_FLAGS = {
    "background": ["-i", "frames.tif", "--frame", "2"],
    "cells": ["-i", "discs.png"],
    "develop": ["-i", "mosaic.png"],
    "flow": ["-i", "before=camera.png", "-i", "after=turned.png"],
    "hough": ["-i", "camera.png"],
    "network": ["-i", "camera.png"],
}


def square(name: str, side: int) -> Image:
    """The middle of a photograph, in OpenCV's order of channels."""
    photo = cv2.imread(str(ROOT / "samples/photos" / name), cv2.IMREAD_UNCHANGED)
    assert photo is not None
    height, width = photo.shape[:2]
    middle = photo[:, (width - height) // 2 :][:, :height]
    return cv2.resize(middle, (side, side), interpolation=cv2.INTER_AREA)


def write_inputs() -> None:
    man, cat = square("camera.png", SIDE), square("chelsea.png", SIDE)
    pictures = {
        "camera": man,
        "chelsea": cat,
        "discs": jobs.touching_cells(SIDE, SIDE),
        "mosaic": jobs.mosaic(cat[..., ::-1]),
        "turned": jobs.turned(man, 3),
    }
    for name, picture in pictures.items():
        cv2.imwrite(str(IMAGES / f"{name}.png"), picture)
    cv2.imwritemulti(str(IMAGES / "frames.tif"), jobs.passing_disc(man, 3))


def draw(mmap: Path, sample: Path) -> bool:
    """Draws the sample's first image output, if it has one."""
    source = sample.read_text()
    if not re.search(r"^output +\w+: image", source, re.MULTILINE):
        return False
    photo = re.search(r"^input +\w+: image<(.*)>", source, re.MULTILINE)
    flags = ["--size", f"{SIDE}x{SIDE}"]
    if photo:
        flags = JOB_FLAGS.get(sample.stem, ["-i", "chelsea.png" if ";" in photo[1] else "camera.png"])
    result = IMAGES / f"{sample.stem}.png"
    subprocess.run(
        [mmap, sample, "--target", "host", "--normalise", "-o", result, *flags],
        check=True,
        capture_output=True,
        cwd=IMAGES,
    )
    return True


def caption(sample: Path) -> str:
    first_comment = sample.read_text().splitlines()[0].removeprefix("// ").replace("|", r"\|")
    return f"[`{sample.name}`](../samples/{sample.name}) {first_comment}"


def table(samples: list[Path], columns: int) -> list[str]:
    cells = [f"![The result](images/{sample.stem}.png)<br>{caption(sample)}" for sample in samples]
    rows = [" | ".join(cells[first : first + columns]) for first in range(0, len(cells), columns)]
    return ["| " * columns + "|", "|---" * columns + "|", *(f"| {row} |" for row in rows)]


def readme_picture(mmap: Path) -> None:
    photo, result = ROOT / "samples/photos/camera.png", IMAGES / "readme.png"
    subprocess.run(
        [mmap, ROOT / "samples/segment.m", "-i", photo, "-o", result], check=True, capture_output=True
    )
    pair = np.hstack([np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in (photo, result)])
    cv2.imwrite(str(result), cv2.resize(pair, (448, 224), interpolation=cv2.INTER_AREA))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    mmap = parser.parse_args().mmap.resolve()
    IMAGES.mkdir(exist_ok=True)
    write_inputs()
    readme_picture(mmap)
    samples = sorted((ROOT / "samples").glob("*.m"))
    drawn = [sample for sample in samples if draw(mmap, sample)]
    lines = [INTRODUCTION, JOBS, *table([sample for sample in drawn if sample.stem in JOB_FLAGS], 3)]
    lines += [
        "\n## Single operations\n",
        *table([sample for sample in drawn if sample.stem not in JOB_FLAGS], 4),
    ]
    lines += [
        "\nThese give numbers:\n",
        *(f"- {caption(sample)}" for sample in samples if sample not in drawn),
    ]
    lines.append("\n[`samples/scamp`](../samples/scamp) has filters for [SCAMP-5](scamp.md).")
    (ROOT / "docs/gallery.md").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
