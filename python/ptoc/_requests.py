"""What the library is asked to do, checked and spelled as it wants it."""

import json
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

import numpy as np

from . import _native
from ._errors import rejection

StrPath: TypeAlias = str | os.PathLike[str]
Const: TypeAlias = int | float | bool | str
Mesh: TypeAlias = tuple[int, int] | str


def spell(value: object, what: str) -> str:
    """A number as it would be typed on the command line."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, str):
        return value
    raise rejection("bad-argument", f"{what} must be a number, not {type(value).__name__}")


def spell_mesh(mesh: Mesh) -> str:
    return "x".join(map(str, mesh)) if isinstance(mesh, Iterable) and not isinstance(mesh, str) else str(mesh)


def whole_number(value: object, what: str, least: int, most: int = 2**63 - 1) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise rejection("bad-option-value", f"{what} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def read_source(path: StrPath | None, source: str | None, name: str) -> tuple[bytes, bytes]:
    """The text, and what diagnostics call it."""
    if not isinstance(source, str | None):
        raise TypeError(f"source must be a str, not {type(source).__name__}")
    if source is not None and path is None:
        return source.encode(errors="surrogateescape"), os.fsencode(name)
    if path is None or source is not None:
        raise rejection("conflicting-options", "give either a path or source=")
    encoded = os.fsencode(path)
    if b"\n" in encoded or b"\0" in encoded:
        raise rejection("file-error", "the first argument must be a path; give a kernel's text as source=")
    return _native.read_text(b"./-" if encoded == b"-" else encoded), encoded


def read_target(target: StrPath | Mapping[str, object] | None) -> str:
    """Its description, as JSON."""
    if isinstance(target, Mapping):
        return json.dumps(dict(target))
    return _native.read_target(os.fsencode("a4e" if target is None else target))


class CompileOptions(TypedDict, total=False):
    """The keywords of `ptoc.compile`, which `ptoc.tune` takes too."""

    source: str | None
    name: str
    kernel: str | None
    consts: Mapping[str, Const] | None
    mesh: Mesh | None
    target: StrPath | Mapping[str, object] | None
    opt: int | None
    include_dirs: Iterable[StrPath]
    verify: bool
    remarks: bool | Iterable[str]
    vendor_sync: bool
    strict_bounds: bool


@dataclass(frozen=True)
class CompileRequest:
    """It holds the source and the target themselves, so that it can travel to another host."""

    text: bytes
    name: bytes
    kernel: str
    consts: dict[str, str]
    mesh: str | None
    target: str
    opt: int | None
    include_dirs: list[bytes]
    # The source's folder and those, for finding the imports from another working directory.
    absolute_dirs: list[bytes]
    verify: bool
    remarks: bool
    remark_passes: list[str]
    vendor_sync: bool
    strict_bounds: bool


def compile_request(path: StrPath | None, options: CompileOptions) -> CompileRequest:
    for name in options.keys() - CompileOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    mesh, opt, remarks = options.get("mesh"), options.get("opt"), options.get("remarks")
    given = options.get("include_dirs") or ()
    folders = [os.fsencode(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]
    passes = remarks.split(",") if isinstance(remarks, str) else list(remarks) if isinstance(remarks, Iterable) else []
    text, encoded = read_source(path, options.get("source"), options.get("name", "<source>"))
    return CompileRequest(
        text,
        encoded,
        kernel=str(options.get("kernel") or ""),
        consts={str(name): spell(value, f"const '{name}'") for name, value in (options.get("consts") or {}).items()},
        mesh=None if mesh is None else spell_mesh(mesh),
        target=read_target(options.get("target")),
        opt=None if opt is None else whole_number(opt, "opt", 0, 2),
        include_dirs=folders,
        absolute_dirs=[os.path.realpath(each) for each in (os.path.dirname(encoded), *folders)],
        verify=bool(options.get("verify")),
        remarks=bool(remarks),
        remark_passes=passes,
        vendor_sync=bool(options.get("vendor_sync")),
        strict_bounds=bool(options.get("strict_bounds")),
    )


def _print(core: int, text: str) -> None:
    print(f"[core {core}] {text}")


@dataclass
class Options:
    """How to run. Each field is also a keyword of `Kernel.run`, unless the kernel has a parameter of its name."""

    seed: int | None = None
    timing_only: bool = False
    trace: bool = True
    trace_cores: Iterable[int] | None = None
    trace_window: tuple[int, int] | None = None
    jitter: int | None = None
    shared_links: bool = False
    first_nan: bool = False
    max_steps: int | None = None
    max_memory: int | None = None
    threads: int | None = None
    rtol: float | None = None
    atol: float | None = None
    on_print: Callable[[int, str], None] = _print

    def __post_init__(self) -> None:
        for name, least in (("seed", 0), ("jitter", 0), ("max_steps", 1), ("max_memory", 1)):
            if getattr(self, name) is not None:
                setattr(self, name, whole_number(getattr(self, name), name, least))
        if self.threads is not None:
            self.threads = whole_number(self.threads, "threads", 1, _native.MAX_THREADS)
        for name in ("timing_only", "trace", "shared_links", "first_nan"):
            setattr(self, name, bool(getattr(self, name)))
        for name in ("rtol", "atol"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, numbers.Real) and float(value) >= 0):
                raise rejection("bad-option-value", f"{name} must be a number from 0 up, not {value!r}")
        if self.trace_cores is not None:
            self.trace_cores = [whole_number(core, "a core of trace_cores", 0, 63) for core in self.trace_cores]
        if self.trace_window is not None:
            start, end = self.trace_window
            start = whole_number(start, "the start of trace_window", 0)
            self.trace_window = start, whole_number(end, "the end of trace_window", start + 1)
        if self.timing_only and self.first_nan:
            raise rejection("conflicting-options", "timing_only computes no results, so it cannot go with first_nan")


@dataclass(frozen=True)
class RunRequest:
    tensors: dict[str, _native.Tensor]
    scalars: dict[str, str]
    options: Options
    # Called now and then; it may raise to end the run.
    poll: Callable[[], None] | None
