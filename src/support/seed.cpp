// Seeded inputs. Only integer arithmetic and exact scaling are used, so every host gives the same bits.
#include "ptoc/support/cancellation.h"
#include "ptoc/support/integers.h"
#include "ptoc/support/launch.h"
#include "ptoc/support/mx.h"
#include "ptoc/support/random.h"
#include "ptoc/support/workers.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace ptoc {
namespace {

/// The elements that a thread makes at a time, between two looks at the stop tokens.
constexpr int64_t kStretch = 1 << 17;

/// A binomial of 40 coins, smoothed by a uniform between its steps: mean 0, variance 1, out to 6.4 sigma.
inline float normal(uint64_t bits) {
  constexpr int kUniformBits = 24;
  constexpr uint64_t kUniformMask = (uint64_t{1} << kUniformBits) - 1;
  constexpr float kScale = 0.31491833F * 0x1p-24F; // 1 / sqrt(40 / 4 + 1 / 12)
  // The baseline x86-64 has no instruction for `std::popcount`, and a call would take most of the time.
  uint64_t coins = bits >> kUniformBits;
  coins -= (coins >> 1) & 0x5555555555U;
  coins = (coins & 0x3333333333U) + ((coins >> 2) & 0x3333333333U);
  const uint64_t heads = (((coins + (coins >> 4)) & 0x0f0f0f0f0fU) * 0x0101010101010101U) >> 56;
  const auto sum = static_cast<int32_t>(heads << kUniformBits | (bits & kUniformMask));
  return static_cast<float>(sum - (41 << (kUniformBits - 1))) * kScale;
}

/// A known count lets the compiler vectorise, which takes AVX-512's multiply of 64 bits to pay.
constexpr int64_t kBatch = 256;
struct Batch {
  std::array<float, kBatch> floats;
  std::array<uint16_t, kBatch> bf16s;
};

#if defined(__x86_64__) && defined(__GLIBC__)
[[gnu::target_clones("default", "arch=x86-64-v4")]]
#endif
void drawNormals(SplitMix random, Batch& batch) {
  for (int64_t i = 0; i < kBatch; ++i) {
    batch.floats[i] = normal(random.next());
    batch.bf16s[i] = toBf16(batch.floats[i]);
  }
}

/// Makes the elements from `first` up to `end`, with one draw for each.
void generate(Array& array, int64_t first, int64_t end, SplitMix random) {
  const DType dtype = array.dtype;
  // The largest inputs have these two dtypes.
  if (dtype == DType::F32 || dtype == DType::Bf16) {
    for (Batch batch; first < end; first += kBatch, random.skip(kBatch)) {
      drawNormals(random, batch);
      const void* const made =
          dtype == DType::F32 ? static_cast<void*>(batch.floats.data()) : batch.bf16s.data();
      std::memcpy(&array.bytes[first * sizeOf(dtype)], made, std::min(kBatch, end - first) * sizeOf(dtype));
    }
    return;
  }
  for (int64_t i = first; i < end; ++i) {
    const uint64_t bits = random.next();
    array.set(i, isFloat(dtype) ? normal(bits)
                                : static_cast<float>(dtype == DType::Bool ? bits % 2 : 1 + bits % 7));
  }
}

} // namespace

Array seededArray(DType dtype, std::vector<int64_t> shape, uint64_t seed, uint64_t stream, int threads) {
  if (isMx(dtype))
    return toMx(seededArray(DType::F32, std::move(shape), seed, stream, threads), dtype);
  Array array = Array::zeros(dtype, std::move(shape));
  const SplitMix start(SplitMix(SplitMix(seed).next() + stream).next());
  Workers(threads).forEach(ceilDiv(array.size(), kStretch), [&](int64_t piece) {
    pollCancellation();
    const int64_t first = piece * kStretch;
    SplitMix random = start;
    random.skip(first);
    generate(array, first, std::min(first + kStretch, array.size()), random);
  });
  return array;
}

} // namespace ptoc
