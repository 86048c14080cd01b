"""The right answer for each program in samples/, from OpenCV, SciPy and NumPy.

A function takes the 8-bit input image and returns the outputs by name.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, ndimage

Image = NDArray[Any]
Outputs = dict[str, Any]

F32 = np.float32
NEAREST = cv2.BORDER_REPLICATE
SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])


def wide(img: Image) -> Image:
    return img.astype(np.int64)


def coordinates(img: Image) -> list[Image]:
    """The images of each pixel's row and column."""
    return list(np.indices(img.shape))


def correlate(img: Image, template: ArrayLike, mode: str = "nearest", **fill: Any) -> Image:
    """SciPy's correlate, on an image padded first so that small images reflect many times."""
    template = np.atleast_2d(template)
    pad = max(template.shape)
    numpy_mode: Any = {"nearest": "edge", "mirror": "reflect", "reflect": "symmetric"}.get(mode, mode)
    return ndimage.correlate(np.pad(wide(img), pad, numpy_mode, **fill), template)[pad:-pad, pad:-pad]


def gather(img: Image, x: Image, y: Image) -> Image:
    return img[np.clip(y, 0, img.shape[0] - 1), np.clip(x, 0, img.shape[1] - 1)]


def binomial(img: Image, taps: list[int]) -> Image:
    total = sum(taps) ** 2
    return (correlate(img, np.outer(taps, taps)) + total // 2) // total


def joined(seed: Image, allowed: Image) -> Image:
    labels = ndimage.label(allowed)[0]
    return np.isin(labels, labels[seed & allowed])


def threshold(img: Image) -> Outputs:
    return {"out": cv2.threshold(img, 127, 255, cv2.THRESH_BINARY)[1]}


def gauss3(img: Image) -> Outputs:
    return {"out": cv2.GaussianBlur(img, (3, 3), 0, borderType=NEAREST)}


gauss3_shifts = gauss3


def gauss5(img: Image) -> Outputs:
    return {"out": cv2.GaussianBlur(img, (5, 5), 0, borderType=NEAREST)}


def box7(img: Image) -> Outputs:
    return {"out": (correlate(img, np.ones((7, 7), int), "mirror") + 24) // 49}


def sobel(img: Image) -> Outputs:
    gx, gy = (cv2.Sobel(img, cv2.CV_16S, *d, borderType=NEAREST) for d in ((1, 0), (0, 1)))
    return {"out": np.minimum(abs(gx) + abs(gy), 255)}


def erode3(img: Image) -> Outputs:
    return {"out": cv2.erode(img, np.ones((3, 3), np.uint8), borderType=NEAREST)}


def tophat(img: Image) -> Outputs:
    dy, dx = np.mgrid[-3:4, -3:4]
    disk = (dx * dx + dy * dy <= 9).astype(np.uint8)
    return {"out": cv2.morphologyEx(img, cv2.MORPH_TOPHAT, disk, borderType=NEAREST)}


def median3(img: Image) -> Outputs:
    return {"out": cv2.medianBlur(img, 3)}


def unsharp(img: Image) -> Outputs:
    return {"out": np.clip(2 * wide(img) - binomial(img, [1, 4, 6, 4, 1]), 0, 255)}


def integral(img: Image) -> Outputs:
    return {"out": np.minimum(cv2.integral(img, sdepth=cv2.CV_64F)[1:, 1:], 2**32 - 1)}


def total(img: Image) -> Outputs:
    return {"total": wide(img).sum()}


def statistics(img: Image) -> Outputs:
    y, x = coordinates(img)
    a = wide(img)
    return {
        "darkest": a.min(),
        "brightest": a.max(),
        "cubes": (a**3).sum(),
        "moment": (a * x * y).sum(),
        "halves": F32(a.sum() / 2),
        "columns": np.broadcast_to(a.sum(axis=0), a.shape),
    }


def histogram(img: Image) -> Outputs:
    return {"counts": np.bincount(img.ravel(), minlength=256)}


def equalize(img: Image) -> Outputs:
    return {"out": cv2.equalizeHist(img)}


def otsu(img: Image) -> Outputs:
    level, out = cv2.threshold(img, 0, 1, cv2.THRESH_OTSU)
    return {"level": np.int64(level), "out": out}


def segment(img: Image) -> Outputs:
    smooth = gauss3(img)["out"]
    h, w = img.shape
    mask = np.zeros((h + 2, w + 2), np.uint8)
    flags = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 1 << 8
    area = cv2.floodFill(smooth, mask, (w // 2, h // 2), 0, 20, 20, flags)[0]
    return {"region": mask[1:-1, 1:-1], "area": np.int64(area)}


def grow_loop(img: Image) -> Outputs:
    return {"region": joined(np.indices(img.shape)[1] == 0, img < 100)}


def label(img: Image) -> Outputs:
    labels, count = ndimage.label(img > 127, np.ones((3, 3)))
    return {"labels": labels, "count": np.int64(count)}


def distance(img: Image) -> Outputs:
    if (img >= 100).all():
        return {"out": np.full(img.shape, 255)}
    return {"out": np.minimum(ndimage.distance_transform_cdt(img >= 100, "taxicab"), 255)}


def canny(img: Image) -> Outputs:
    return {"edges": cv2.Canny(img, 50, 150) > 0}


def harris(img: Image) -> Outputs:
    gx, gy = correlate(img, SOBEL), correlate(img, SOBEL.T)
    xx, yy, xy = (correlate(p, np.ones((3, 3), int)).astype(F32) for p in (gx * gx, gy * gy, gx * gy))
    return {"response": xx * yy - xy * xy - F32(0.04) * ((xx + yy) * (xx + yy))}


def life(img: Image) -> Outputs:
    alive = img & 1 == 1
    for _ in range(12):
        around = correlate(alive, [[1, 1, 1], [1, 0, 1], [1, 1, 1]], "wrap")
        alive = (around == 3) | alive & (around == 2)
    return {"alive": alive}


def mandelbrot(img: Image) -> Outputs:
    y, x = (axis.astype(F32) for axis in coordinates(img))
    re = x / F32(img.shape[1]) * F32(3) - F32(2.25)
    im = y / F32(img.shape[0]) * F32(2.5) - F32(1.25)
    zx, zy, steps, live = re, im, np.zeros(img.shape, int), np.ones(img.shape, bool)
    for _ in range(64):
        live &= zx * zx + zy * zy <= 4
        zx, zy = np.where(live, zx * zx - zy * zy + re, zx), np.where(live, F32(2) * zx * zy + im, zy)
        steps += live
    return {"steps": steps}


def grey(rgb: Image) -> Outputs:
    return {"out": cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)}


def sepia(rgb: Image) -> Outputs:
    m = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]], F32)
    r, g, b = (rgb[..., k, None].astype(F32) for k in range(3))
    return {"out": np.clip(np.rint(m[:, 0] * r + m[:, 1] * g + m[:, 2] * b), 0, 255)}


