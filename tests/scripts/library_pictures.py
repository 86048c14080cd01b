#!/usr/bin/env python3
"""Draws the pictures of docs/library.md, by running the example that stands under each."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from gallery import square
from make_cases import ROOT

IMAGES = ROOT / "docs/images/library"
SIDE = 96


def draw(mmap: Path, names: str, example: str, result: Path, scratch: Path) -> None:
    """A grey example fills three channels. It is saved as one, and with 32 tones, to keep the file small."""
    program = scratch / "example.m"
    program.write_text(f"{names}output out: image<[f32; 3]>;\nout = {example};\n")
    inputs = [f"-i{name}={scratch / name}.png" for name in ("a", "rgb")]
    subprocess.run([mmap, program, "--target", "ref", "--normalise", *inputs, "-o", result], check=True)
    picture = np.asarray(cv2.imread(str(result)), np.uint8)
    picture[:] = picture & 0xF8 | picture >> 5
    is_grey = (picture == picture[..., :1]).all()
    cv2.imwrite(str(result), picture[..., 0] if is_grey else picture, [cv2.IMWRITE_PNG_COMPRESSION, 9])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    mmap = parser.parse_args().mmap
    page = (ROOT / "docs/library.md").read_text()
    names = page.split("// names.m\n")[1].split("```")[0]
    examples = re.findall(r"images/library/(\w+)\.png\)(?:<br>`(.*?)`)?", page)
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name, photo in [("a", "camera.png"), ("rgb", "chelsea.png")]:
            cv2.imwrite(f"{scratch}/{name}.png", square(photo, SIDE))
        for name, example in examples:
            draw(mmap, names, example or name, IMAGES / f"{name}.png", Path(scratch))


if __name__ == "__main__":
    main()
