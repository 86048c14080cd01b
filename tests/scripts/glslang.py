"""Confirms the verdicts of the GLSL front end's cases with the reference compiler, glslangValidator."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

CASES = Path(__file__).parents[2] / "glsl/tests/language"
DECLARATIONS = (CASES / "declarations.txt").read_text()


def whole(title: str, source: str) -> str:
    """The shader that a case stands for, as in `corpus.rs`."""
    source = source.replace("X", "(gl_FragCoord.x - 0.5)")
    if title.startswith("bare"):
        return source
    if " main" not in source:
        return f"{DECLARATIONS.strip()} void main() {{\n{source}\n}}"
    return DECLARATIONS + source if "show(" in source else f"precision highp float;\n{source}"


def cases(name: str) -> Iterator[tuple[str, str]]:
    for case in (CASES / name).read_text().split("\n=== ")[1:]:
        title, rest = case.split("\n", 1)
        yield title, whole(title, rest.split("\n---\n")[0])


def main() -> int:
    count = faults = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, is_valid in (("results.txt", True), ("mistakes.txt", False)):
            for title, source in cases(name):
                path = Path(scratch, "p.vert" if title.startswith("vertex") else "p.frag")
                path.write_text(source + "\n")
                done = subprocess.run(["glslangValidator", "-l", path], capture_output=True, check=False)
                count += 1
                if (done.returncode == 0) != is_valid:
                    faults += 1
                    print(f"{title}: glslang {'refuses' if is_valid else 'accepts'} it")
                    print(done.stdout.decode(errors="replace"))
    print(f"glslang agrees on {count - faults} of {count} shaders")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
