#!/usr/bin/env python3
"""Times mmap simulating samples/gauss5.m on mesh64 against SciPy computing the same 5 x 5 filter.

Both work on camera.png tiled to 2048 x 2048, from memory to memory, and each time is the best of several.
"""

import argparse
import json
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
from make_cases import ROOT, photo
from references import Image
from scipy import ndimage

TAPS = [1, 4, 6, 4, 1]


def simulate(mmap: Path, image: Image, flags: list[str]) -> tuple[Image, float]:
    """The result, and the seconds that the simulator took."""
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.npy"), Path(folder, "out.npy")
        np.save(source, image)
        command = [str(mmap), str(ROOT / "samples/gauss5.m"), "-i", str(source), "-o", str(result), *flags]
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        return np.load(result), report["run_seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    parser.add_argument("--repeat", type=int, default=10)
    parser.add_argument("--threads", type=int, help="for mmap; SciPy uses one")
    arguments = parser.parse_args()

    image, template = np.tile(photo("camera.png"), (4, 4)), np.outer(TAPS, TAPS)
    flags = ["--json", "--no-validate", f"--repeat={arguments.repeat}"]
    flags += [f"--threads={arguments.threads}"] if arguments.threads else []
    simulated, mmap_seconds = simulate(arguments.mmap.resolve(), image, flags)

    def correlate() -> Image:
        return ndimage.correlate(image, template, output=np.uint16, mode="nearest")

    scipy_seconds = min(timeit.repeat(correlate, number=1, repeat=arguments.repeat))
    if not np.array_equal(simulated, (correlate() + 128) >> 8):
        raise SystemExit("mmap and SciPy disagree")
    print(f"mmap, simulating: {mmap_seconds * 1e3:7.1f} ms")
    print(f"SciPy, computing: {scipy_seconds * 1e3:7.1f} ms")
    print(f"SciPy's time over mmap's: {scipy_seconds / mmap_seconds:.1f}")


if __name__ == "__main__":
    main()
