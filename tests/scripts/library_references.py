"""Calls of each function of M's library, and the right answers from NumPy, SciPy, OpenCV and scikit-image.

A call may use the images `a` (grey), `rgb` (colour) and `real` (f32, with no two pixels alike).
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from references import F32, NEAREST, SOBEL, Image, correlate
from scipy import ndimage
from skimage import morphology, segmentation

# Intel's routines truncate some results that OpenCV's own round.
cv2.ipp.setUseIPP(False)

INPUTS = {"a": "image<u8>", "rgb": "image<[u8; 3]>", "real": "image<f32>"}
BOOL, U8, I32, REAL = "image<bool>", "image<u8>", "image<i32>", "image<f32>"
COLOUR, REAL_COLOUR = "image<[u8; 3]>", "image<[f32; 3]>"


def inputs_of(text: str) -> list[str]:
    return [name for name in INPUTS if re.search(rf"(?<![\w.]){name}\b", text)]


@dataclass
class Call:
    """`peer` takes the inputs that the expression names, in the order of INPUTS."""

    output: str
    type: str
    expression: str
    peer: Callable[..., Any]

    def expected(self, inputs: dict[str, Image]) -> Image:
        result = np.asarray(self.peer(*(inputs[name] for name in inputs_of(self.expression))))
        return result.astype(F32 if "f32" in self.type else int)


@dataclass
class Group:
    """The calls of one program. It runs on no image with a side below `least`."""

    name: str
    calls: list[Call]
    tolerance: float = 0
    least: int = 1
    preamble: str = ""

    def inputs(self) -> list[str]:
        return inputs_of(" ".join(call.expression for call in self.calls))

    def source(self) -> str:
        lines = [f"input {name}: {INPUTS[name]};" for name in self.inputs()]
        lines += [f"output {call.output}: {call.type};" for call in self.calls]
        lines += self.preamble.splitlines()
        lines += [f"{call.output} = {call.expression};" for call in self.calls]
        return "\n".join(lines) + "\n"


def each_channel(function: Callable[[Image], Any]) -> Callable[[Image], Image]:
    return lambda rgb: np.stack([function(rgb[..., c].copy()) for c in range(3)], axis=-1)


def bilinear(a: Image, x: Image, y: Image, mode: str = "nearest", **fill: Any) -> Image:
    return ndimage.map_coordinates(a.astype(float), [y, x], order=1, mode=mode, **fill)


def warped(a: Image, m: list[list[float]], w: int, h: int, mode: str, **fill: Any) -> Image:
    y, x = np.indices((h, w))
    source = np.tensordot(m, [x, y, np.ones_like(x)], 1)
    source = source if len(m) == 2 else source / source[2]
    return bilinear(a, source[0], source[1], mode, **fill)


def resizes(name: str, how: int, grey: str, colour: str) -> list[Call]:
    def peer(size: Callable[[int, int], tuple[int, int]]) -> Callable[[Image], Image]:
        return lambda a: cv2.resize(F32(1) * a, size(a.shape[1], a.shape[0]), interpolation=how)

    return [
        Call(
            "smaller",
            colour,
            f"{name}(rgb, WIDTH * 2 / 7 + 1, (HEIGHT + 1) / 2)",
            peer(lambda w, h: (w * 2 // 7 + 1, (h + 1) // 2)),
        ),
        Call("larger", grey, f"{name}(a, 2 * WIDTH, HEIGHT + 3)", peer(lambda w, h: (2 * w, h + 3))),
        Call(
            "squashed", grey, f"{name}(a, WIDTH + 2, HEIGHT / 3 + 1)", peer(lambda w, h: (w + 2, h // 3 + 1))
        ),
    ]


def pooled(a: Image, n: int) -> Image:
    h, w = a.shape[0] // n, a.shape[1] // n
    return a[: h * n, : w * n].reshape(h, n, w, n, *a.shape[2:]).max(axis=(1, 3))


def bilateral(a: Image, r: int, sigma_value: float, sigma_space: float, border: int) -> Image:
    return cv2.bilateralFilter(a, 2 * r + 1, sigma_value, sigma_space, borderType=border)


def layer(planes: Image, weights: Any, mode: str = "constant") -> Image:
    planes = np.atleast_3d(planes)
    return np.dstack([sum(correlate(planes[..., i], t, mode) for i, t in enumerate(row)) for row in weights])


WEIGHTS = np.random.default_rng(2).integers(-9, 9, (2, 3, 2, 3))
WEIGHTS[1, 1] = 0
HOOK = np.array([[1, 0, 0, 0], [1, 1, 1, 1]])


def reconstruction(seed: Image, limit: Image, connectivity: int) -> Image:
    footprint = ndimage.generate_binary_structure(2, connectivity // 4)
    return morphology.reconstruction(np.minimum(seed, limit), limit, footprint=footprint)


def distance(mask: Image) -> Image:
    """Where there is no gap, SciPy measures from a point outside the image."""
    return np.full(mask.shape, np.inf) if mask.all() else ndimage.distance_transform_edt(mask)


def markers(a: Image) -> Image:
    y, x = np.indices(a.shape)
    return np.where((x % 7 == 0) & (y % 5 == 0), 1 + x + y, 0)


MARKERS = "select(X % 7 == 0 && Y % 5 == 0, 1 + X + Y, 0)"


def region_table(a: Image, measure: int) -> Image:
    """OpenCV's statistics (2) or centroids (3) of the bright regions, in the order of their first pixels."""
    found = cv2.connectedComponentsWithStats((a > 127).view(np.uint8), connectivity=4)
    labels, rows = np.asarray(found[1]), np.asarray(found[measure])
    table = np.zeros((12, rows.shape[1]))
    ours = ndimage.label(a > 127)[0]
    for k in np.unique(ours[ours < 12]):
        table[k] = rows[labels[ours == k][0]]
    return table


