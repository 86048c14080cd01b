"""The raced programs in Halide, each with a few schedules written for it. No Halide expert has tuned them."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

# Only the race needs Halide, so the type checker does without it.
hl: Any = importlib.import_module("halide")
Expr = Any
Func = Any

x, y, xo, yo, xi, yi = (hl.Var(name) for name in ["x", "y", "xo", "yo", "xi", "yi"])


@dataclass
class Algorithm:
    out: Func
    #: Applies the schedule that it is given the name of, with one vector length or else its own.
    schedule: Callable[[str, int | None], None]


def func(expr: Expr) -> Func:
    result = hl.Func()
    result[x, y] = expr
    return result


def stencil(expr: Expr, stages: Sequence[Func] = ()) -> Algorithm:
    out = func(expr)

    def schedule(kind: str, lanes: int | None) -> None:
        """inline: one fused loop. rows: the first pass into a row buffer. tiles: two rows in a step."""
        out.split(y, yo, yi, 64).parallel(yo).vectorize(x, lanes or 64)
        if kind == "rows":
            by_rows(stages, out, lanes or 64)
        elif kind == "tiles":
            pair = hl.Var("pair")
            out.split(yi, yi, pair, 2).reorder(pair, x, yi, yo).unroll(pair)

    return Algorithm(out, schedule)


def by_rows(stages: Sequence[Func], out: Func, lanes: int) -> None:
    for position, stage in enumerate(stages):
        stage.compute_at(out, yi).vectorize(x, lanes)
        if position:
            stage.compute_with(stages[position - 1], x)


def binomial(img: Func, taps: Sequence[int], shift: int) -> tuple[Expr, Func]:
    radius = len(taps) // 2

    def dot(at: Callable[[int], Expr]) -> Expr:
        return sum((at(i - radius) * tap for i, tap in enumerate(taps) if i), at(-radius))

    column = func(dot(lambda d: hl.u16(img[x, y + d])))
    return hl.u8(hl.rounding_shift_right(dot(lambda d: column[x + d, y]), shift)), column


def gradients(img: Func) -> tuple[Expr, Expr, list[Func]]:
    smooth = func(hl.i16(img[x, y - 1]) + 2 * hl.i16(img[x, y]) + hl.i16(img[x, y + 1]))
    slope = func(hl.i16(img[x, y + 1]) - hl.i16(img[x, y - 1]))
    gx, gy = smooth[x + 1, y] - smooth[x - 1, y], slope[x - 1, y] + 2 * slope[x, y] + slope[x + 1, y]
    return gx, gy, [smooth, slope]


def row(img: Func) -> tuple[Expr, Expr, Expr]:
    return img[x - 1, y], img[x, y], img[x + 1, y]


def threshold(img: Func, _: int) -> Algorithm:
    return stencil(hl.select(img[x, y] > 127, hl.u8(255), hl.u8(0)))


def gauss3(img: Func, _: int) -> Algorithm:
    blurred, column = binomial(img, (1, 2, 1), 4)
    return stencil(blurred, [column])


def gauss5(img: Func, _: int) -> Algorithm:
    blurred, column = binomial(img, (1, 4, 6, 4, 1), 8)
    return stencil(blurred, [column])


def unsharp(img: Func, _: int) -> Algorithm:
    blurred, column = binomial(img, (1, 4, 6, 4, 1), 8)
    return stencil(hl.u8_sat(2 * hl.i16(img[x, y]) - hl.i16(blurred)), [column])


def sobel(img: Func, _: int) -> Algorithm:
    gx, gy, stages = gradients(img)
    return stencil(hl.u8_sat(hl.abs(gx) + hl.abs(gy)), stages)


def median3(img: Func, _: int) -> Algorithm:
    def middle(a: Expr, b: Expr, c: Expr) -> Expr:
        return hl.max(hl.min(a, b), hl.min(hl.max(a, b), c))

    low, mid, high = (func(f(img[x, y - 1], img[x, y], img[x, y + 1])) for f in (hl.min, middle, hl.max))
    return stencil(middle(hl.max(*row(low)), middle(*row(mid)), hl.min(*row(high))), [low, mid, high])


def erode3(img: Func, _: int) -> Algorithm:
    column = func(hl.min(img[x, y - 1], img[x, y], img[x, y + 1]))
    return stencil(hl.min(*row(column)), [column])


def harris(img: Func, side: int) -> Algorithm:
    ix, iy = (func(hl.f32(gradient) * hl.f32(1 / (12 * 255))) for gradient in gradients(img)[:2])
    columns = [
        func(f[x, y - 1] * g[x, y - 1] + f[x, y] * g[x, y] + f[x, y + 1] * g[x, y + 1])
        for f, g in ((ix, ix), (ix, iy), (iy, iy))
    ]
    xx, xy, yy = (f[x - 1, y] + f[x, y] + f[x + 1, y] for f in columns)
    out = func(xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy))

    def schedule(kind: str, lanes: int | None) -> None:
        width = {"inline": 256, "rows": 512, "tiles": 1024}[kind]
        out.tile(x, y, xo, yo, xi, yi, min(width, side), 64).vectorize(xi, lanes or 16).parallel(yo)
        for gradient in (ix, iy):
            gradient.store_at(out, xo).compute_at(out, yi).vectorize(x, lanes or 32)
        iy.compute_with(ix, x)
        if kind != "inline":
            by_rows(columns, out, lanes or 16)

    return Algorithm(out, schedule)


def equalize(img: Func, side: int) -> Algorithm:
    pixels, bins = hl.RDom([(0, side), (0, side)]), hl.RDom([(1, 255)])
    counts, below, table = hl.Func(), hl.Func(), hl.Func()
    counts[x] = 0
    counts[hl.i32(img[pixels.x, pixels.y])] += 1
    below[x] = counts[x]
    below[bins.x] += below[bins.x - 1]
    table[x] = hl.u8_sat(hl.round(hl.f32(below[x] - below[0]) * 255 / hl.f32(side * side - below[0])))
    out = func(table[hl.i32(img[x, y])])

    def schedule(kind: str, lanes: int | None) -> None:
        ro, ri, so, si = (hl.RVar(name) for name in ("ro", "ri", "so", "si"))
        strip, turn = hl.Var("strip"), hl.Var("turn")
        update = counts.update().split(pixels.y, ro, ri, side // 8).split(pixels.x, so, si, 4)
        parts = update.rfactor([(si, turn), (ro, strip)])
        parts.compute_root().update().reorder(turn, so, ri, strip).unroll(turn).parallel(strip)
        for stage in (counts, below, table):
            stage.compute_root()
        out.parallel(y, 64)
        if kind == "gather":
            out.vectorize(x, lanes or 64)
        else:
            out.unroll(x, 8)

    return Algorithm(out, schedule)


#: Each algorithm, whether it reads past the image's edge, and its schedules.
ALGORITHMS: dict[str, tuple[Callable[[Func, int], Algorithm], bool, list[str]]] = {
    "threshold": (threshold, False, ["inline"]),
    "equalize": (equalize, False, ["gather", "scalar"]),
    "harris": (harris, True, ["inline", "rows", "tiles"]),
    **{f.__name__: (f, True, ["rows"]) for f in (gauss5, unsharp)},
    **{f.__name__: (f, True, ["rows", "tiles"]) for f in (gauss3, sobel, median3, erode3)},
}


def compiled(name: str, source: Any, result: Any) -> Iterator[Callable[[], object]]:
    """Yields a run from one square NumPy array to the other, for each schedule that the program has."""
    if name not in ALGORITHMS:
        return
    (define, has_border, kinds), side = ALGORITHMS[name], len(source)
    buffers = hl.Buffer(source), hl.Buffer(result)
    for kind in kinds:
        img = hl.ImageParam(hl.UInt(8), 2, "img")
        img.dim(0).set_bounds(0, side).dim(1).set_bounds(0, side).set_stride(side)
        algorithm = define(hl.BoundaryConditions.repeat_edge(img) if has_border else img, side)
        algorithm.out.bound(x, 0, side).bound(y, 0, side)
        algorithm.schedule(kind, None)
        yield partial(hl.Pipeline(algorithm.out).compile_to_callable([img], hl.get_host_target()), *buffers)
