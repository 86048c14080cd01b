#!/usr/bin/env python3
"""Tests the tests: switches on each fault of tests/planted.toml in turn, and says which test notices.

All the faults are compiled at once, in a copy of the tree, each behind a test of an environment variable.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "target/planted"
SWITCH = """
fn planted(number: usize) -> bool {
    static CHOSEN: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
    *CHOSEN.get_or_init(|| std::env::var("MMAP_PLANTED").ok()?.parse().ok()) == Some(number)
}
"""


@dataclass
class Fault:
    part: str
    packages: list[str]
    file: str
    right: str
    wrong: str


def read_faults() -> list[Fault]:
    parts = tomllib.loads((ROOT / "tests/planted.toml").read_text())
    return [Fault(name, part["tests"], *fault) for name, part in parts.items() for fault in part["faults"]]


def with_faults(faults: list[Fault]) -> dict[Path, str]:
    texts: dict[Path, str] = {}
    for number, fault in enumerate(faults):
        path = ROOT / fault.file
        text = texts.get(path) or "#![allow(unused_parens)]\n" + path.read_text() + SWITCH
        if text.count(fault.right) != 1:
            sys.exit(f"`{fault.right}` does not stand exactly once in {fault.file}")
        texts[path] = text.replace(
            fault.right, f"(if planted({number}) {{ {fault.wrong} }} else {{ {fault.right} }})"
        )
    return texts


def copy_tree(faults: list[Fault]) -> None:
    """A file that is as it was keeps its time, so that a second run builds only what changed."""
    changed = with_faults(faults)
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]:
        source, copy = ROOT / name, COPY / name
        content = changed[source].encode() if source in changed else source.read_bytes()
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)


@cache
def test_programs() -> dict[Path, list[str]]:
    """By their package's folder. One build serves all, so that no crate is built twice."""
    command = ["cargo", "test", "--no-run", "--quiet", "--message-format=json-render-diagnostics"]
    programs: dict[Path, list[str]] = {}
    for message in map(json.loads, subprocess.check_output(command, cwd=COPY, text=True).splitlines()):
        if message.get("executable") and message["profile"]["test"]:
            programs.setdefault(Path(message["manifest_path"]).parent, []).append(message["executable"])
    return programs


def first_failure(program: str, folder: Path, number: int) -> str | None:
    environment = {**os.environ, "MMAP_PLANTED": str(number)}
    with subprocess.Popen(
        program, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, process_group=0
    ) as run:
        assert run.stdout
        for line in run.stdout:
            if line.endswith("... FAILED\n"):
                os.killpg(run.pid, signal.SIGKILL)
                test = line.split()[1]
                if subprocess.run([program, "--exact", test], cwd=folder, capture_output=True).returncode:
                    sys.exit(f"{test} fails without a fault")
                return test
    return "a crash" if run.returncode else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=int, nargs="*", help="only these faults")
    numbers, faults = parser.parse_args().numbers, read_faults()
    copy_tree(faults)
    missed = 0
    for number in numbers or range(len(faults)):
        fault = faults[number]
        folders = [COPY / package for package in fault.packages]
        failures = (
            first_failure(program, folder, number)
            for folder in folders
            for program in test_programs()[folder]
        )
        noticed = next(filter(None, failures), None)
        missed += noticed is None
        print(
            f"{number} {fault.part}: `{fault.wrong}` for `{fault.right}`: {noticed or 'MISSED'}", flush=True
        )
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