def otsu(a: Image) -> float:
    return cv2.threshold(a, 0, 1, cv2.THRESH_OTSU)[0]


def real_otsu(real: Image) -> float:
    """The middle of the bin that OpenCV picks among 256."""
    low, step = real.min(), np.ptp(real) / 256
    return low + (otsu(np.minimum((real - low) / step, 255).astype(np.uint8)) + 0.5) * step if step else low


def unit(rgb: Image) -> Image:
    return rgb / F32(255)


def ycbcr(rgb: Image) -> Image:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]


def from_ycbcr(colour: Image) -> Image:
    return cv2.cvtColor(colour[..., [0, 2, 1]].copy(), cv2.COLOR_YCrCb2RGB)


def demosaic(raw: Image) -> Image:
    """In 16 bits and four times as bright, nothing is rounded."""
    return cv2.cvtColor(4 * raw.astype(np.uint16), cv2.COLOR_BayerRGGB2RGB) / 4


def mirrored_demosaic(raw: Image) -> Image:
    return demosaic(np.pad(raw, 2, "reflect"))[2:-2, 2:-2]


def fast(a: Image, level: int, peaks_only: bool) -> Image:
    corners = np.zeros(a.shape, bool)
    for point in cv2.FastFeatureDetector.create(level, peaks_only).detect(a):
        corners[int(point.pt[1]), int(point.pt[0])] = True
    return corners


def points(mask: Image, n: int) -> Image:
    return np.vstack([np.argwhere(mask)[:, ::-1], np.full((n, 2), -1)])[:n]


def differences(a: Image, patch: Image) -> Image:
    windows = np.lib.stride_tricks.sliding_window_view(a.astype(float), patch.shape)
    return ((windows - patch) ** 2).reshape(*windows.shape[:2], -1).sum(axis=2)


def votes(mask: Image, angles: int) -> Image:
    """OpenCV lists only the peaks of its table. So this counts the votes, and those peaks confirm them."""
    reach, (y, x) = sum(mask.shape), np.argwhere(mask).T.astype(F32)
    step = F32(np.pi / angles)
    turns = np.cumsum([F32(0)] + [step] * (angles - 1), dtype=F32).astype(float)
    rows = [np.rint(x * F32(np.cos(t)) + y * F32(np.sin(t))).astype(int) + reach for t in turns]
    table = np.array([np.bincount(row, minlength=2 * reach + 1) for row in rows])
    peaks = cv2.HoughLinesWithAccumulator(mask.view(np.uint8), 1, np.pi / angles, 0)
    for r, angle, count in [] if peaks is None else peaks.reshape(-1, 3):
        assert table[round(angle / step), int(r) + reach] == count
    return table


