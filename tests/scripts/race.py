#!/usr/bin/env python3
"""Times the target `host` beside OpenCV and Halide, on camera.png tiled to a square.

Each time is the best of many, from memory into buffers that exist already. The speed-up is over the faster
peer. Halide takes part if it is installed. Every result of mmap is compared with references.py.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from math import inf
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import cv2
import numpy as np
import references
from make_cases import ROOT, photo
from numpy.typing import DTypeLike
from references import Image

Work = Callable[[], object]
REPEATS = 30


def tiled(width: int, height: int) -> Image:
    camera = photo("camera.png")
    return np.tile(camera, (-(-height // len(camera)), -(-width // len(camera))))[:height, :width]


def aligned(side: int, dtype: DTypeLike = np.uint8) -> Image:
    """A square that starts on a cache line, and whose pages have been touched."""
    size = side * side * np.dtype(dtype).itemsize
    raw = np.ones(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(side, side)


def best(work: Work) -> float:
    times: list[float] = []
    end = time.perf_counter() + 0.25
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def opencv(img: Image) -> dict[str, Work]:
    side, edge = len(img), cv2.BORDER_REPLICATE
    out, a, b, mask = aligned(side), aligned(side), aligned(side), aligned(side + 2)
    gx, gy, real = aligned(side, np.int16), aligned(side, np.int16), aligned(side, np.float32)
    labels, sums = aligned(side, np.int32), aligned(side + 1, np.int32)

    def blur(taps: int, into: Image) -> Image:
        return cv2.GaussianBlur(img, (taps, taps), 0, into, borderType=edge)

    def sobel() -> None:
        cv2.Sobel(img, cv2.CV_16S, 1, 0, gx, borderType=edge)
        cv2.Sobel(img, cv2.CV_16S, 0, 1, gy, borderType=edge)
        cv2.add(cv2.convertScaleAbs(gx, a), cv2.convertScaleAbs(gy, b), out)

    def segment() -> None:
        mask[:] = 0
        flags = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 1 << 8
        cv2.floodFill(blur(3, a), mask, (side // 2, side // 2), (0,), (20,), (20,), flags)

    def label() -> None:
        cv2.connectedComponents(cv2.threshold(img, 127, 1, cv2.THRESH_BINARY, a)[1], labels, 8, cv2.CV_32S)

    return {
        "threshold": lambda: cv2.threshold(img, 127, 255, cv2.THRESH_BINARY, out),
        "gauss3": lambda: blur(3, out),
        "gauss5": lambda: blur(5, out),
        "sobel": sobel,
        "median3": lambda: cv2.medianBlur(img, 3, out),
        "erode3": lambda: cv2.erode(img, np.ones((3, 3), np.uint8), out, borderType=edge),
        "unsharp": lambda: cv2.addWeighted(img, 2, blur(5, a), -1, 0, out),
        "harris": lambda: cv2.cornerHarris(img, 3, 3, 0.04, real, edge),
        "integral": lambda: cv2.integral(img, sums, cv2.CV_32S),
        "equalize": lambda: cv2.equalizeHist(img, out),
        "segment": segment,
        "label": label,
        "canny": lambda: cv2.Canny(img, 50, 150, out),
    }


def halide_seconds(name: str, img: Image) -> float:
    if not importlib.util.find_spec("halide"):
        return inf
    import race_halide  # Late, because Halide sizes its thread pool once.

    result = aligned(len(img), np.float32 if name == "harris" else np.uint8)
    return min(map(best, race_halide.compiled(name, img, result)), default=inf)


def run_on_host(command: list[str | Path]) -> dict[str, Any]:
    done = subprocess.run([*command, "--target=host", "--json"], check=True, stdout=subprocess.PIPE)
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def checked_run(command: list[str | Path], expected: references.Outputs, folder: Path) -> dict[str, Any]:
    report = run_on_host([*command, *(f"-o{name}={folder / name}.npy" for name in expected)])
    for name, values in expected.items():
        if not np.array_equal(np.load(folder / f"{name}.npy"), values):
            raise SystemExit(f"{command[1]}: `{name}` differs from the reference")
    return report


def race(arguments: argparse.Namespace, folder: Path) -> None:
    side, isas, source = arguments.size, arguments.isa.split(","), folder / "in.npy"
    img = aligned(side)
    img[:] = tiled(side, side)
    np.save(source, img)
    flags = [f"-i{source}", f"--threads={arguments.threads}", f"--repeat={REPEATS}"]

    def copy_seconds(pixel: str) -> float:
        program = folder / "copy.m"
        program.write_text(f"input img: image<u8>; output out: image<{pixel}>; out = img;")
        return float(run_on_host([arguments.mmap, program, *flags])["run_seconds"])

    def show(title: str, cells: list[float]) -> None:
        print(f"{title:10}" + "".join(f"{c:9.2f}" if c < inf else f"{'-':>9}" for c in cells), flush=True)

    narrow, wide = (1e3 * copy_seconds(pixel) for pixel in ("u8", "u32"))
    print(f"mmap copies the image in {narrow:.2f} ms, and into 32-bit pixels in {wide:.2f} ms")
    print(f"{'ms':10}" + "".join(f"{t:>9}" for t in ["OpenCV", "Halide", *isas, "speed-up", "compile"]))
    rows = []
    for name, work in opencv(img).items():
        if arguments.only and name not in arguments.only.split(","):
            continue
        command = [arguments.mmap, ROOT / f"samples/{name}.m", *flags]
        expected = getattr(references, name)(img)
        reports = [checked_run([*command, f"--set=isa={isa}"], expected, folder) for isa in isas]
        times = [best(work), halide_seconds(name, img), *(report["run_seconds"] for report in reports)]
        show(
            name, [*(1e3 * t for t in times), min(times[:2]) / times[2], 1e3 * reports[0]["compile_seconds"]]
        )
        rows.append(times)
    for column, isa in enumerate(isas, 2):
        gains = [min(times[:2]) / times[column] for times in rows]
        over_opencv = geometric_mean(times[0] / times[column] for times in rows)
        summary = f"geometric mean {geometric_mean(gains):.2f}, least {min(gains):.2f}"
        print(f"speed-up of {isa}: {summary}; over OpenCV alone {over_opencv:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--size", type=int, default=4096, help="a multiple of 128")
    parser.add_argument("--isa", default="auto", help="such as avx512,avx2,portable; the rows rate the first")
    parser.add_argument("--only", help="such as sobel,canny")
    arguments = parser.parse_args()
    arguments.mmap = arguments.mmap.resolve()
    os.environ["HL_NUM_THREADS"] = str(arguments.threads)
    cv2.setNumThreads(arguments.threads)
    with tempfile.TemporaryDirectory() as folder:
        race(arguments, Path(folder))


if __name__ == "__main__":
    main()
