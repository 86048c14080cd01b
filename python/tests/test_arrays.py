"""What a call takes and gives. Expected values come from NumPy."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mmap_compiler as mc

EDGES = """input img: image<u8>; param gain: u8 = 1; output out: image<i32>; output total: i64;
           out = gain * (img@(1, 0, wrap) - img@(0, 1, wrap)); total = sum(img);"""
SHIFT = "input img: image<u8>; output out: image<u8>; out = img@(-1, -1, wrap);"
TYPES = dict(
    zip("bool u8 i8 u16 i16 u32 i32 i64 f32".split(), "? u1 i1 u2 i2 u4 i4 i8 f4".split(), strict=True)
)


def edges(img, gain=1):
    return gain * (np.roll(img, -1, 1).astype(np.int32) - np.roll(img, -1, 0))


def test_each_target_gives_numpys_result(target, photo):
    program = mc.compile(EDGES, target=target)
    # The first call of a size takes the long way, and later ones the short.
    for gain in [3, 255, 0]:
        result = program(img=photo, gain=gain)
        assert_array_equal(result["out"], edges(photo, gain), strict=True)
        assert type(result["total"]) is int and result["total"] == photo.sum()
    assert_array_equal(program(photo)["out"], edges(photo))
    assert list(result) == ["out", "total"] and "img" not in result


@pytest.mark.parametrize("name", TYPES)
def test_each_type_goes_in_and_out(name, photo):
    program = mc.compile(f"input a: image<[{name}; 2]>; output b: image<{name}>; b = a[1];")
    pairs = (photo.reshape(12, 10, 2) % 3).astype(TYPES[name])
    for _ in range(2):
        assert_array_equal(program(pairs)["b"], pairs[..., 1], strict=True)


def test_any_strides(photo):
    program = mc.compile(EDGES)
    views = [photo[::-1], photo[2:9, 3:8], photo[::2, ::3], photo.T, np.broadcast_to(photo[0], photo.shape)]
    for view in [photo, np.asfortranarray(photo), photo[:1, :1], *views]:
        assert_array_equal(program(view)["out"], edges(view))


def test_unaligned_memory_and_other_kinds_of_array(photo):
    class Tensor:
        def __array__(self, dtype=None, copy=None):
            return wide

    program = mc.compile("input a: image<i32>; output n: i64; n = sum(a);")
    wide = photo.astype(np.int32)
    unaligned = np.frombuffer(b"\0" + wide.tobytes(), np.int32, offset=1).reshape(wide.shape)
    for value in [wide, unaligned, Tensor(), memoryview(wide)]:
        assert program(value)["n"] == photo.sum()


def test_a_mask_may_hold_any_byte(photo):
    program = mc.compile("input a: image<bool>; output n: i64; output b: image<bool>; n = sum(a); b = !a;")
    for mask in [photo > 99, (photo // 100 * 127).view(bool)]:
        assert program(mask)["n"] == (photo > 99).sum()
        assert_array_equal(program(mask)["b"].view(np.uint8), photo <= 99)


def test_contiguous_arrays_are_not_copied():
    program, img = mc.compile(SHIFT), np.ones((1000, 1000), np.uint8)
    out, peaks = np.empty_like(img), []
    for given in [img, img, img[::-1]]:
        tracemalloc.start()
        program(img=given, out=out)
        peaks.append(tracemalloc.get_traced_memory()[1] // img.size)
        tracemalloc.stop()
    assert peaks == [0, 0, 1]


def test_results_go_into_the_callers_arrays(target, photo):
    program, sheet = mc.compile(EDGES, target=target), np.full((12, 50), 7, np.int32)
    for out in [np.full((12, 20), -1, np.int32), np.full((12, 20), -1, np.int32), sheet[::-1, 1:41:2]]:
        total = np.array(-1, np.int64)
        assert program(img=photo, out=out, total=total)["out"] is out
        assert_array_equal(out, edges(photo))
        assert total == photo.sum()
    assert (sheet[:, ::2] == 7).all()


def test_an_output_may_overwrite_its_input(photo):
    program, memory = mc.compile(SHIFT), bytearray(photo.tobytes())
    one, other = (np.frombuffer(memory, np.uint8).reshape(photo.shape) for _ in range(2))
    for times, out in enumerate([one, one, other], 1):
        program(img=one, out=out)
        assert_array_equal(one, np.roll(photo, (times, times), (0, 1)))


def test_large_results_stay_intact_while_any_view_lives():
    program = mc.compile("param n: u8 = 0; output out: image<u8>; out = n;", size=(2048, 2048))
    corner = program(n=1)["out"][:2, :2].T
    addresses = {program(n=n)["out"].ctypes.data for n in range(2, 8)}
    assert (corner == 1).all() and len(addresses) == 1


def test_parameters_and_tables():
    program = mc.compile("""input t: [i16; 2]; param m: [[f32; 2]; 2] = [[1, 0], [0, 1]];
                            param on: bool = true; param k: f32 = 1; output v: [f32; 2];
                            v = matmul(m, f32(t)) * k * on;""")
    for values, expected in [
        ({}, [3, 4]),
        ({"m": [[0, 1], (0.5, np.int8(2))]}, [4, 9.5]),
        ({"m": np.array([[1, 2], [3, 4]], np.float32).T}, [15, 22]),
        ({"k": 2}, [6, 8]),
        ({"k": np.float64(0.5), "on": np.True_}, [1.5, 2]),
        ({"k": -np.inf}, [-np.inf, -np.inf]),
        ({"on": False}, [0, 0]),
    ]:
        for table in [[3, 4], np.array([3, 4], np.int16)]:
            assert program(table, **values)["v"].tolist() == expected


@pytest.mark.parametrize(
    "values, kind, words",
    [
        ({"img": np.zeros((12, 20))}, TypeError, "`img: image<u8>` needs the dtype uint8, not float64"),
        ({"img": np.zeros((12, 20), np.int8)}, TypeError, "uint8, not int8"),
        ({"img": np.zeros((12, 20, 3), np.uint8)}, ValueError, r"\(height, width\), not \(12, 20, 3\)"),
        ({"img": np.zeros(5, np.uint8)}, ValueError, r"not \(5,\)"),
        ({"img": np.zeros((0, 5), np.uint8)}, ValueError, r"not \(0, 5\)"),
        ({"img": np.zeros((1, 70000), np.uint8)}, ValueError, "70000x1 is outside the limit"),
        ({"img": np.ma.zeros((12, 20), np.uint8)}, TypeError, "masked"),
        ({"img": [[1]]}, TypeError, "a NumPy array, not list"),
        ({"img": None}, TypeError, "not NoneType"),
        ({"gain": 256}, ValueError, "cannot hold 256"),
        ({"gain": -(10**30)}, ValueError, "cannot hold -1000"),
        ({"gain": 1.5}, TypeError, "needs int, not 1.5"),
        ({"gain": "1"}, TypeError, "not str"),
        ({"gain": [1, 2]}, ValueError, r"\(\), not \(2,\)"),
        ({"gian": 1}, ValueError, "there is no `gian`.*`gain: u8`"),
        ({"out": np.zeros((12, 20), ">i4")}, TypeError, "int32, not >i4"),
        ({"out": np.zeros((20, 12), np.int32)}, ValueError, r"\(12, 20\), not \(20, 12\)"),
        ({"out": np.broadcast_to(np.int32(0), (12, 20))}, ValueError, "read-only"),
        ({"total": 0}, TypeError, "only be written to a NumPy array"),
    ],
)
def test_a_wrong_argument_is_named(values, kind, words, photo):
    program = mc.compile(EDGES)
    for _ in range(2):
        with pytest.raises(kind, match=words) as caught:
            program(**{"img": photo} | values)
        assert isinstance(caught.value, mc.InputError)
        program(photo)


def test_missing_surplus_and_overlapping_arguments(photo):
    program = mc.compile(SHIFT + "output copy: image<u8>; param k: f32 = 0; copy = img;")
    program(photo)
    out = np.empty_like(photo)
    for call, words in [
        (lambda: program(), "`img: image<u8>` has no value"),
        (lambda: program(photo, 1), "give parameters and outputs by name"),
        (lambda: program(photo, img=photo), "given twice"),
        (lambda: program(photo, out=out, copy=out), "`out` and `copy` overlap"),
        (lambda: program(photo, k=1e39), "cannot hold"),
    ]:
        with pytest.raises(mc.InputError, match=words):
            call()
