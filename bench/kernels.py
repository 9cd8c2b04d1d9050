#!/usr/bin/python3
"""Prints each example's cycles, floor and unit use at every level, and how near a large GEMM gets to the peak."""

import re
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import EXAMPLES, Command, argument_parser, output_of, print_table, report_of, single_kernel_examples

LEVELS = {"-O0": ["-O0"], "-O1": ["-O1"], "Vendor's waits": ["-O2", "--vendor-sync"], "-O2": ["-O2"]}
MILLION = 1 << 20
VECTOR_RATE = 250

# The cycles of the busiest unit alone at the default sizes, with all else hidden and vector loops fully fused.
FLOORS = {
    "gemm": 128 * (98 + 256),  # multiplies of 128 x 128 x 256
    "summa": 64 * (98 + 512),  # multiplies of 256 x 256 x 128
    "mlp": 32 * 3 * (98 + 1024),  # three multiplies for each block of tokens
    "attention": (144 * 38 + 32 * 19) * 16384 // VECTOR_RATE,  # score blocks, and more for those on the diagonal
    "paged_decode": 256 * 2 * 132,  # a key block and a value block from DRAM for each page
    "softmax": MILLION * 39 // VECTOR_RATE,
    "rmsnorm": MILLION * 26 // VECTOR_RATE,
    "softplus": MILLION * 21 // VECTOR_RATE,
}


def inputs_of(ptoc: Path, example: Path, folder: Path) -> Command:
    """What the cycles depend on, as the floors assume it. No cycle depends on a float argument."""
    if example.stem == "paged_decode":
        np.save(folder / "length.npy", np.full(16, 4090, np.int32))
        return ["--in", f"Length={folder}/length.npy"]
    parameters = re.findall(r"^\.su\.param (\w+) (\w+)", output_of([ptoc, example]), re.MULTILINE)
    return [f"--arg={name}={16 * MILLION if kind == 'size' else 1}" for kind, name in parameters]


def busy_cycles(report: dict[str, Any]) -> dict[str, int]:
    return {name: unit["busy"] for name, unit in report["units"].items()}


def unit_use(report: dict[str, Any]) -> str:
    shares = sorted(((busy / report["cycles"], name) for name, busy in busy_cycles(report).items()), reverse=True)
    return ", ".join(f"{name} {share:.0%}" for share, name in shares[:3] if share >= 0.005)


def print_examples(ptoc: Path) -> None:
    reports: dict[str, list[dict[str, Any]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for example in single_kernel_examples():
            inputs = inputs_of(ptoc, example, Path(folder))
            reports[example.stem] = [report_of(ptoc, [example, *inputs, *flags]) for flags in LEVELS.values()]

    def cycle_rows() -> Iterator[list[object]]:
        for name, runs in reports.items():
            floor = FLOORS.get(name, max(busy_cycles(runs[-1]).values()))
            cells = (f"{run['cycles']:,} ({run['cycles'] / floor:.2f})" for run in runs)
            yield [name if name in FLOORS else name + " *", floor, *cells]
        ratios = ([reports[name][i]["cycles"] / floor for name, floor in FLOORS.items()] for i in range(len(LEVELS)))
        yield ["Geometric mean", "", *(f"{statistics.geometric_mean(level):.2f}" for level in ratios)]

    print_table("Cycles (over the floor)", ["Example", "Floor", *LEVELS], cycle_rows())
    print("\\* Its floor is the measured work of its busiest unit at -O2. It is left out of the mean.\n")
    use = ([name, *map(unit_use, runs)] for name, runs in reports.items())
    print_table("The busiest units' share of the cycles", ["Example", *LEVELS], use)


def tuned_gemm_rows(ptoc: Path, size: int) -> Iterator[list[object]]:
    peak_cycles = size**3 // (16 * 16384)
    for name in ("gemm", "summa"):
        problem: Command = [EXAMPLES / f"{name}.tile", *(f"-D{axis}={size}" for axis in "MNK")]
        ranking = output_of([ptoc, "tune", *problem, "--sweep", "BM=128,256,512", "BN=128,256,512", "BK=32,64,128,256"])
        best = ranking.splitlines()[-1].split()[1:]
        cycles = report_of(ptoc, [*problem, *best])["cycles"]
        yield [name, " ".join(best[1::2]), cycles, f"{peak_cycles / cycles:.1%}"]


def main() -> None:
    ptoc = argument_parser(__doc__).parse_args().ptoc
    print_examples(ptoc)
    header = ["Example", "Best blocks", "Cycles", "Share of the tensor cores' peak"]
    print_table("The tuned 4096-cubed GEMM", header, tuned_gemm_rows(ptoc, 4096))


if __name__ == "__main__":
    main()
