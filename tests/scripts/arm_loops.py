#!/usr/bin/env python3
"""Judges the host's NEON code without an Arm processor. It needs LLVM's tools, and Halide.

First, llvm-mc assembles the listing of every sample, and must give the words that mmap did. Then llvm-mca
estimates the cycles of the inner loops, beside those of Halide's Arm code for the same kernels. Halide
reads a padded input, so that it needs no border code, and its best schedule and vector length count for
each core. llvm-mca takes every access to hit the first-level cache.
"""

import argparse
import importlib
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from make_cases import ROOT

SIDE = 4096
KERNELS = ["threshold", "gauss3", "gauss5", "unsharp", "sobel", "median3", "erode3", "harris"]
CORES = "cortex-a55,cortex-a72,neoverse-n1,neoverse-v2,apple-m1"
LISTED = re.compile(r"^ +([0-9a-f]{8})  (.*)$", re.M)


@dataclass
class Loop:
    instructions: list[str]
    #: Those of one iteration.
    pixels: int


def output(command: list[str], text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def listing(mmap: str, program: Path, folder: Path) -> str:
    saved = folder / f"{program.stem}.s"
    flags = ["--target", "host", "--set", "isa=neon", "--size", f"{SIDE}x{SIDE}", "--asm", str(saved)]
    output([mmap, str(program), *flags])
    return saved.read_text()


def check_words(assembler: str, text: str) -> int:
    """Says how many instructions were compared. Branches are not, as llvm-mc leaves their distances open."""
    listed = sorted({(word, line) for word, line in LISTED.findall(text) if ".L" not in line})
    shown = output([assembler, "-triple=aarch64", "-show-encoding"], "".join(f"{it}\n" for _, it in listed))
    for (word, line), encoding in zip(listed, re.findall(r"encoding: \[(.*)\]", shown), strict=True):
        expected = "".join(byte[2:] for byte in reversed(encoding.split(",")))
        if word != expected:
            raise SystemExit(f"`{line}` is {expected}, but mmap gave {word}")
    return len(listed)


def inner_loops(assembly: str) -> Iterator[list[str]]:
    """The blocks that end in a branch to their own start."""
    for label, block in re.findall(r"^(\.L\w+):(.*?)(?=^\.L\w+:|\Z)", assembly, re.M | re.S):
        lines = [line for raw in block.splitlines() if (line := re.split(r"//|;", raw)[0].strip())]
        lines = [re.sub(r"^[0-9a-f]{8}  ", "", line) for line in lines if not line.startswith(".")]
        for position, line in enumerate(lines):
            if line.endswith(label):
                yield lines[: position + 1]


def our_loops(text: str) -> list[Loop]:
    kernels = re.findall(r"^kernel\d+: ; (\d+) x (\d+) pixels(.*?)(?=^kernel|\Z)", text, re.M | re.S)
    return [Loop(loop, int(lanes) * int(rows)) for lanes, rows, code in kernels for loop in inner_loops(code)]


def halide_loops(name: str, folder: Path) -> Iterator[list[Loop]]:
    """The loops of each schedule. All of them have the same vector length, so their pixels are known."""
    race_halide: Any = importlib.import_module("race_halide")
    hl, pad = race_halide.hl, 64
    kinds = ["inline"] if name == "threshold" else ["inline", "rows", "tiles"]
    for kind, lanes in product(kinds, [8, 16, 32] if name == "harris" else [16, 32, 64]):
        saved = folder / f"halide-{name}-{kind}-{lanes}.s"
        if not saved.exists():
            img = hl.ImageParam(hl.UInt(8), 2, "img")
            for axis in (0, 1):
                img.dim(axis).set_bounds(-pad, SIDE + 2 * pad)
            img.dim(1).set_stride(SIDE + 2 * pad)
            algorithm = race_halide.ALGORITHMS[name][0](img, SIDE)
            algorithm.out.bound(race_halide.x, 0, SIDE).bound(race_halide.y, 0, SIDE)
            algorithm.schedule(kind, lanes)
            target = hl.Target("arm-64-linux-no_runtime-no_asserts-no_bounds_query")
            algorithm.out.compile_to_assembly(str(saved), [img], name, target)
        rows = 2 if kind == "tiles" and name != "harris" else 1
        yield [Loop(loop, lanes * rows) for loop in inner_loops(saved.read_text())]


def cycles(analyser: str, core: str, variants: list[list[Loop]]) -> list[float]:
    """For 16 pixels of each variant. Each loop is a region of its own."""
    iterations, loops = 30, [loop for variant in variants for loop in variant]
    regions = (["# LLVM-MCA-BEGIN", *loop.instructions, "# LLVM-MCA-END"] for loop in loops)
    flags = [f"-mcpu={core}", f"-iterations={iterations}", "-instruction-info=0", "-resource-pressure=0"]
    text = "".join(f"{line}\n" for region in regions for line in region)
    totals = re.findall(r"Total Cycles: +(\d+)", output([analyser, "-mtriple=aarch64", *flags], text))
    each = iter([16 * int(total) / iterations / it.pixels for total, it in zip(totals, loops, strict=True)])
    return [sum(next(each) for _ in variant) for variant in variants]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", default=str(ROOT / "target/release/mmap"))
    parser.add_argument("--llvm", default="", help="the suffix of the tools' names, such as -22")
    parser.add_argument("--cores", default=CORES, help="as llvm-mca names them; none checks only the words")
    parser.add_argument("--only", help="samples, such as gauss3,sobel")
    parser.add_argument("--keep", type=Path, help="a folder for the assembly, where Halide's is used again")
    args = parser.parse_args()
    cores = [core for core in args.cores.split(",") if core != "none"]
    names = args.only.split(",") if args.only else sorted(path.stem for path in ROOT.glob("samples/*.m"))
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        texts = {name: listing(args.mmap, ROOT / f"samples/{name}.m", folder) for name in names}
        count = check_words(f"llvm-mc{args.llvm}", "".join(texts.values()))
        print(f"llvm-mc agrees on {count} distinct instructions in {len(names)} samples.")
        if not cores:
            return
        print("\nCycles for 16 pixels: mmap / Halide\n")
        print("| Kernel |", " | ".join(cores), "|\n|---|" + "--:|" * len(cores))
        ratios = []
        for name in (name for name in KERNELS if name in names):
            variants = [our_loops(texts[name]), *halide_loops(name, folder)]
            estimates = [cycles(f"llvm-mca{args.llvm}", core, variants) for core in cores]
            pairs = [(ours, min(theirs)) for ours, *theirs in estimates]
            print(f"| `{name}` |", " | ".join(f"{ours:.1f} / {peer:.1f}" for ours, peer in pairs), "|")
            ratios.append([peer / ours for ours, peer in pairs])
        means = (f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
        print("| Speed-up, geometric mean |", " | ".join(means), "|")


if __name__ == "__main__":
    main()
