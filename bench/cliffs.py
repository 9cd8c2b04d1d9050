#!/usr/bin/python3
"""Prints the worst step in cycles, over the step in work, as a kernel gains one tap, statement or row of blocks."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from common import argument_parser, print_table, report_of

PLAIN = Path(__file__).resolve().parent / "plain"
TARGETS = ("a4e-strict", "a4e")


@dataclass(frozen=True)
class Family:
    name: str
    sizes: range
    source: Callable[[int], str]
    #: In proportion to the roofline.
    work: Callable[[int], int]
    consts: Callable[[int], dict[str, int]] = lambda _: {}


def plain(name: str) -> Callable[[int], str]:
    return lambda _: (PLAIN / f"{name}.tile").read_text()


def heads(count: int) -> str:
    body = "".join(
        f"%a{h} = copy %A[%t, {h}]\n%b{h} = copy %B[%t, {h}]\n%c{h} = mma %a{h}, %b{h}\ncopy %c{h} -> %C[%t, {h}]\n"
        for h in range(count)
    )
    return (
        f"kernel @heads(in %A: bf16[32, {count}, 32, 256], in %B: bf16[32, {count}, 256, 128],"
        f" out %C: f32[32, {count}, 32, 128]) {{\nfor %t = 0 to 32 {{\n{body}}}\n}}\n"
    )


def polynomial(degree: int) -> str:
    body = "".join(f"mul %y, %x -> %y\nadd %y, {term}.5 -> %y\n" for term in range(degree))
    return (
        "kernel @polynomial(in %X: f32[1024, 1024], out %Y: f32[1024, 1024]) {\nfor %m = 0 to 1024 step 32 {\n"
        f"%x = copy %X[%m +: 32]\n%y = neg %x\n{body}copy %y -> %Y[%m +: 32]\n}}\n}}\n"
    )


FAMILIES = (
    Family("Taps of `fir`", range(2, 41), plain("fir"), lambda n: 4 * n + 9, lambda n: {"TAPS": n}),
    Family("Terms of a polynomial", range(40, 56), polynomial, lambda n: 2 * n + 11),
    Family("Multiplies in one body, as in `heads`", range(1, 41), heads, lambda n: n),
    Family(
        "Rows of blocks of `gemm_gelu_residual`", range(1, 9), plain("gemm_epilogue"), int, lambda n: {"M": 1024 * n}
    ),
    Family("Blocks of its K", range(1, 14), plain("gemm_epilogue"), lambda n: max(n, 7), lambda n: {"K": 256 * n}),
    Family("Blocks of `gemv`'s K", range(8, 20), plain("gemv"), int, lambda n: {"K": 256 * n}),
    Family("Rows of `conv3x3`", range(56, 68), plain("conv3x3"), int, lambda n: {"H": n}),
    Family("Rows of 32 in `ring_matmul`'s block", range(4, 12), plain("ring_matmul"), int, lambda n: {"M": 32 * n}),
    Family("The same, past half of RSRAM", range(11, 16), plain("ring_matmul"), int, lambda n: {"M": 32 * n}),
)


def cycles_of(ptoc: Path, family: Family, size: int, target: str) -> int:
    with tempfile.NamedTemporaryFile("w", suffix=".tile") as source:
        source.write(family.source(size))
        source.flush()
        consts = [f"-D{name}={value}" for name, value in family.consts(size).items()]
        return int(report_of(ptoc, [source.name, *consts, "--target", target])["cycles"])


def worst_step(ptoc: Path, family: Family, target: str) -> str:
    rates = [(cycles_of(ptoc, family, size, target) / family.work(size), size) for size in family.sizes]
    ratio, size = max((after / before, size) for (before, _), (after, size) in pairwise(rates))
    return f"{ratio:.2f} at {size}"


def rows(ptoc: Path) -> Iterator[list[object]]:
    for family in FAMILIES:
        sizes = f"{family.sizes[0]} to {family.sizes[-1]}"
        yield [family.name, sizes, *(worst_step(ptoc, family, target) for target in TARGETS)]


def main() -> None:
    ptoc = argument_parser(__doc__).parse_args().ptoc
    header = ["One more of", "Range", *(f"`{name}`" for name in TARGETS)]
    print_table("The worst step in cycles, over the step in work", header, rows(ptoc))


if __name__ == "__main__":
    main()
