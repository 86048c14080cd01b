"""Sources, options, states, statistics and errors."""

import base64
import doctest
import pickle
import re
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mmap_compiler as mc
from mmap_compiler import _validation

RUNNING = "input img: image<u8>; state all: image<u16> = 1; output n: i64; all += img; n = maximum(all);"
TIMES = {"compile_seconds", "run_seconds"}


def timeless(statistics):
    return {key: key in TIMES or value for key, value in statistics.items()}


def test_it_maps_once_for_each_size(photo):
    program = mc.compile(
        "input a: image<u8>; input b: image<u8>; output n: i64; n = width(a) * 100 + width(b);"
    )
    code = program.map((20, 12), b=(3, 2))
    results = [program(photo, b) for b in [photo[:2, :3], photo, photo[:2, :3]]]
    assert [result["n"] for result in results] == [2003, 2020, 2003]
    assert [result._code is code for result in results] == [True, False, True]
    assert code.shapes == {"a": (12, 20), "b": (2, 3), "n": ()}


def test_a_state_lasts_until_it_is_reset(target):
    program, frame = mc.compile(RUNNING, target=target), np.array([[1, 5]], np.uint8)
    assert [program(frame)["n"] for _ in range(3)] == [6, 11, 16]
    saved = program.state
    with pytest.raises(mc.InputError, match=r"`all` has the shape \(1, 2\).*reset"):
        program(frame.T)
    assert program(frame)["n"] == 21
    assert pickle.loads(pickle.dumps(program))(frame)["n"] == 26
    program.reset()
    assert program(frame.T)["n"] == 6
    program.state = saved
    assert program(frame)["n"] == 21 and saved["all"].tolist() == [[4, 16]]


def test_the_statistics_are_the_commands(target, samples, photo, command, tmp_path):
    np.save(tmp_path / "photo.npy", photo)
    path = samples / "segment.m"
    result = mc.load(path, target=target)(img=photo, tolerance=40)
    expected = command(path, "--target", target, "-i", "photo.npy", "-p", "tolerance=40", "-o", "region.npy")
    assert timeless(result.statistics) == timeless(expected)
    assert_array_equal(result["region"], np.load(tmp_path / "region.npy"))
    assert pickle.loads(pickle.dumps(result)).statistics == result.statistics


def test_scamp(samples, photo, command, tmp_path):
    np.save(tmp_path / "photo.npy", photo.astype(np.float32))
    path = samples / "scamp/sobel.m"
    result = mc.load(path, target="scamp5", effort=0)(photo.astype(np.float32))
    expected = command(path, "--target", "scamp5", "--effort", "0", "-i", "photo.npy")
    assert timeless(result.statistics) == timeless(expected) and expected["validated"]


def test_validation_notices_one_bit():
    code = mc.compile("output v: [f32; 3];", target="mesh2").map()
    found, expected = np.array([[np.nan, 0.0, 1], [-np.nan, -0.0, 1]], np.float32)
    with pytest.raises(mc.MismatchError, match=r"in 1 of 3 elements: at \[1\] it is 0.0, not -0.0"):
        _validation.validate(code, {}, {"v": found}, {"v": expected}, None)


def test_a_shader_may_be_a_little_off_everywhere_and_far_off_rarely():
    code, expected = mc.compile("output v: [u8; 8];", target="mesh2").map(), {"v": np.full(8, 5, np.uint8)}
    assert _validation.validate(code, {}, {"v": np.uint8([3, 7, 9, 5, 5, 5, 5, 5])}, expected, (2, 8))[
        "validated"
    ]
    with pytest.raises(mc.MismatchError, match=r"in 2 of 8 elements: at \[0\] it is 2"):
        _validation.validate(code, {}, {"v": np.uint8([2, 7, 9, 5, 5, 5, 5, 5])}, expected, (2, 8))


def test_a_shader_from_a_file(target, samples, photo):
    rgba = photo.reshape(6, 10, 4)
    (colour,) = mc.load(samples / "shaders/sepia.frag", target=target)(rgba).values()
    tone = np.array([[0.393, 0.349, 0.272], [0.769, 0.686, 0.534], [0.189, 0.168, 0.131]])
    expected = np.dstack([0.2 * rgba[..., :3] + 0.8 * rgba[..., :3] @ tone, rgba[..., 3]]).clip(0, 255)
    assert np.abs(colour - expected).max() < 0.6


