#!/usr/bin/env python3
"""Writes docs/gallery.md with its pictures, and the picture of the README, by running the samples."""

import argparse
import re
import subprocess
from pathlib import Path

import cv2
import numpy as np
from make_cases import ROOT

IMAGES = ROOT / "docs/images"
SIDE = 160
COLUMNS = 4
INTRODUCTION = f"""# Gallery

The programs in [`samples/`](../samples), each with one of its results. They ran on these two
[photographs](../samples/photos/CREDITS.md) at {SIDE} × {SIDE}, with `--normalise`.
`python tests/scripts/gallery.py` makes this page.

![A man with a camera](images/camera.png) ![A cat](images/chelsea.png)
"""


def shrink(name: str) -> None:
    photo = cv2.imread(str(ROOT / "samples/photos" / name), cv2.IMREAD_UNCHANGED)
    assert photo is not None
    height, width = photo.shape[:2]
    square = photo[:, (width - height) // 2 :][:, :height]
    cv2.imwrite(str(IMAGES / name), cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


def draw(mmap: Path, sample: Path) -> bool:
    """Draws the sample's first image output, if it has one."""
    source = sample.read_text()
    if not re.search(r"^output +\w+: image", source, re.MULTILINE):
        return False
    photo = re.search(r"^input +\w+: image<(.*)>", source, re.MULTILINE)
    flags = ["--size", f"{SIDE}x{SIDE}"]
    if photo:
        flags = ["-i", str(IMAGES / ("chelsea.png" if ";" in photo[1] else "camera.png"))]
    result = IMAGES / f"{sample.stem}.png"
    subprocess.run(
        [mmap, sample, "--target", "host", "--normalise", "-o", result, *flags],
        check=True,
        capture_output=True,
    )
    return True


def caption(sample: Path) -> str:
    first_comment = sample.read_text().splitlines()[0].removeprefix("// ").replace("|", r"\|")
    return f"[`{sample.name}`](../samples/{sample.name}) {first_comment}"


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
    mmap = parser.parse_args().mmap
    IMAGES.mkdir(exist_ok=True)
    for name in ("camera.png", "chelsea.png"):
        shrink(name)
    readme_picture(mmap)
    samples = sorted((ROOT / "samples").glob("*.m"))
    drawn = [sample for sample in samples if draw(mmap, sample)]
    cells = [f"![The result](images/{sample.stem}.png)<br>{caption(sample)}" for sample in drawn]
    lines = [INTRODUCTION, "| " * COLUMNS + "|", "|---" * COLUMNS + "|"]
    lines += [
        "| " + " | ".join(cells[first : first + COLUMNS]) + " |" for first in range(0, len(cells), COLUMNS)
    ]
    lines += [
        "\nThese give numbers:\n",
        *(f"- {caption(sample)}" for sample in samples if sample not in drawn),
    ]
    lines.append("\n[`samples/scamp`](../samples/scamp) has filters for [SCAMP-5](scamp.md).")
    (ROOT / "docs/gallery.md").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
