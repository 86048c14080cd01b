#!/usr/bin/env python3
"""Prints the tables of docs/internals/decisions.md: gains of passes and of tuning, and prediction errors."""

import argparse
import json
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import numpy as np
from make_cases import ROOT, job_inputs, photo

Report = dict[str, Any]

TARGETS = ["mesh64", "ddmp"]
#: These are whole jobs, with inputs of their own.
JOBS = {"background", *job_inputs()}
SAMPLES = sorted({path.stem for path in (ROOT / "samples").glob("*.m")} - JOBS)
#: Their loops, branches or gathers depend on the pixels.
DATA_DEPENDENT = {
    "canny",
    "distance",
    "divergence",
    "grow_loop",
    "label",
    "mandelbrot",
    "otsu",
    "rare_branch",
} | {
    "regions",
    "segment",
    "warp",
}
SIZES = [(200, 130), (512, 512), (1024, 768)]
GAIN_SIZES = {"mesh64": (512, 512), "ddmp": (512, 128)}
CHANGES = {
    "mesh64": ["rows=32", "columns=48", "registers=24", "latency.load=4", "latency.hop=2"],
    "ddmp": ["dma.bytes_per_cycle=8", "dma.latency=300", "slots.vector_alu=2", "registers=48"],
}


@dataclass
class Runner:
    mmap: Path
    folder: Path

    def source(self, sample: str, size: tuple[int, int]) -> list[str]:
        """The flags that give a sample its input: a photograph, tiled or cut to the size."""
        declared = re.search(r"^input\b.*", (ROOT / f"samples/{sample}.m").read_text(), re.MULTILINE)
        if not declared:
            return ["--size", "{}x{}".format(*size), "--run"]
        name = "chelsea.png" if "; 3]" in declared[0] else "camera.png"
        path = self.folder / "{}-{}x{}.npy".format(name, *size)
        if not path.exists():
            picture = photo(name)
            rows, columns = (
                np.arange(length) % side for length, side in zip(size[::-1], picture.shape, strict=False)
            )
            np.save(path, picture[rows][:, columns])
        return ["-i", str(path)]

    def run(
        self, samples: list[str], target: str, flags: list[str], size: tuple[int, int] = (512, 512)
    ) -> dict[str, Report]:
        """The report of each sample that fits the machine."""
        common = ["--target", target, "--json", "--no-validate", "--threads", "1", *flags]
        commands = [
            [str(self.mmap), str(ROOT / f"samples/{name}.m"), *self.source(name, size), *common]
            for name in samples
        ]
        with ThreadPoolExecutor(cpu_count()) as pool:
            results = list(
                pool.map(
                    lambda command: subprocess.run(command, capture_output=True, text=True, check=False),
                    commands,
                )
            )
        for name, result in zip(samples, results, strict=True):
            if result.returncode and "--set" not in result.stderr:
                raise RuntimeError(f"{name} on {target} with {flags}: {result.stderr}")
        return {
            name: json.loads(result.stdout)
            for name, result in zip(samples, results, strict=True)
            if not result.returncode
        }


def pass_names(mmap: Path) -> list[str]:
    usage = subprocess.check_output([mmap, "--help"], text=True)
    return (
        re.findall(r"--disable <PASS>.*?\[possible values: (.*?)\]", usage, re.DOTALL)[0]
        .replace(",", " ")
        .split()
    )


def gain_cells(ratios: dict[str, float]) -> str:
    best, worst = max(ratios, key=ratios.__getitem__), min(ratios, key=ratios.__getitem__)
    if ratios[best] < 1.005 and ratios[worst] > 0.995:
        return " | |"
    loss = f"; {ratios[worst]:.2f} `{worst}`" if ratios[worst] <= 0.995 else ""
    return f"{geometric_mean(ratios.values()):.2f} | {ratios[best]:.2f} `{best}`{loss} |"


def gains(runner: Runner) -> None:
    print("| Pass |", *(f"`{target}`, mean | Most; any loss |" for target in TARGETS))
    print("|---|" + "---:|---|" * len(TARGETS))
    full = {target: runner.run(SAMPLES, target, [], GAIN_SIZES[target]) for target in TARGETS}
    for name in pass_names(runner.mmap):
        cells = []
        for target in TARGETS:
            without = runner.run(SAMPLES, target, ["--disable", name], GAIN_SIZES[target])
            cells.append(
                gain_cells(
                    {key: report["cycles"] / full[target][key]["cycles"] for key, report in without.items()}
                )
            )
        print(f"| `{name}` |", *cells, flush=True)


def predictions(runner: Runner) -> None:
    print("| Machine | Image | Mean error | Greatest |\n|---|---|---:|---|")
    samples = [name for name in SAMPLES if name not in DATA_DEPENDENT]
    for target in TARGETS:
        changed = [word for change in CHANGES[target] for word in ("--set", change)]
        for size, flags in [*((size, []) for size in SIZES), (SIZES[1], changed)]:
            reports = runner.run(samples, target, flags, size)
            errors = {
                name: report["predicted_cycles"] / report["cycles"] - 1 for name, report in reports.items()
            }
            worst = max(errors, key=lambda name: abs(errors[name]))
            machine = f"`{target}`" + (", changed" if flags else "")
            average, greatest = mean(map(abs, errors.values())), f"{errors[worst]:+.1%} `{worst}`"
            print(f"| {machine} | {size[0]} × {size[1]} | {average:.1%} | {greatest} |", flush=True)


def tuning(runner: Runner) -> None:
    print("| Machine | Default over tuned, mean | The greatest gains |\n|---|---:|---|")
    for target in TARGETS:
        reports = runner.run(SAMPLES, target, ["--tune"])
        ratios = {name: report["tuning"][0]["cycles"] / report["cycles"] for name, report in reports.items()}
        kept = {
            name: next(trial["plan"] for trial in report["tuning"] if trial["kept"])
            for name, report in reports.items()
        }
        best = sorted(ratios, key=ratios.__getitem__, reverse=True)[:3]
        cells = "; ".join(f"{ratios[name]:.2f} `{name}` ({kept[name]})" for name in best)
        print(f"| `{target}` | {geometric_mean(ratios.values()):.3f} | {cells} |", flush=True)


def main() -> None:
    tables = {"gains": gains, "predictions": predictions, "tuning": tuning}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables[arguments.table](Runner(arguments.mmap.resolve(), Path(folder)))


if __name__ == "__main__":
    main()