def test_shaders_with_a_vertex_shader_a_uniform_and_a_macro(tmp_path):
    vertex = (
        "attribute vec4 corner; varying float v; void main() { gl_Position = corner; v = corner.x + 1.0; }"
    )
    fragment = """precision highp float; varying float v; uniform vec2 k;
                  void main() { gl_FragColor = vec4(v * 100.0, k, BLUE) / 255.0; }"""
    (tmp_path / "a.vert").write_text(vertex)
    (tmp_path / "a.frag").write_text(fragment)
    options = {"size": (2, 1), "constants": {"BLUE": 7.0}}
    for shader in [
        mc.compile_shader(fragment, vertex, **options),
        mc.load(tmp_path / "a.frag", vertex=tmp_path / "a.vert", **options),
    ]:
        (colour,) = shader(k=[1, 2]).values()
        assert colour.tolist() == [[[50, 1, 2, 7], [150, 1, 2, 7]]]


def test_a_listing_runs_as_its_program_does(samples, photo, tmp_path):
    program = mc.load(samples / "sobel.m", target="mesh4", settings={"registers": 24})
    result, text = program(photo), program.map((20, 12)).assembly
    (tmp_path / "sobel.s").write_text(text)
    for listing in [mc.assemble(text), mc.load(tmp_path / "sobel.s", target="mesh4")]:
        assert_array_equal(listing(photo)["out"], result["out"])
        assert listing(photo).statistics["cycles"] == result.statistics["cycles"]
        assert "registers = 24" in listing.machine
    with pytest.raises(mc.InputError, match=r"\(12, 20\), not \(20, 12\)"):
        listing(photo.T)
    with pytest.raises(mc.OptionsError, match="is for mesh4, not ddmp"):
        mc.assemble(text, target="ddmp")
    with pytest.raises(mc.OptionsError, match="`constants` does not apply"):
        mc.assemble(text, constants={"N": 1})


def test_a_machine_from_a_file_and_fewer_passes(samples, photo, tmp_path):
    program = mc.load(samples / "gauss3.m", target="mesh4")
    (tmp_path / "wide.toml").write_text(program.machine.replace("columns = 4", "columns = 20"))
    variants = [program.replace(target=tmp_path / "wide.toml"), program, program.replace(optimise=False)]
    wide, usual, plain = (variant(photo).statistics["cycles"] for variant in variants)
    assert wide < usual < plain
    assert "input" in program.emit("ir", (8, 8)) and program.map().notes[0].line > 0


def test_constants_and_imports(tmp_path):
    (tmp_path / "lib.m").write_text("const T = [0.0, 0.0]; const ON = false; const N = 0;")
    source = 'import "lib.m"; output v: f32; v = sum(T) * ON + N;'
    constants = {"T": np.array([1e-5, -2.5e20]), "ON": True}
    result = mc.compile(source, name=tmp_path / "main.m", constants=constants)()
    assert result["v"] == np.float32(-2.5e20)
    assert mc.compile(source, name=tmp_path / "main.m", constants={"N": "2 + 1"})()["v"] == 3


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "ü n.m").write_bytes(b"\xef\xbb\xbfoutput n: i64; // one\r\nn = 7;\r\n")
    assert mc.load(str(tmp_path / "ü n.m"))()["n"] == 7


def test_an_error_carries_its_diagnostic():
    with pytest.raises(mc.ProgramError) as caught:
        mc.compile("input img: image<u8>;\noutput n: i64;\nn = sum(imh);", name="typo.m")
    for error in [caught.value, pickle.loads(pickle.dumps(caught.value))]:
        assert (error.file, error.line, error.column) == ("typo.m", 3, 9)
        assert (error.cause, error.remedy) == ("unknown name `imh`", "did you mean `img`?")
        assert "n = sum(imh);\n            ^^^" in str(error)


