#!/usr/bin/env python3
"""Prints the README's table of generated against hand-written cycles, from `mmap compare`."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from make_cases import ROOT, photo

PROGRAMS = ["threshold", "total", "integral", "histogram", "gauss3", "sobel", "median3", "segment"]
SIDES = [64, 512]


def cycles(mmap: Path, program: str, side: int) -> list[int]:
    """Generated and hand-written, on the top left corner of camera.png."""
    with tempfile.TemporaryDirectory() as folder:
        corner = Path(folder, "corner.npy")
        np.save(corner, photo("camera.png")[:side, :side])
        files = [ROOT / f"samples/{program}.m", ROOT / f"samples/hand/{program}.mesh64.{side}x{side}.s"]
        report = json.loads(subprocess.check_output([mmap, "compare", *files, "-i", corner, "--json"]))
    return [report["generated"]["cycles"], report["hand_written"]["cycles"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    mmap = parser.parse_args().mmap.resolve()
    print("| Program |", *(f"Generated, {side} × {side} | Hand-written |" for side in SIDES))
    print("|---|" + "---:|" * 2 * len(SIDES))
    for program in PROGRAMS:
        print(
            f"| `{program}` |", *(f"{count:,} |" for side in SIDES for count in cycles(mmap, program, side))
        )


if __name__ == "__main__":
    main()