def demosaic(img: Image) -> Outputs:
    def mean(template: list[list[int]]) -> Image:
        n = np.sum(template)
        return (correlate(img, template, "mirror") + n // 2) // n

    beside, above = mean([[1, 0, 1]]), mean([[1], [0], [1]])
    cross, corners = mean([[0, 1, 0], [1, 0, 1], [0, 1, 0]]), mean([[1, 0, 1], [0, 0, 0], [1, 0, 1]])
    y, x = coordinates(img)
    site = y % 2 * 2 + x % 2
    planes = [[img, beside, above, corners], [cross, img, img, cross], [corners, above, beside, img]]
    return {"out": np.dstack([np.choose(site, p) for p in planes])}


def fir(img: Image) -> Outputs:
    taps = [-3, 0, 11, -24, 9, 87, -301, 1245, 1240, -299, 90, 7, -25, 12, 1, -2]
    rows = np.array([np.convolve(row, taps)[: len(row)] for row in wide(img)])
    return {"out": np.clip(rows >> 4, -32768, 32767)}


def hadamard(img: Image) -> Outputs:
    if img.shape[1] % 16 == 0:
        return {"out": (wide(img).reshape(-1, 16) @ linalg.hadamard(16)).reshape(img.shape)}
    y, x = coordinates(img)
    out = wide(img)
    for bit in (1, 2, 4, 8):
        partner = gather(out, x ^ bit, y)
        out = np.where(x & bit, partner - out, out + partner)
    return {"out": out}


def warp(img: Image) -> Outputs:
    y, x = coordinates(img)
    return {
        "flipped": img[:, ::-1],
        "moved": np.roll(img, (14, 7), (0, 1)),
        "rippled": gather(img, x + img // 32 - 4, y + img % 5 - 2),
    }


def borders(img: Image) -> Outputs:
    t = [
        [1, 0, 0, -2, 0, 0, 0, 3, 0, 0, 5],
        [0, 7, 0, 0, 0, 11, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 13, 0, 0, 0, 0, -17, 0],
        [19, 0, 0, 0, 0, 0, 0, 0, 23, 0, 0],
    ]
    y, x = coordinates(img)
    return {f"by_{mode}": correlate(img, t, mode) for mode in ("nearest", "mirror", "reflect", "wrap")} | {
        "by_constant": correlate(img, t, "constant", constant_values=300),
        "chained": gather(gather(img, x + 2, y - 1), x - 2, y + 1),
    }


def arithmetic(img: Image) -> Outputs:
    a, b = wide(img) - 128, np.indices(img.shape).sum(axis=0) % 7 - 3
    n = np.clip(b * 30, 0, 63)
    with np.errstate(all="ignore"):
        ratio = np.nan_to_num((a // 64) / (b // 2), nan=0, posinf=2**31 - 1, neginf=-(2**31))
        return {
            "quotient": a // b,
            "remainder": a % b,
            "by_itself": b != 0,
            "shifted": (a << n) + (a >> n),
            "wide": a * 0x123456789ABCDEF // (b * 5_000_000_000),
            "rounded": np.clip(np.rint(a * 1.5), -128, 127),
            "not_finite": np.rint(ratio),
            "folded": np.array([-4, 1, -1, 0, -1]),
        }


def divergence(img: Image) -> Outputs:
    y, x = coordinates(img)
    n, kept, out, steps = wide(img), wide(img), np.zeros(img.shape, int), np.zeros(img.shape, int)
    for _ in range(40):
        live = n > 1
        odd = live & (n % 2 == 1)
        kept = np.where(odd, n, kept)
        n = np.where(odd, 3 * n + 1, np.where(live, n // 2, n))
        while (more := odd & (n % 4 == 0)).any():
            n = np.where(more, n // 4, n)
        out += live * (gather(kept, x + 1, y) - n)
        steps += live
    return {"steps": steps, "out": out}


def two_tasks(img: Image) -> Outputs:
    return gauss5(img) | {"curve": np.array([math.isqrt(i * 255) for i in range(256)])}


def follow_line(img: Image) -> Outputs:
    slope = np.clip(correlate(cv2.medianBlur(img, 3), [-1, 0, 1]), -128, 127)
    width = img.shape[1]
    x, speed, travelled = width // 2, 0, 0
    for row in slope:
        speed = (3 * speed + 4 * int(row[x])) >> 2
        step = min(max(speed >> 4, -2), 2)
        x = min(max(x + step, 0), width - 1)
        travelled += abs(step)
    return {"end": x, "wander": travelled}


def rare_branch(img: Image) -> Outputs:
    y, x = coordinates(img)
    state = (img + x * 31 + y * 57) & 0xFFFF
    for step in range(32):
        state = ((state * 181 ^ state >> 7) + step) & 0xFFFF
    return {"out": np.where(img % 16 == 0, state >> 8, img)}


def repeated_blur(img: Image) -> Outputs:
    for _ in range(16):
        img = gauss3(img)["out"]
    return {"out": img}


def regions(img: Image) -> Outputs:
    labels, index = ndimage.label(img > 127)[0], np.arange(1, 33)
    y, x = coordinates(img)
    area, sum_x, sum_y = (
        ndimage.sum_labels(w, labels, index).astype(np.int64) for w in (np.ones(img.shape), x, y)
    )
    return {"area": area, "centre": np.stack([sum_x, sum_y], axis=1) // np.maximum(area, 1)[:, None]}


def shade(img: Image) -> Outputs:
    normal = np.dstack(
        [correlate(img, [[1, 0, -1]]), correlate(img, [[1], [0], [-1]]), np.full(img.shape, 16.0)]
    )
    normal /= np.linalg.norm(normal, axis=2, keepdims=True)
    view = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    facing = np.maximum(normal @ view.T @ np.array([1, 2, 3]) / 14**0.5, 0)
    return {
        "light": facing**2.2 + np.exp(-facing) * np.cos(facing) + np.log(2 + np.sin(facing)),
        "angle": np.arctan2(normal[..., 1], normal[..., 0]),
    }


#: Programs whose reference is computed in double precision, with the absolute error allowed.
TOLERANCE = {"shade": 1e-5}
