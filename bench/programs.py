#!/usr/bin/python3
"""Prints a large program, for measuring and profiling the compiler: programs.py mixed 100000 > big.tile"""

import argparse
from collections.abc import Callable

HEADER = """kernel @big(in %A: bf16[4096, 32], in %B: bf16[4096, 32], out %C: f32[4096, 32] line(0), %n: int) {
  %sum = alloc f32[32, 32]
  fill 0.0 -> %sum
"""
FOOTER = "  copy %sum -> %C[0 +: 32, :]\n}\n"


def rows(i: int, blocks: int = 128) -> str:
    return f"[{i % blocks * 32} +: 32, :]"


# Each function gives the i-th run of ten statements. All of them reach the output, so none is dead code.


def work(i: int) -> str:
    return f"""  %a{i} = copy %A{rows(i)}
  %b{i} = copy %B{rows(7 * i)}
  %c{i} = alloc f32[32, 32]
  mma %a{i}, %b{i} -> %c{i} {{clear = true}}
  %d{i} = mul %c{i}, 0.01
  %e{i} = exp %d{i}
  add %sum, %e{i} -> %sum
  copy %e{i} -> %C{rows(1 + i % 7)}
"""


def mixed(i: int) -> str:
    """Copies, a multiply, vector ops, and one `if`."""
    return work(i) + f"  if %n > {i % 100} {{\n    max %sum, %d{i} -> %sum\n  }}\n"


def block(i: int) -> str:
    """One long block, with no control flow."""
    return work(i) + f"  %f{i} = abs %d{i}\n  max %sum, %f{i} -> %sum\n"


def loops(i: int) -> str:
    """Many loops, each worth pipelining."""
    return f"""  %c{i} = alloc f32[32, 32]
  fill 0.0 -> %c{i}
  for %k{i} = 0 to {256 + i % 8 * 32} step 32 {{
    %a{i} = copy %A[%k{i} +: 32, :]
    %b{i} = copy %B[%k{i} +: 32, :]
    mma %a{i}, %b{i} -> %c{i}
  }}
  %d{i} = mul %c{i}, 0.01
  %e{i} = exp %d{i}
  add %sum, %e{i} -> %sum
  copy %e{i} -> %C{rows(1 + i % 7)}
"""


def branches(i: int) -> str:
    """Many branches, nested and with both arms, that leave work in flight."""
    return f"""  %a{i} = alloc bf16[32, 32]
  if %n > {i % 100} {{
    copy %A{rows(i)} -> %a{i}
  }} else {{
    copy %B{rows(i)} -> %a{i}
  }}
  %x{i} = alloc f32[32, 32]
  cast %a{i} -> %x{i}
  if %n mod 7 != {i % 7} {{
    add %sum, %x{i} -> %sum
    if core.id == {i % 16} {{
      copy %x{i} -> %C{rows(1 + i % 7)}
    }}
  }}
"""


SHAPES: dict[str, Callable[[int], str]] = {"mixed": mixed, "block": block, "loops": loops, "branches": branches}


def tile_program(shape: str, statements: int) -> str:
    return HEADER + "".join(map(SHAPES[shape], range(statements // 10))) + FOOTER


def mlir_program(ops: int) -> str:
    """As many ops, of the kinds in `mixed`. All are light ops with no region, but for the `if`."""
    tile, vector = "memref<32x32xf32>", "vector<32x32xf32>"

    def ten(i: int) -> str:
        return f"""  %t{i} = memref.alloc() : {tile}
  memref.copy %A, %t{i} : {tile} to {tile}
  %a{i} = vector.load %t{i}[%zero, %zero] : {tile}, {vector}
  %c{i} = vector.fma %a{i}, %a{i}, %s : {vector}
  %d{i} = arith.mulf %c{i}, %s : {vector}
  %e{i} = math.exp %d{i} : {vector}
  %f{i} = arith.addf %e{i}, %s : {vector}
  memref.copy %t{i}, %C : {tile} to {tile}
  scf.if %n {{
    vector.store %f{i}, %C[%zero, %zero] : {tile}, {vector}
  }}
"""

    header = f"func.func @big(%A: {tile}, %C: {tile}, %s: {vector}, %zero: index, %n: i1) {{\n"
    return header + "".join(map(ten, range(ops // 10))) + "  return\n}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=[*SHAPES, "mlir"])
    parser.add_argument("statements", type=int)
    options = parser.parse_args()
    is_mlir = options.shape == "mlir"
    print(mlir_program(options.statements) if is_mlir else tile_program(options.shape, options.statements), end="")
