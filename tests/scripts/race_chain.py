#!/usr/bin/env python3
"""Measures how the memory and the time of a chain of filters grow with the image, on the target `host`.

The chain goes from one .npy file to another. Its time is set beside that of a plain copy. It needs GNU time.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from footprint import measure
from make_cases import ROOT
from race import run_on_host, tiled

HEAD = "input img: image<u8>; output out: image<u8>;"
PROGRAMS = {
    "copy": f"{HEAD} out = img;",
    "chain": f"""{HEAD}
        const TAPS = [[1, 4, 6, 4, 1]];
        const SOBEL = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]];
        let clean = median(img, box(3, 3));
        let smooth = (correlate(clean, matmul(transpose(TAPS), TAPS)) + 128) >> 8;
        let edges = u8(abs(correlate(smooth, SOBEL)) + abs(correlate(smooth, transpose(SOBEL))));
        out = erode(dilate(edges, box(3, 3)), box(3, 3));""",
}
#: The first shows what any run needs, and the last two have ten times the pixels of the second.
SIZES = [(64, 64), (4096, 4096), (12953, 12953), (40960, 4096)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmap", type=Path, default=ROOT / "target/release/mmap")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, peaks = Path(name), []
        for title, text in PROGRAMS.items():
            (folder / f"{title}.m").write_text(text)
        command = [arguments.mmap.resolve(), f"--threads={arguments.threads}", f"-i{folder}/in.npy"]
        for width, height in SIZES:
            np.save(folder / "in.npy", tiled(width, height))
            whole = [*command, folder / "chain.m", "--target=host", f"-o{folder}/out.npy"]
            peaks.append(measure(f"{width} x {height}", whole, folder)[1])
            if len(peaks) == 1:
                continue
            ratio = (peaks[-1] - peaks[0]) * 2**20 / (2 * width * height)
            print(f"    memory above the first run's, over that of the images: {ratio:.3f}")
            for title in PROGRAMS:
                seconds = run_on_host([*command, folder / f"{title}.m", "--repeat=10"])["run_seconds"]
                print(f"    {title}: {1e9 * seconds / (width * height):.3f} ns a pixel")


if __name__ == "__main__":
    main()
