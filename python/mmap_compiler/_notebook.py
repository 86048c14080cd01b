"""How a result shows itself in a notebook."""

import base64
import math
import struct
import zlib
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

from ._ports import Array

#: Larger pictures are sampled, and smaller ones enlarged, toward these sides.
_LONGEST_SIDE, _SHORTEST_SIDE = 512, 128
_MOST_PLANES = 8
_COUNTS = ["cycles", "stall_cycles", "bound_cycles", "io_cycles", "dma_bytes", "instructions"]


def summary(statistics: Mapping[str, Any]) -> str:
    cycles, (width, height) = statistics.get("cycles"), statistics["size"]
    cost = f"{statistics['run_seconds'] * 1e3:.3g} ms" if cycles is None else f"{cycles} cycles"
    verdict = ", validated" if statistics["validated"] else ""
    return f"{statistics['target']} at {width}x{height}: {cost}{verdict}"


def html(arrays: Mapping[str, Array], statistics: Mapping[str, Any]) -> str:
    images = statistics["sizes"]
    figures = "".join(_figures(name, array) for name, array in arrays.items() if name in images)
    rows = [(name, np.array2string(it, threshold=64)) for name, it in arrays.items() if name not in images]
    rows += [(key.replace("_", " "), f"{statistics[key]:,}") for key in _COUNTS if key in statistics]
    cells = "".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in rows)
    return (
        f'<div><div style="display:flex;flex-wrap:wrap;gap:1em">{figures}</div>'
        f"<table>{cells}</table><p>{escape(summary(statistics))}</p></div>"
    )


def _figures(name: str, image: Array) -> str:
    """A colour image is one picture. Any other image of arrays is one for each of its first elements."""
    step = math.ceil(max(image.shape[:2]) / _LONGEST_SIDE)
    sampled = image[::step, ::step]
    if image.shape[2:] in [(), (3,)] or (image.shape[2:] == (4,) and image.dtype == np.uint8):
        return _figure(name, sampled)
    indices = list(np.ndindex(image.shape[2:]))[:_MOST_PLANES]
    return "".join(_figure(name + "".join(f"[{i}]" for i in at), sampled[(..., *at)]) for at in indices)


def _figure(name: str, image: Array) -> str:
    pixels, scale = _bytes(image)
    width = image.shape[1] * max(1, _SHORTEST_SIDE // max(image.shape[:2]))
    source = "data:image/png;base64," + base64.b64encode(_png(pixels)).decode()
    return (
        f'<figure style="margin:0"><img alt="{escape(name)}" width="{width}" src="{source}" '
        f'style="image-rendering:pixelated"><figcaption>{escape(name)}{scale}</figcaption></figure>'
    )


def _bytes(image: Array) -> tuple[Array, str]:
    """The pixels to show, and the values of black and white if they are stretched."""
    if image.dtype == np.uint8:
        return image, ""
    if image.dtype == np.bool_:
        return image * np.uint8(255), ""
    values = image.astype(np.float64)
    finite = values[np.isfinite(values)]
    least, most = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    shares = (np.nan_to_num(values, nan=least).clip(least, most) - least) / ((most - least) or 1)
    return np.rint(255 * shares).astype(np.uint8), f", from {least:g} to {most:g}"


def _png(pixels: Array) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width = pixels.shape[:2]
    colour_type = {(): 0, (3,): 2, (4,): 6}[pixels.shape[2:]]
    header = struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0)
    # Each row starts with the number of its filter, which is none.
    rows = np.pad(pixels.reshape(height, -1), [(0, 0), (1, 0)]).tobytes()
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )
