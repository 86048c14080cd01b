"""Measures what a call from Python costs. Install the package, and run `python python/benchmarks/calls.py`.

It exits with 1 if a figure misses its goal.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mmap_compiler

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
ADD = "input img: image<u8>; param k: u8 = 1; output out: image<u8>; out = img + k;"
ROUNDS = 7


def picture(side: int) -> Any:
    return np.random.default_rng(0).integers(0, 256, (side, side), np.uint8)


def best(calls: list[Callable[[], object]]) -> list[float]:
    """The seconds of each call. They take short turns, so that other processes disturb few of those."""
    times = [[timeit.timeit(call, number=100) / 100 for call in calls] for _ in range(200)]
    return [min(column) for column in zip(*times, strict=True)]


def small() -> bool:
    print("8 x 8, against NumPy's `a + 1`; the goal is at most 20 times")
    a, ratios = picture(8), []
    cases = {"img + k": partial(mmap_compiler.compile(ADD), img=a, k=1)}
    cases |= {name: partial(mmap_compiler.load(SAMPLES / name), img=a) for name in ["sobel.m", "segment.m"]}
    for name, call in cases.items():
        ours, numpys = best([call, lambda: a + 1])
        ratios.append(ours / numpys)
        print(f"  {name:12} {ours * 1e6:6.2f} us  {numpys * 1e6:5.2f} us  {ratios[-1]:5.1f} times")
    return max(ratios) <= 20


def large(side: int) -> bool:
    print(
        f"{side} x {side}, against the command's `run_seconds` and the call's own; the goal is at most 1.05"
    )
    a, ratios = picture(side), []
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder, "a.npy"), a)
        for name in ["sobel.m", "gauss5.m", "integral.m", "segment.m"]:
            line = [Path(sysconfig.get_path("scripts"), "mmap"), SAMPLES / name, "-i", file]
            words = [*map(str, line), "--target=host", "--repeat=10", "--json"]
            program, commands, calls = mmap_compiler.load(SAMPLES / name), [], []
            for _ in range(ROUNDS):
                commands.append(json.loads(subprocess.check_output(words))["run_seconds"])
                for _ in range(10):
                    start = time.perf_counter()
                    result = program(a)
                    calls.append((time.perf_counter() - start, result.statistics["run_seconds"]))
            (call, own), command = min(calls), min(commands)
            ratios.append(call / command)
            print(f"  {name:12} {call * 1e3:7.2f} ms  {ratios[-1]:.3f}  {call / own:.3f}")
    return max(ratios) <= 1.05


def growth() -> bool:
    def resident_after(calls: int) -> int:
        for _ in range(calls):
            program(img=a, tolerance=20)["region"]
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    program, a = mmap_compiler.load(SAMPLES / "segment.m"), picture(64)
    before = resident_after(1000)
    grown = resident_after(10_000) - before
    print(f"10,000 calls of segment.m at 64 x 64 grow the process by {grown // 1024} KiB")
    return grown < 160_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=4096, help="of the large image")
    sys.exit(0 if all([small(), large(parser.parse_args().side), growth()]) else 1)


if __name__ == "__main__":
    main()
