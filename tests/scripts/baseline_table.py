#!/usr/bin/env python3
"""Prints the tables of generated against hand-written cycles in docs/benchmarks.md, from `mmap compare`."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from make_cases import ROOT, photo

PROGRAMS = ["threshold", "total", "integral", "histogram", "gauss3", "sobel", "median3", "segment"]
DSP_PROGRAMS = ["threshold", "total", "gauss3", "sobel"]


def cycles(mmap: Path, source: Path, listing: Path, side: int) -> list[int]:
    """Generated and hand-written, on the top left corner of camera.png."""
    with tempfile.TemporaryDirectory() as folder:
        corner = Path(folder, "corner.npy")
        np.save(corner, photo("camera.png")[:side, :side])
        files = [source, listing]
        report = json.loads(subprocess.check_output([mmap, "compare", *files, "-i", corner, "--json"]))
    return [report["generated"]["cycles"], report["hand_written"]["cycles"]]


def print_table(mmap: Path, programs: list[str], target: str, sides: list[int]) -> None:
    print(f"| On `{target}` |", *(f"Generated, {side} × {side} | Hand-written |" for side in sides))
    print("|---|" + "---:|" * 2 * len(sides))
    for program in programs:
        source, counts = ROOT / f"samples/{program}.m", []
        for side in sides:
            counts += cycles(mmap, source, ROOT / f"samples/hand/{program}.{target}.{side}x{side}.s", side)
        print(f"| `{program}` |", *(f"{count:,} |" for count in counts))
    print()


def print_untuned(mmap: Path) -> None:
    print("| Program | Machine | Generated | Hand-written | Ratio |\n|---|---|---:|---:|---:|")
    ratios = []
    for listing in sorted((ROOT / "samples/fresh").glob("*.s")):
        program, target, *_ = listing.name.split(".")
        generated, hand = cycles(mmap, listing.with_name(f"{program}.m"), listing, 512)
        ratios.append(generated / hand)
        print(f"| `{program}` | `{target}` | {generated:,} | {hand:,} | {ratios[-1]:.2f} |")
    print(f"| Geometric mean | | | | {geometric_mean(ratios):.2f} |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    mmap = parser.parse_args().mmap.resolve()
    print_untuned(mmap)
    print_table(mmap, PROGRAMS, "mesh64", [64, 512])
    print_table(mmap, DSP_PROGRAMS, "ddmp", [512])
    print_table(mmap, ["total", "gauss3"], "gpu", [512])


if __name__ == "__main__":
    main()
