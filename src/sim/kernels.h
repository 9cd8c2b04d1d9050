// The loops that touch every element. They are compiled once for each instruction set, and give the same
// bits on each, unless a multiply's product leaves the range of normal floats: only some can fuse it with its
// sum.
#pragma once

#include "sim/box.h"

#include <cstddef>

namespace ptoc::sim {

/// An element in a vector register: any float as an `f32`, any integer or `bool` as an `i32`.
using Lane = uint32_t;

/// The host memory behind some addresses.
struct View {
  std::byte* data = nullptr;
  int64_t origin = 0;

  std::byte* at(int64_t address) const { return data + (address - origin); }
};

/// The `count` elements of a box from `first`.
struct Part {
  View memory;
  const Box& box;
  int64_t first;
  int64_t count;
};

/// A reduction keeps this many partial results; element `i` of its axis goes to number `i % kPartials`.
inline constexpr int64_t kPartials = 8;

/// `c += a * transpose(b)`: m x n, m x k and n x k, with `c` and `a` row-major. It adds in order of k.
struct Product {
  float* c;
  const float* a;
  int64_t m, n, k;
};

/// A matrix of `bf16` as it lies in SRAM: blocks that are row-major inside.
struct Bf16Blocks {
  static constexpr int64_t kSide = 32, kBytes = kSide * kSide * 2;

  const std::byte* data;
  /// The bytes to the block below, and to the one on the right.
  int64_t down, across;
};

/// No output may overlap an input.
struct Kernels {
  /// Between a box and packed elements.
  void (*gather)(const Part& part, void* out);
  void (*scatter)(const Part& part, const void* in);
  /// Between a box and lanes.
  void (*load)(const Part& part, void* lanes);
  void (*store)(const Part& part, const void* lanes);

  void (*fill)(Lane* out, int64_t count, Lane value);
  /// `floats` is the kind of the operands. Those that `op` does not take are ignored.
  void (*apply)(VectorOp op, bool floats, Lane* out, const std::array<const Lane*, 3>& in, int64_t count);
  void (*cast)(bool fromFloat, DType to, Lane* out, const Lane* in, int64_t count);
  /// Combines `in[i]` into `partials[(position + i) % period]`, in order.
  void (*fold)(VectorOp op, bool floats, Lane* partials, int64_t period, int64_t position, const Lane* in,
               int64_t count);
  void (*multiply)(const Product& product, const float* b);
  void (*multiplyBlocks)(const Product& product, const Bf16Blocks& b);
};

#define PTOC_DECLARE_KERNELS(isa)                                                                            \
  namespace isa {                                                                                            \
  extern const Kernels kKernels;                                                                             \
  void multiply(const Product& product, const float* b);                                                     \
  void multiplyBlocks(const Product& product, const Bf16Blocks& b);                                          \
  }
PTOC_DECLARE_KERNELS(baseline)
PTOC_DECLARE_KERNELS(avx2)
PTOC_DECLARE_KERNELS(avx512)
PTOC_DECLARE_KERNELS(avx512_bf16)
#undef PTOC_DECLARE_KERNELS

/// The sets that this host can run, fastest last.
std::vector<const Kernels*> usableKernels();
const Kernels& hostKernels();

} // namespace ptoc::sim
