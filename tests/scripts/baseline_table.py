#!/usr/bin/env python3
"""Prints the tables of generated against hand-written cycles in docs/benchmarks.md, from `mmap compare`."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from make_cases import ROOT, photo

PROGRAMS = ["threshold", "total", "integral", "histogram", "gauss3", "sobel", "median3", "segment"]
DSP_PROGRAMS = ["threshold", "total", "gauss3", "sobel"]


def cycles(mmap: Path, program: str, target: str, side: int) -> list[int]:
    """Generated and hand-written, on the top left corner of camera.png."""
    with tempfile.TemporaryDirectory() as folder:
        corner = Path(folder, "corner.npy")
        np.save(corner, photo("camera.png")[:side, :side])
        files = [ROOT / f"samples/{program}.m", ROOT / f"samples/hand/{program}.{target}.{side}x{side}.s"]
        report = json.loads(subprocess.check_output([mmap, "compare", *files, "-i", corner, "--json"]))
    return [report["generated"]["cycles"], report["hand_written"]["cycles"]]


def print_table(mmap: Path, programs: list[str], target: str, sides: list[int]) -> None:
    print(f"| On `{target}` |", *(f"Generated, {side} × {side} | Hand-written |" for side in sides))
    print("|---|" + "---:|" * 2 * len(sides))
    for program in programs:
        counts = [count for side in sides for count in cycles(mmap, program, target, side)]
        print(f"| `{program}` |", *(f"{count:,} |" for count in counts))
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    mmap = parser.parse_args().mmap.resolve()
    print_table(mmap, PROGRAMS, "mesh64", [64, 512])
    print_table(mmap, DSP_PROGRAMS, "ddmp", [512])


if __name__ == "__main__":
    main()