def waves(x: Image, y: Image) -> Image:
    return 128 + 50 * np.sin(0.31 * x + 0.11 * y) + 50 * np.cos(0.29 * y - 0.13 * x)


def tracked_waves() -> Image:
    """OpenCV's motion of the pixels in the middle of 40 x 36 waves that move by 3.25, -2.5."""
    y, x = np.indices((36, 40))
    before, after = (np.rint(waves(x - dx, y - dy)).astype(np.uint8) for dx, dy in [(0, 0), (3.25, -2.5)])
    start = np.dstack([x, y])[12:24, 12:26].astype(F32)
    end = cv2.calcOpticalFlowPyrLK(
        before, after, start.reshape(-1, 2), start.reshape(-1, 2).copy(), winSize=(15, 15), maxLevel=1
    )[0]
    return end.reshape(start.shape) - start


def flow(a: Image, b: Image, levels: int) -> Image:
    """The library's dense form of Lucas and Kanade's method, in f64."""
    a, b, (y, x) = a.astype(float), b.astype(float), np.indices(a.shape)
    motion = np.zeros((*a.shape, 2))
    if levels > 1:
        small_a, small_b = (cv2.pyrDown(it, borderType=NEAREST) for it in (a, b))
        motion = 2 * flow(small_a, small_b, levels - 1)[y // 2, x // 2]
    g = np.dstack([ndimage.sobel(a, axis, mode="nearest") / 8 for axis in (1, 0)])
    tensor = 225 * ndimage.uniform_filter(g[..., None] * g[..., None, :], 15, mode="constant", axes=(0, 1))
    damping = max(1e-4 * np.trace(tensor, axis1=2, axis2=3).max(), 1e-15)
    for _ in range(4):
        to_x, to_y = x + motion[..., 0], y + motion[..., 1]
        room = np.minimum(np.minimum(to_x, x.max() - to_x), np.minimum(to_y, y.max() - to_y))
        along = (g * motion).sum(axis=2) - np.clip(room + 1, 0, 1) * (bilinear(b, to_x, to_y) - a)
        pull = 225 * ndimage.uniform_filter(g * along[..., None], 15, mode="constant", axes=(0, 1))
        motion = np.linalg.solve(tensor + damping * np.eye(2), (pull + damping * motion)[..., None])[..., 0]
    return motion


AFFINE = [[0.75, 0.375, -2], [-0.25, 0.875, 1.5]]
PERSPECTIVE = [[1.25, 0.25, -1], [0.125, 1.5, -2], [0.03125, 0.015625, 1]]

GROUPS = [
    Group(
        "arithmetic",
        [
            Call("tangent", REAL, "tan(real / 200 - PI)", lambda r: np.tan(r / F32(200) - F32(np.pi))),
            Call("squashed", REAL, "tanh(real / 32 - 4)", lambda r: np.tanh(r / 32.0 - 4)),
            Call("power", REAL, "exp2(real / 64 - 3)", lambda r: np.exp2(r / 64.0 - 3)),
            Call("logarithm", REAL, "log2(real + 1)", lambda r: np.log2(r + 1.0)),
            Call("length", REAL, "hypot(real * 1e30, a * 1e30) * 1e-32", lambda a, r: np.hypot(r, a) / 100),
            Call("side", I32, "sign(a / 64 - 2)", lambda a: np.sign(a // 64 - 2.0)),
            Call("blend", REAL, "mix(-1, 3, real / 256)", lambda r: r / 64.0 - 1),
        ],
        1e-5,
    ),
    Group(
        "moves",
        [
            Call(
                "cropped",
                COLOUR,
                "crop(rgb, WIDTH / 3, HEIGHT / 2, WIDTH / 2 + 1, 1)",
                lambda c: c[len(c) // 2 :, c.shape[1] // 3 :][:1, : c.shape[1] // 2 + 1],
            ),
            Call(
                "padded",
                U8,
                "pad(a, 1, 2, 3, 4, 9)",
                lambda a: np.pad(a, ((2, 4), (1, 3)), constant_values=9),
            ),
            Call(
                "mirrored", U8, "pad(a, 7, 0, 0, 2, mirror)", lambda a: np.pad(a, ((0, 2), (7, 0)), "reflect")
            ),
            Call("across", U8, "flip_x(a)", np.fliplr),
            Call("upright", BOOL, "flip_y(a > 99)", lambda a: np.flipud(a > 99)),
            Call("swapped", COLOUR, "swap_axes(rgb)", lambda c: c.swapaxes(0, 1)),
        ],
    ),
    Group(
        "turns",
        [
            Call("left", U8, "quarter_turns(a, 1)", np.rot90),
            Call("right", U8, "quarter_turns(a, -1)", lambda a: np.rot90(a, -1)),
            Call("over", U8, "quarter_turns(a, 6)", lambda a: np.rot90(a, 6)),
            Call("whole", U8, "quarter_turns(a, -4)", lambda a: np.rot90(a, -4)),
        ],
    ),
    Group(
        "warps",
        [
            Call(
                "point",
                "[f32; 3]",
                "sample(rgb, 1.25, 2.5)",
                lambda c: each_channel(lambda it: bilinear(it, np.array([1.25]), np.array([2.5])))(c)[0],
            ),
            Call("affine", REAL, f"warp(a, {AFFINE}, 9, 7)", lambda a: warped(a, AFFINE, 9, 7, "nearest")),
            Call(
                "perspective",
                REAL,
                f"warp(a, {PERSPECTIVE}, 12, 10, 77)",
                lambda a: warped(a, PERSPECTIVE, 12, 10, "grid-constant", cval=77),
            ),
        ],
        1e-3,
    ),
    Group("resize_nearest", resizes("resize_nearest", cv2.INTER_NEAREST, U8, COLOUR)),
    Group("resize", resizes("resize", cv2.INTER_LINEAR, REAL, REAL_COLOUR), 5e-3),
    Group("resize_cubic", resizes("resize_cubic", cv2.INTER_CUBIC, REAL, REAL_COLOUR), 5e-3),
    Group("resize_area", resizes("resize_area", cv2.INTER_AREA, REAL, REAL_COLOUR), 5e-3),
    Group(
        "pyramids",
        [
            Call("down", REAL, "pyramid_down(a)", lambda a: cv2.pyrDown(F32(1) * a, borderType=NEAREST)),
            Call("real_down", REAL, "pyramid_down(real, mirror)", cv2.pyrDown),
            Call("up", REAL, "pyramid_up(a)", lambda a: cv2.pyrUp(F32(1) * a)),
        ],
        1e-4,
    ),
    Group(
        "max_pool",
        [
            Call("pairs", COLOUR, "max_pool(rgb, 2)", lambda c: pooled(c, 2)),
            Call("triples", I32, "max_pool(-a, 3)", lambda a: pooled(-a.astype(int), 3)),
        ],
        least=3,
    ),
    Group(
        "gaussian",
        [
            Call(
                "fixed",
                REAL,
                "gaussian(a, 1.2)",
                lambda a: ndimage.gaussian_filter(1.0 * a, 1.2, mode="nearest"),
            ),
            Call(
                "given",
                REAL,
                "gaussian(a, sigma, 9)",
                lambda a: ndimage.gaussian_filter(1.0 * a, 0.75, mode="constant", cval=9),
            ),
            Call("none", REAL, "gaussian(a, 0)", lambda a: ndimage.gaussian_filter(a, 0)),
        ],
        1e-3,
        preamble="param sigma: f32 = 0.75;",
    ),
    Group(
        "box_mean",
        [
            Call(
                "fixed", REAL, "box_mean(a, 5, 2, reflect)", lambda a: ndimage.uniform_filter(1.0 * a, (2, 5))
            ),
            Call(
                "given",
                REAL,
                "box_mean(a, n, n - 1)",
                lambda a: ndimage.uniform_filter(1.0 * a, (3, 4), mode="nearest"),
            ),
        ],
        1e-3,
        preamble="param n: u8 = 4;",
    ),
    Group(
        "sobel",
        [
            Call(
                "gradient",
                "image<[i32; 2]>",
                "sobel(a, reflect)",
                lambda a: np.dstack([ndimage.sobel(a.astype(int), axis) for axis in (1, 0)]),
            ),
            Call("across", "image<[i32; 3]>", "sobel(rgb).x", each_channel(lambda it: correlate(it, SOBEL))),
        ],
    ),
    Group(
        "bilateral",
        [
            Call("grey", REAL, "bilateral(a, 2, sigma, 1.5)", lambda a: bilateral(a, 2, 30, 1.5, NEAREST)),
            Call(
                "colour",
                REAL_COLOUR,
                "bilateral(rgb, 1, 90, 2, mirror)",
                lambda c: bilateral(c, 1, 90, 2, cv2.BORDER_REFLECT_101),
            ),
        ],
        0.501,
        preamble="param sigma: f32 = 30;",
    ),
    Group(
        "conv_layer",
        [
            Call(
                "colour",
                "image<[i32; 2]>",
                f"conv_layer(rgb, {WEIGHTS.tolist()})",
                lambda c: layer(c, WEIGHTS),
            ),
            Call(
                "grey",
                "image<[i32; 2]>",
                "conv_layer(a, weights, wrap)",
                lambda a: layer(a, WEIGHTS[:, :1], "wrap"),
            ),
        ],
        preamble=f"param weights: [[[[i8; 3]; 2]; 1]; 2] = {WEIGHTS[:, :1].tolist()};",
    ),
    Group(
        "morphology",
        [
            Call(
                "opened",
                U8,
                f"opening(a, {HOOK.tolist()})",
                lambda a: ndimage.grey_opening(a, footprint=HOOK, mode="nearest"),
            ),
            Call(
                "closed",
                U8,
                f"closing(a, {HOOK.tolist()}, reflect)",
                lambda a: ndimage.grey_closing(a, footprint=HOOK),
            ),
            Call(
                "joined",
                BOOL,
                "closing(a > 127, [1, 1], false)",
                lambda a: ndimage.binary_closing(a > 127, np.ones((1, 2))),
            ),
            Call("filled", BOOL, "fill_holes(a > 70)", lambda a: ndimage.binary_fill_holes(a > 70)),
        ],
    ),
    Group(
        "reconstruct",
        [
            Call(
                "eight",
                U8,
                "reconstruct(u8(a - 60), a, 8)",
                lambda a: reconstruction(np.maximum(a, 60) - 60, a, 8),
            ),
            Call("four", REAL, "reconstruct(real - 64, real, 4)", lambda r: reconstruction(r - 64, r, 4)),
            Call(
                "region",
                BOOL,
                "reconstruct(a > 200, a > 99, 4)",
                lambda a: reconstruction(1 * (a > 200), 1 * (a > 99), 4),
            ),
        ],
    ),
    Group("thin", [Call("lines", BOOL, "thin(a > 50)", lambda a: morphology.thin(a > 50))]),
    Group(
        "distance",
        [
            Call("near", REAL, "distance(a > 30)", lambda a: distance(a > 30)),
            Call("far", REAL, "distance(a > minimum(a))", lambda a: distance(a > a.min())),
        ],
        1e-5,
    ),
    Group(
        "watershed",
        [
            Call(
                "basins",
                I32,
                f"watershed(real, {MARKERS}, a > 25)",
                lambda a, r: segmentation.watershed(r, markers(r), mask=a > 25),
            ),
        ],
    ),
    Group(
        "regions",
        [
            Call("boxes", "[[i32; 5]; 12]", "regions(label(a > 127, 4), 12)", lambda a: region_table(a, 2)),
            Call(
                "centres", "[[f32; 2]; 12]", "centroids(label(a > 127, 4), 12)", lambda a: region_table(a, 3)
            ),
        ],
        1e-5,
    ),
    Group(
        "statistics",
        [
            Call("average", "[f32; 3]", "mean(rgb)", lambda c: c.mean(axis=(0, 1))),
            Call("spread", "f32", "deviation(a + 1_000_000_000)", np.std),
            Call("real_spread", "f32", "deviation(real)", lambda r: r.std(dtype=float)),
            Call("rows", "image<[i32; 3]>", "row_sums(rgb)", lambda c: c.sum(axis=1, keepdims=True)),
            Call("columns", I32, "column_sums(a > 99)", lambda a: (a > 99).sum(axis=0, keepdims=True)),
        ],
        1e-4,
    ),
    Group(
        "otsu",
        [
            Call("level", "u8", "otsu(a)", otsu),
            Call("real_level", "f32", "otsu(real)", real_otsu),
        ],
        1e-4,
    ),
    Group("equalize", [Call("even", U8, "equalize(a)", cv2.equalizeHist)]),
    Group(
        "clahe",
        [
            Call("limited", REAL, "clahe(a, 20, 2)", lambda a: cv2.createCLAHE(20, (2, 2)).apply(a)),
        ],
        0.501,
    ),
    Group(
        "colour",
        [
            Call("grey", REAL, "luma(rgb)", lambda c: cv2.cvtColor(F32(1) * c, cv2.COLOR_RGB2GRAY)),
            Call("hsv", REAL_COLOUR, "to_hsv(rgb)", lambda c: cv2.cvtColor(F32(1) * c, cv2.COLOR_RGB2HSV)),
            Call(
                "painted",
                REAL_COLOUR,
                "from_hsv(rgb / 255.0 * [359, 1, 1])",
                lambda c: cv2.cvtColor(unit(c) * np.array([359, 1, 1], F32), cv2.COLOR_HSV2RGB),
            ),
        ],
        1e-3,
    ),
    Group(
        "ycbcr",
        [
            Call("bytes", "image<[i32; 3]>", "to_ycbcr(rgb)", ycbcr),
            Call("from_bytes", "image<[i32; 3]>", "from_ycbcr(rgb)", from_ycbcr),
            Call("reals", REAL_COLOUR, "to_ycbcr(rgb / 255.0)", lambda c: ycbcr(unit(c))),
            Call("from_reals", REAL_COLOUR, "from_ycbcr(rgb / 255.0)", lambda c: from_ycbcr(unit(c))),
        ],
        1e-5,
    ),
    Group(
        "demosaic",
        [
            Call("copied", REAL_COLOUR, "demosaic(a)", demosaic),
            Call("mirrored", REAL_COLOUR, "demosaic(a, mirror)", mirrored_demosaic),
        ],
        least=3,
    ),
    Group(
        "canny",
        [
            Call("grey", BOOL, "canny(a, low, 150)", lambda a: cv2.Canny(a, 50.5, 150) > 0),
            Call("colour", BOOL, "canny(rgb, 120, 40)", lambda c: cv2.Canny(c, 120, 40) > 0),
        ],
        preamble="param low: f32 = 50.5;",
    ),
    Group(
        "harris",
        [
            Call("bytes", REAL, "harris(a, 2, 0.04, mirror)", lambda a: cv2.cornerHarris(a, 2, 3, 0.04)),
            Call(
                "reals",
                REAL,
                "harris(real / 256, 3, 0.06)",
                lambda r: cv2.cornerHarris(r / 256, 3, 3, 0.06, borderType=NEAREST),
            ),
        ],
        1e-7,
    ),
    Group(
        "fast",
        [
            Call("peaks", BOOL, "fast(a, 5)", lambda a: fast(a, 5, True)),
            Call("corners", BOOL, "fast(a, 5, false)", lambda a: fast(a, 5, False)),
        ],
    ),
    Group(
        "find", [Call("points", "[[i32; 2]; 20]", "find(a % 8 == 0, 20)", lambda a: points(a % 8 == 0, 20))]
    ),
    Group(
        "match_template",
        [
            Call(
                "grey",
                I32,
                "match_template(a, [[9, 200, 30], [70, 0, 255]])",
                lambda a: differences(a, np.array([[9, 200, 30], [70, 0, 255]])),
            ),
            Call(
                "colour",
                I32,
                "match_template(rgb, crop(rgb, 1, 0, 2, 3))",
                lambda c: differences(c, c[:3, 1:3]),
            ),
        ],
        least=3,
    ),
    Group("hough_lines", [Call("votes", I32, "hough_lines(a > 127, 7)", lambda a: votes(a > 127, 7))]),
    Group(
        "optical_flow",
        [
            Call(
                "motion",
                "image<[f32; 2]>",
                "crop(optical_flow(waves(0, 0), waves(3.25, -2.5), 2), 12, 12, 14, 12)",
                tracked_waves,
            ),
        ],
        0.1,
        least=14,
        preamble="""fn waves(dx, dy) {
    let p = grid(40, 36) - [dx, dy];
    return u8(128 + 50 * sin(0.31 * p.x + 0.11 * p.y) + 50 * cos(0.29 * p.y - 0.13 * p.x));
}""",
    ),
]
