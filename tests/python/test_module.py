"""Compiling, running, arrays and errors."""

import array
import ast
import ctypes
import json
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import ptoc
import pytest

SCALE = """
const T = 8
kernel @scale(in %X: f32[%n, 6] shard(0, _), %s: f32, out %Y: f32[%n, 6] shard(0, _)) {
  for %i = 0 to extent(%X, 0) step T {
    %x = copy %X[%i +: T]
    mul %x, %s -> %x
    copy %x -> %Y[%i +: T]
  }
}
"""

COPY = """
kernel @k(in %X: {0}[2, 3], out %Y: {0}[2, 3]) {{
  %x = copy %X
  copy %x -> %Y
}}
"""

SPIN = """
kernel @spin(%n: int) {
  %t = alloc f32[64]
  for %i = 0 to %n {
    fill 1.0 -> %t
    assert %i != -%n
    if %i == 0 { print %i }
  }
}
"""


@pytest.fixture(scope="module")
def scale():
    return ptoc.compile(source=SCALE, mesh=(2, 1), target="a4e-strict")


class OnlyDlpack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__()

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


class Bfloat16Dlpack(OnlyDlpack):
    """As PyTorch exports it. NumPy cannot, so this changes the type code in a capsule of uint16."""

    def __dlpack__(self, **options):
        capsule = self.values.view(np.uint16).__dlpack__()
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint8.from_address(tensor + 20).value = 4
        return capsule


def test_the_module_and_the_command_agree(cli, tmp_path, rng):
    x = rng.normal(size=(21, 6)).astype(np.float32)
    (tmp_path / "k.tile").write_text(SCALE)
    np.save(tmp_path / "x.npy", x)
    options = [tmp_path / "k.tile", "-DT=4", "--mesh=2x1", "--target=a4e-strict", "-O1"]
    ran = cli("run", *options, "--in=X=x.npy", "--arg=s=0.1", "--report=r.json", "--html=page.html")

    kernel = ptoc.compile(tmp_path / "k.tile", consts={"T": 4}, mesh=(2, 1), target="a4e-strict", opt=1)
    result = kernel.run(X=x, s=0.1)
    np.testing.assert_array_equal(result["Y"], x * np.float32(0.1))
    assert kernel.assembly == cli(*options).stdout
    assert result.report == json.loads((tmp_path / "r.json").read_text())
    assert result.summary == ran.stdout
    assert result.cycles == result.report["cycles"] == kernel.run(n=21, s=1, timing_only=True).cycles
    result.html(tmp_path / "ours.html")
    assert (tmp_path / "ours.html").read_text() == (tmp_path / "page.html").read_text()
    assert result._repr_html_().startswith("<iframe") and "<script" not in result._repr_html_()
    assert json.loads(result.chrome_trace())["traceEvents"]

    loaded = ptoc.load(source=kernel.assembly)
    assert loaded.signature == kernel.signature and loaded.mesh == (2, 1)
    np.testing.assert_array_equal(loaded.run(X=x, s=0.1)["Y"], result["Y"])
    np.testing.assert_array_equal(kernel.interpret(X=x, s=0.1)["Y"], result["Y"])
    assert kernel.check(n=5, s=2).differences == {"Y": 0}


def test_a_target_may_be_an_edited_description(scale):
    edited = ptoc.compile(source=SCALE, target=scale.target | {"mesh": {"rows": 3, "cols": 1}})
    assert (edited.mesh, edited.target["name"]) == ((3, 1), "a4e-strict")


def test_signature(scale):
    assert scale.signature.tensors[0] == ptoc.TensorParam("X", "in", "f32", ("n", 6), "shard(0, _)")
    assert set(scale.signature.scalars) == {ptoc.ScalarParam("n", "size"), ptoc.ScalarParam("s", "f32")}


def test_any_array_in_any_order(scale):
    x = np.arange(30, dtype=np.float32).reshape(5, 6)
    packed = np.zeros((5, 6), [("flag", "u1"), ("value", "f4")])
    packed["value"] = x
    frozen = x.copy()
    frozen.flags.writeable = False
    forms = [
        np.asfortranarray(x),
        x[::-1, ::-1].copy()[::-1, ::-1],
        np.repeat(x, 2, axis=1)[:, ::2],
        packed["value"],
        frozen,
        x.tolist(),
        memoryview(array.array("f", x.flat)).cast("B").cast("f", x.shape),
        OnlyDlpack(np.asfortranarray(x)),
        Bfloat16Dlpack(np.asfortranarray(x.astype(ml_dtypes.bfloat16))),
        *(x.astype(dtype) for dtype in (ml_dtypes.bfloat16, "f2", ">f8", np.longdouble, "i8", "u1")),
    ]
    for form in forms:
        np.testing.assert_array_equal(scale.run(X=form, s=np.float32(2))["Y"], 2 * x)
    np.testing.assert_array_equal(scale.run(X=np.broadcast_to(x[1], (3, 6)), s=1)["Y"], [x[1]] * 3)
    assert scale.run(X=x[:0], s=1)["Y"].shape == (0, 6)


