#!/usr/bin/python3
"""Times ptoc beside mlir-opt-19 and OpenBLAS. Needs Debian's mlir-19-tools, libopenblas0 and time."""

import ctypes
import os
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from common import EXAMPLES, Command, argument_parser, output_of, print_table, seconds_of, single_kernel_examples
from programs import SHAPES, mlir_program, tile_program

MLIR_OPT = "mlir-opt-19"
STATEMENTS = 100_000

Rows = Iterator[list[object]]
Job = Callable[[], object]


def written(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def comparison(measure: str, ours: Job, peer: str, theirs: Job, turns: int) -> list[object]:
    """The two take turns, so that a slow spell of the host falls on both."""
    times = [[timeit.timeit(job, number=1) for job in (ours, ours, theirs, theirs)] for _ in range(turns)]
    own, other = min(min(turn[:2]) for turn in times), min(min(turn[2:]) for turn in times)
    return [measure, f"{own * 1e3:,.1f} ms", peer, f"{other * 1e3:,.1f} ms", f"{own / other:.2f}x"]


def sgemm(size: int) -> tuple[str, Job]:
    """Returns the name of OpenBLAS's kernels for this host, and a multiply on one thread."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    blas = ctypes.CDLL("libopenblas.so.0")
    blas.openblas_get_corename.restype = ctypes.c_char_p
    a, b, c = ((ctypes.c_float * size**2).from_buffer_copy(bytes(ctypes.c_float(0.5)) * size**2) for _ in range(3))
    row_major, plain, one, zero = 101, 111, ctypes.c_float(1), ctypes.c_float(0)
    arguments = (row_major, plain, plain, size, size, size, one, a, size, b, size, zero, c, size)
    return blas.openblas_get_corename().decode(), partial(blas.cblas_sgemm, *arguments)


def peer_rows(ptoc: Path, folder: Path, target: str) -> Rows:
    machine = ["--target", target]

    def mlir_opt(ops: int) -> Job:
        return partial(output_of, [MLIR_OPT, written(folder / "peer.mlir", mlir_program(ops)), "-o", os.devnull])

    def compiling(path: Path) -> Job:
        return partial(output_of, [ptoc, path, *machine, "-o", os.devnull])

    slowest = max(single_kernel_examples(), key=lambda path: min(timeit.repeat(compiling(path), number=1, repeat=10)))
    measure, peer = f"Compiling the slowest example ({slowest.stem})", "`mlir-opt` on an empty function"
    yield comparison(measure, compiling(slowest), peer, mlir_opt(0), 15)

    large = written(folder / "large.tile", tile_program("mixed", STATEMENTS))
    measure, peer = f"Compiling {STATEMENTS:,} statements", "`mlir-opt` parsing, verifying and printing as many"
    yield comparison(measure, compiling(large), peer, mlir_opt(STATEMENTS), 4)

    kernels, multiply = sgemm(2048)
    peer = f"One thread's `sgemm` (OpenBLAS, {kernels})"
    for measure, flags in (
        ("Simulating the 2048-cubed GEMM, all checks on", []),
        ("The same on one thread", ["--threads", "1"]),
    ):
        simulating = partial(output_of, [ptoc, "run", EXAMPLES / "gemm.tile", *machine, "--seed", "1", *flags])
        yield comparison(measure, simulating, peer, multiply, 8)

    ours = seconds_of([ptoc, "run", EXAMPLES / "attention.tile", *machine, "--timing-only", "-DS=4096", "-DHQ=64"], 3)
    yield ["`--timing-only` on attention, sequence 4096, 64 heads", f"{ours * 1e3:,.1f} ms", "", "", ""]


def peak_mebibytes(command: Command, folder: Path) -> float:
    """Through GNU time, since a child of this script would be charged the script's own peak."""
    output_of(["/usr/bin/time", "-f", "%M", "-o", folder / "memory", *command])
    return int((folder / "memory").read_text()) / 1024


def scaling_rows(ptoc: Path, folder: Path) -> Rows:
    for shape in SHAPES:
        times, memory = [], []
        for statements in (STATEMENTS // 10, STATEMENTS):
            command: Command = [ptoc, written(folder / "large.tile", tile_program(shape, statements)), "-o", os.devnull]
            times.append(seconds_of(command, 3))
            memory.append(peak_mebibytes(command, folder))
        yield [
            shape,
            f"{times[0]:.3f} to {times[1]:.3f}",
            f"{times[1] / times[0]:.1f}x",
            f"{memory[0]:.0f} to {memory[1]:.0f}",
            f"{memory[1] / memory[0]:.1f}x",
        ]


def main() -> None:
    ptoc = argument_parser(__doc__).parse_args().ptoc
    with tempfile.TemporaryDirectory() as folder:
        for target in ("a4e-strict", "a4e"):
            header = ["Measure", "ptoc", "Peer", "Peer's time", "Ratio"]
            print_table(f"Beside the peers, for `{target}`", header, peer_rows(ptoc, Path(folder), target))
        title = f"From {STATEMENTS // 10:,} to {STATEMENTS:,} statements"
        print_table(title, ["Program", "Seconds", "Growth", "Peak MiB", "Growth"], scaling_rows(ptoc, Path(folder)))


if __name__ == "__main__":
    main()
