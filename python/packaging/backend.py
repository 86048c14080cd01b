"""Builds the package with maturin, and puts the `mmap` command into the wheel.

maturin packs either a module or a program. So this builds the program first, and leaves it in the folder of
data from which maturin takes a wheel's scripts.
"""

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, prepare_metadata_for_build_editable, prepare_metadata_for_build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, Any] | None
DATA = Path("mmap_compiler._native.data")
# maturin would warn that pip does not use it.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with _command(config_settings):
        return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with _command(config_settings):
        return maturin.build_editable(wheel_directory, config_settings, metadata_directory)


@contextmanager
def _command(settings: Settings) -> Iterator[None]:
    program = _build_command(maturin.get_maturin_pep517_args(settings))
    (DATA / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(program, DATA / "scripts")
        yield
    finally:
        shutil.rmtree(DATA)


def _build_command(maturin_arguments: list[str]) -> str:
    if shutil.which("cargo") is None:
        raise SystemExit(
            "building mmap needs Rust's `cargo`, which is not on the path; see https://rustup.rs"
        )
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    parser.add_argument("--target-dir")
    options = vars(parser.parse_known_args(maturin_arguments)[0])
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
    # With both packages selected, the compiler gets the features that the module needs, and is built once.
    packages = ["--package=mmap-compiler", "--package=mmap-python"]
    cargo = ["cargo", "build", *packages, "--bin=mmap", "--message-format=json-render-diagnostics", *flags]
    messages = subprocess.run(cargo, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return next(path for message in messages if (path := json.loads(message).get("executable")))