def test_a_long_row_is_read_in_pieces():
    kernel = ptoc.compile(source="kernel @k(inout %X: f32[2, %n]) {\n}", mesh=(1, 1))
    x = np.arange(80_000).reshape(2, -1)
    for form in (x, x.astype("f4"), np.asfortranarray(x, "f4"), x[:, ::-1].astype("f8")[:, ::-1]):
        np.testing.assert_array_equal(kernel.run(X=form)["X"], x)


@pytest.mark.parametrize(
    "name, dtype",
    [
        ("bf16", ml_dtypes.bfloat16),
        ("f16", "f2"),
        ("i32", "i4"),
        ("bool", "?"),
        ("i8", "i1"),
        ("u8", "u1"),
        ("i16", "i2"),
        ("u16", "u2"),
    ],
)
def test_outputs_have_the_tensors_dtype(name, dtype):
    x = np.array([[0, 1, 1], [1, 0, 1]]) * (1.001 if "f" in name else 1)
    y = ptoc.compile(source=COPY.format(name), mesh=(1, 1)).run(X=x)["Y"]
    assert y.dtype == np.dtype(dtype) and y.tobytes() == x.astype(dtype).tobytes()


@pytest.mark.parametrize("name, dtype", [("u8", "u1"), ("i16", "i2"), ("u16", "u2")])
def test_integers_keep_their_whole_range_and_no_more(name, dtype):
    kernel, limits = ptoc.compile(source=COPY.format(name), mesh=(1, 1)), np.iinfo(dtype)
    x = np.array([[limits.min, limits.max, 1]] * 2)
    for given in (x, x.astype(dtype), ptoc.Device((1, 1)).tensor(x)):
        np.testing.assert_array_equal(kernel.run(X=given)["Y"], x)
    with pytest.raises(ptoc.CompileError, match=f"{limits.max + 1}, which does not fit {name}"):
        kernel.run(X=x + 1)


def test_imports_are_found_again_from_another_folder(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/size.tile").write_text("const T = 8\n")
    (tmp_path / "near.tile").write_text('import "size.tile"\n')
    (tmp_path / "k.tile").write_text(SCALE.replace("const T = 8", 'import "near.tile"'))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ptoc.CompileError, match="include_dirs= adds a folder") as caught:
        ptoc.compile("k.tile")
    assert caught.value.diagnostics[0].file == "near.tile" and 'import "size.tile"' in caught.value.text
    kernel = ptoc.compile("k.tile", include_dirs=["lib"], mesh=(1, 1))
    monkeypatch.chdir("lib")
    assert kernel.check(n=3, s=2).differences == {"Y": 0}


def test_remarks_of_all_passes_or_of_some():
    def remarks(wanted):
        return {each.message for each in ptoc.compile(source=SCALE, mesh=(1, 1), remarks=wanted).diagnostics}

    assert set() == remarks(False) < remarks(["schedule"]) < remarks(True)


def test_a_trace_keeps_to_its_cores_and_window(scale):
    def slices(**options):
        events = json.loads(scale.run(n=64, s=1, seed=0, **options).chrome_trace())["traceEvents"]
        return [event for event in events if event["ph"] == "X"]

    chosen = slices(trace_cores=[1], trace_window=(0, 200))
    assert {event["pid"] for event in chosen} == {1} and max(event["ts"] for event in chosen) < 200
    assert {event["pid"] for event in slices()} == {0, 1} and max(event["ts"] for event in slices()) > 200
    with pytest.raises(ptoc.CompileError, match="trace=False"):
        slices(trace=False)


def test_the_stubs_name_what_the_extension_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(nodes):
        kinds = ast.FunctionDef | ast.ClassDef | ast.AnnAssign
        return public(getattr(node, "name", None) or node.target.id for node in nodes if isinstance(node, kinds))

    stubs = ast.parse(Path(ptoc.__file__).with_name("_native.pyi").read_text()).body
    assert declared(stubs) == public(dir(ptoc._native))
    for node in stubs:
        if isinstance(node, ast.ClassDef):
            assert declared(node.body) == public(dir(getattr(ptoc._native, node.name)))


def test_a_rejected_source_has_text_and_data():
    with pytest.raises(ptoc.CompileError) as caught:
        ptoc.compile(source=SCALE.replace("mul %x, %s", "mul %x, %t"), name="bad.tile")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        first = error.diagnostics[0]
        assert (first.severity, first.file, first.line, first.column) == ("error", "bad.tile", 6, 13)
        assert str(error).startswith("bad.tile:6:13: error:") and "mul %x, %t" in error.text


