#!/usr/bin/env python3
"""Measures the wall time and the peak memory of whole runs of mmap. It needs GNU time."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from make_cases import ROOT, photo


def measure(title: str, command: list[Path | str], folder: Path) -> tuple[float, float]:
    """Prints and returns the seconds and the MiB."""
    # A child of this process would inherit its peak memory, so a small program stands between.
    report = folder / "peak"
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", "-o", report, *command], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"{title}: {done.stderr}")
    mebibytes = int(report.read_text()) / 1024
    print(f"{title:<40}{seconds:8.2f} s{mebibytes:8.0f} MiB")
    return seconds, mebibytes


def long_programs(mmap: Path, folder: Path) -> None:
    for name, copies in [("statements", 100), ("loops", 10)]:
        head, part, tail = (ROOT / f"tests/benches/programs/{name}.m").read_text().split("// ---\n")
        program, figures = folder / "long.m", []
        for count in (copies, 10 * copies):
            program.write_text(head + part * count + tail)
            figures.append(measure(f"map {name} x {count}", [mmap, program, "--size=512x512"], folder))
        seconds, memory = np.divide(figures[1], figures[0])
        print(f"{'    ratio':<40}{seconds:8.1f}  {memory:8.1f}")


def large_images(mmap: Path, folder: Path) -> None:
    camera, file = photo("camera.png"), folder / "large.npy"
    images = {"tiled to 2048": np.tile(camera, (4, 4)), "scaled to 4096": camera.repeat(8, 0).repeat(8, 1)}
    for title, image in images.items():
        np.save(file, image)
        measure(f"segment, camera.png {title}", [mmap, ROOT / "samples/segment.m", "-i", file], folder)
    for name in ["gauss5", "sobel", "median3"]:
        command: list[Path | str] = [mmap, ROOT / f"samples/{name}.m", "--target=ddmp", "-i", file]
        measure(f"{name} on ddmp, at 4096", command, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    mmap = parser.parse_args().mmap.resolve()
    with tempfile.TemporaryDirectory() as folder:
        long_programs(mmap, Path(folder))
        large_images(mmap, Path(folder))


if __name__ == "__main__":
    main()