@pytest.mark.parametrize(
    "attempt, kind, words",
    [
        (lambda: mc.load("absent.m"), OSError, "cannot read absent.m"),
        (lambda: mc.assemble(".format 2\nnonsense"), mc.ListingError, "<string>:2"),
        (lambda: mc.compile("", target="mesh"), mc.OptionsError, "unknown target `mesh`"),
        (lambda: mc.compile("", settings={"rows": 2}), mc.OptionsError, "cannot set `rows=2`"),
        (lambda: mc.compile("", disable="nothing"), mc.OptionsError, "unknown pass `nothing`"),
        (lambda: mc.compile("", targte="ref"), mc.OptionsError, "no option `targte`"),
        (lambda: mc.compile("", size=(3, -1)), mc.OptionsError, "a size is"),
        (lambda: mc.compile("", settings=["rows=2"]), mc.OptionsError, "a dictionary"),
        (lambda: mc.compile("", effort=2), mc.OptionsError, "only to scamp5"),
        (lambda: mc.compile(__file__), TypeError, "reads that file"),
        (lambda: mc.compile("", timeout=0), mc.OptionsError, "positive"),
        (lambda: mc.compile("").emit("elf"), mc.OptionsError, "unknown stage"),
        (lambda: mc.compile(RUNNING, target="mesh2").map((4096, 4096)), mc.LimitError, "memory"),
    ],
)
def test_each_kind_of_error(attempt, kind, words):
    with pytest.raises(kind, match=words):
        attempt()


def test_saturation_is_mentioned_once(photo, recwarn):
    program = mc.compile("input img: image<u8>; output n: u8; n = sum(img);")
    assert program(np.array([[255]], np.uint8)).statistics["saturated"] == [] and not recwarn
    assert [program(photo).statistics["saturated"] for _ in range(2)] == [["n"], ["n"]]
    assert [(it.category, it.filename) for it in recwarn] == [(mc.SaturationWarning, __file__)]
    assert f"{photo.sum()} was stored as 255" in str(recwarn[0].message)


def test_a_sweep_is_the_commands(samples, photo, command, tmp_path):
    np.save(tmp_path / "photo.npy", photo)
    path, vary = samples / "threshold.m", {"rows,columns": [2, 4], "size": [(8, 30)], "level": [9, 200]}
    rows = mc.sweep(mc.load(path, target="mesh4"), vary, photo)
    flags = ["--vary=rows,columns=2,4", "--vary=size=8x30", "--vary=level=9,200"]
    expected = command("sweep", path, "--target=mesh4", "-i", "photo.npy", *flags)["points"]
    for row, other in zip(rows, expected, strict=True):
        assert timeless(row) == timeless(other | {"point": other["point"] | {"size": (8, 30)}})


def test_a_sweep_goes_on_past_a_point_that_does_not_fit():
    program = mc.compile('const N = 1; output n: i64; require(N < 3, "too many"); n = N * WIDTH;')
    rows = mc.sweep(program, {"N": [3, 2], "size": [(5, 1)]})
    assert "too many" in rows[0]["error"] and rows[1]["outputs"] == {"n": 10}
    mapped = mc.sweep(mc.compile(RUNNING), {"target": ["mesh2", "ddmp"]})
    assert "memory" in mapped[0]["error"] and mapped[1]["predicted_cycles"] > 0
    with pytest.raises(mc.OptionsError, match="cannot set `rwos=2`"):
        mc.sweep(program, {"rwos": [2]})


def test_a_notebook_shows_pictures_and_cycles():
    source = """input a: image<u8>; output rgb: image<[u8; 3]>; output pair: image<[f32; 2]>; output n: i64;
                rgb = [a, 0, 9]; pair = [a * 0.5, 0.0 / 0.0]; n = 42;"""
    result = mc.compile(source, target="mesh2")(np.array([[2, 4, 12]], np.uint8))
    page = result._repr_html_()
    pictures = [base64.b64decode(text) for text in re.findall(r'base64,([^"]*)', page)]
    rows = [list(zlib.decompress(png[png.index(b"IDAT") + 4 : -16])) for png in pictures]
    assert rows == [[0, 2, 0, 9, 4, 0, 9, 12, 0, 9], [0, 0, 51, 255], [0, 0, 0, 0]]
    assert "pair[0], from 1 to 6" in page and "<td>42</td>" in page
    assert f"mesh2 at 3x1: {result.statistics['cycles']} cycles" in page


def test_the_examples_of_the_manual(samples, monkeypatch):
    monkeypatch.chdir(samples.parent)
    manual = (samples.parent / "docs/python.md").read_text().replace("\n```", "\n\n```")
    examples = doctest.DocTestParser().get_doctest(manual, {}, "python.md", None, 0)
    for outcome in [doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples), doctest.testmod(mc)]:
        assert outcome.attempted > 0 and outcome.failed == 0