@pytest.mark.parametrize(
    "options, message",
    [
        ({"path": "missing.tile"}, "cannot read 'missing.tile'"),
        ({"path": SCALE}, "source="),
        ({}, "either a path or source="),
        ({"source": SCALE, "target": "a5"}, "no target 'a5'"),
        ({"source": SCALE, "target": {"block": 3}}, "version"),
        ({"source": SCALE, "kernel": 3}, "no kernel"),
        ({"source": SCALE, "mesh": (9, 9)}, "64"),
        ({"source": SCALE, "opt": 3}, "opt must be"),
        ({"source": SCALE, "consts": {"Q": 1}}, "Q"),
        ({"source": SCALE, "consts": {"T": None}}, "must be a number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ptoc.CompileError, match=message):
        ptoc.compile(**options)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"s": 1, "n": 2}, "pass X=ARRAY, or seed=N"),
        ({"X": np.ones((2, 6))}, "pass s=VALUE"),
        ({"X": np.ones((2, 5)), "s": 1}, r"shape \[2, 5\]"),
        ({"X": np.ones((2, 6), complex), "s": 1}, "real numbers"),
        ({"X": None, "s": 1}, "real numbers"),
        ({"X": np.full((2, 6), 2**24 + 1), "s": 1}, "does not fit f32"),
        ({"X": np.ones((2, 6)), "s": np.ones(2)}, "must be a number"),
        ({"X": np.ones((2, 6)), "Y": np.ones((2, 6)), "s": 1}, "out tensor"),
        ({"x": 1}, "no parameter 'x'; it has X, Y"),
        ({"trace_cores": [2]}, "some of the 2 cores"),
        ({"trace_window": (5, 5)}, "from 6"),
        ({"seed": -1}, "seed must be"),
        ({"threads": 0}, "threads must be"),
        ({"threads": 1025}, "threads must be"),
        ({"seed": 1, "n": 1000, "s": 1, "max_memory": 1000}, "max_memory= sets it"),
    ],
)
def test_bad_arguments(scale, arguments, message):
    with pytest.raises(ptoc.CompileError, match=message):
        scale.run(**arguments)


def test_a_fault_names_its_line_and_follows_the_prints(capsys):
    kernel = ptoc.compile(source="kernel @k(%seed: int) {\n print %seed\n assert %seed > 1\n}", mesh=(1, 1))
    with pytest.raises(ptoc.Fault, match="assert %seed > 1") as caught:
        kernel.run(ptoc.Options(seed=9), seed=-7)
    assert (caught.value.diagnostics[0].kind, caught.value.diagnostics[0].line) == ("assertion-failed", 3)
    assert caught.value.status == 3 and "-7" in capsys.readouterr().out


def test_timing_needs_only_the_tensors_that_steer():
    source = """
    kernel @k(in %W: f32[%n, 256] shard(0, _), in %Count: i32[1], out %Y: f32[256]) {
      %count = load %Count[0]
      for %i = 0 to %count {
        %w = copy %W[%i]
        copy %w -> %Y
      }
    }
    """
    kernel = ptoc.compile(source=source, mesh=(4, 1))
    few, many = (kernel.run(Count=[count], n=2**22, timing_only=True, max_memory=1000) for count in (2, 20))
    assert few.cycles < many.cycles and not dict(few)


@pytest.mark.parametrize("how", ["run", "interpret"])
def test_other_threads_go_on_and_ctrl_c_stops_a_run(how):
    kernel = ptoc.compile(source=SPIN, mesh=(1, 1))
    started = threading.Event()

    def interrupt():
        started.wait()
        time.sleep(0.05)
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            getattr(kernel, how)(n=2**39, max_steps=2**62, on_print=lambda core, text: started.set())
    finally:
        signal.signal(signal.SIGINT, previous)
    assert kernel.run(n=0).cycles > 0


def test_python_may_exit_while_a_daemon_thread_runs():
    script = f"""
import ptoc, sys, threading, time, types
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
sys.modules["slow"] = types.ModuleType("slow")
sys.modules["slow"].at_exit = Slow()
started = threading.Event()
arguments = dict(n=2**39, max_steps=2**62, trace=False, on_print=lambda core, text: started.set())
threading.Thread(target=ptoc.compile(source={SPIN!r}, mesh=(1, 1)).run, kwargs=arguments, daemon=True).start()
started.wait()
time.sleep(0.01)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_threads_share_a_kernel(scale):
    x = np.ones((40, 6), np.float32)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda s: scale.run(X=x, s=s)["Y"].sum(), range(8))) == [240 * s for s in range(8)]
