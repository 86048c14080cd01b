#!/usr/bin/env python3
"""Times functions of M's library on the target `host`, beside OpenCV's own for each.

Each time is the best of many, from memory into buffers that exist already. The two results must be alike.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from make_cases import ROOT
from race import aligned, best, run_on_host, tiled
from references import Image

EDGE = cv2.BORDER_REPLICATE
MATRIX = [[0.875, 0.25, -40.0], [-0.25, 0.875, 300.0]]


class Case(NamedTuple):
    """`peer` takes the image and a buffer for the result. One value in 200 may differ by more."""

    pixel: str
    call: str
    peer: Callable[[Image, Image], Image]
    tolerance: float


def warp(a: Image, out: Image) -> Image:
    return cv2.warpAffine(a, np.array(MATRIX), a.shape, out, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, EDGE)


def distance(a: Image, out: Image) -> Image:
    return cv2.distanceTransform(
        cv2.threshold(a, 127, 1, cv2.THRESH_BINARY)[1], cv2.DIST_L2, cv2.DIST_MASK_PRECISE, out
    )


def match_template(a: Image, out: Image) -> Image:
    return cv2.matchTemplate(a, a[100:116, 200:216], cv2.TM_SQDIFF, out)


CASES = {
    "gaussian": Case(
        "u8", "gaussian(a, 2)", lambda a, o: cv2.GaussianBlur(a, (17, 17), 2, o, borderType=EDGE), 1
    ),
    "resize": Case(
        "u8", "resize(a, WIDTH * 2 / 3, HEIGHT * 3 / 5)", lambda a, o: cv2.resize(a, o.shape[::-1], o), 1
    ),
    "warp": Case("u8", f"warp(a, {MATRIX}, WIDTH, HEIGHT)", warp, 2),
    "distance": Case("f32", "distance(a > 127)", distance, 0.01),
    "canny": Case("u8", "255 * canny(a, 50, 150)", lambda a, o: cv2.Canny(a, 50, 150, o), 0),
    "clahe": Case("u8", "clahe(a, 2.0, 8)", lambda a, o: cv2.createCLAHE(2, (8, 8)).apply(a, o), 1),
    "match_template": Case("f32", "match_template(a, crop(a, 200, 100, 16, 16))", match_template, 64),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--size", type=int, default=2048)
    arguments = parser.parse_args()
    cv2.setNumThreads(arguments.threads)
    image = aligned(arguments.size)
    image[:] = tiled(arguments.size, arguments.size)
    print(f"{'ms':16}{'OpenCV':>9}{'mmap':>9}{'speed-up':>9}{'compile':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        program, source, result = (Path(scratch, name) for name in ["p.m", "in.npy", "out.npy"])
        np.save(source, image)
        for name, case in CASES.items():
            program.write_text(f"input a: image<u8>; output out: image<{case.pixel}>; out = {case.call};")
            flags = [f"-i{source}", f"-o{result}", f"--threads={arguments.threads}", "--repeat=10"]
            report = run_on_host([arguments.mmap.resolve(), program, *flags])
            ours = np.load(result)
            buffer = np.ones_like(ours)
            if np.mean(abs(ours.astype(float) - case.peer(image, buffer)) > case.tolerance) > 0.005:
                raise SystemExit(f"`{name}` differs from OpenCV's")
            theirs, own = best(partial(case.peer, image, buffer)), report["run_seconds"]
            cells = [1e3 * theirs, 1e3 * own, theirs / own, 1e3 * report["compile_seconds"]]
            print(f"{name:16}" + "".join(f"{cell:9.2f}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
