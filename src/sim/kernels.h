// The loops that touch every element. They are compiled once for each instruction set, and give the same
// bits on each (but for the order in which a multiply sums).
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
  /// `c += a * transpose(b)`, all row-major: m x n, m x k and n x k.
  void (*multiply)(float* c, const float* a, const float* b, int64_t m, int64_t n, int64_t k);
};

namespace baseline {
extern const Kernels kKernels;
void multiply(float* c, const float* a, const float* b, int64_t m, int64_t n, int64_t k);
} // namespace baseline

namespace avx2 {
extern const Kernels kKernels;
void multiply(float* c, const float* a, const float* b, int64_t m, int64_t n, int64_t k);
} // namespace avx2

/// The fastest set that this host can run.
const Kernels& hostKernels();

} // namespace ptoc::sim
