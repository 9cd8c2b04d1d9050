// The tensor core's arithmetic. Each result starts from its accumulator and adds its products in order of k,
// in a SIMD lane of its own, so no blocking and no width of vector changes a bit of it.
#include "sim/kernels.h"
#include "sim/transpose.h"

#include <cstring>
#include <limits>
#include <memory>

#ifdef __AVX512BF16__
#include <immintrin.h>
#endif

namespace ptoc::sim::PTOC_ISA {
namespace {

#if defined(__AVX512F__)
constexpr int64_t kWidth = 16, kRows = 8;
#elif defined(__AVX2__)
constexpr int64_t kWidth = 8, kRows = 6;
#else
constexpr int64_t kWidth = 4, kRows = 6;
#endif

/// A tile of `kRows` x `kColumns` sums stays in registers, and a panel of the right operand in the first
/// cache.
constexpr int64_t kVectors = 2, kColumns = kVectors * kWidth, kDepth = 4096 / kColumns;

using Vector = float __attribute__((vector_size(kWidth * sizeof(float))));
using Bits = uint32_t __attribute__((vector_size(sizeof(Vector))));
using Panel = Vector[kDepth][kVectors];

/// The lanes past `count` are zeros.
Vector loadSome(const float* from, int64_t count) {
  Vector whole;
  if (count >= kWidth) {
    std::memcpy(&whole, from, sizeof whole);
    return whole;
  }
  Vector part{};
  for (int64_t i = 0; i < count; ++i)
    part[i] = from[i];
  return part;
}

/// The same for `count` values of `bf16`. SRAM may end right after them.
Bits loadPairs(const std::byte* from, int64_t count) {
  Bits whole;
  if (count >= 2 * kWidth) {
    std::memcpy(&whole, from, sizeof whole);
    return whole;
  }
  Bits part{};
  std::memcpy(&part, from, count * sizeof(uint16_t));
  return part;
}

void storeSome(float* to, int64_t count, Vector values) {
  if (count >= kWidth)
    std::memcpy(to, &values, sizeof values);
  else
    for (int64_t i = 0; i < count; ++i)
      to[i] = values[i];
}

/// Transposes the first `columns` rows of `b`, as far as `depth`.
void pack(Panel& panel, const float* b, int64_t pitch, int64_t columns, int64_t depth) {
  for (int64_t vector = 0; vector < kVectors; ++vector)
    for (int64_t at = 0; at < depth; at += kWidth) {
      Vector square[kWidth];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kWidth; ++i) // Lanes past the last column repeat it, and are never stored.
        square[i] = loadSome(b + std::min(vector * kWidth + i, columns - 1) * pitch + at, depth - at);
      transpose(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kWidth; ++i)
        panel[at + i][vector] = square[i];
    }
}

/// How a lane holds its factors, and adds their products. This way has one float in each.
struct Singles {
  static constexpr int64_t kFactors = 1;

  static void put(Panel& panel, int64_t pair, int64_t vector, Bits pairs) {
    panel[2 * pair][vector] = reinterpret_cast<Vector>(pairs << 16);
    panel[2 * pair + 1][vector] = reinterpret_cast<Vector>(pairs & 0xffff0000U);
  }
  static Vector add(Vector sums, float left, Vector right) { return sums + left * right; }
};

/// The same for `bf16`, from row `first` of `b` and its column `start`. Neighbours travel as pairs, which
/// halves the shuffles.
template <class Lanes>
void pack(Panel& panel, const Bf16Blocks& b, int64_t first, int64_t start, int64_t columns, int64_t depth) {
  constexpr int64_t kSide = Bf16Blocks::kSide, kSize = sizeof(uint16_t);
  const std::byte* const rows = b.data + first / kSide * b.down + first % kSide * kSide * kSize;
  for (int64_t at = 0; at < depth; at += 2 * kWidth) {
    const std::byte* const corner = rows + (start + at) / kSide * b.across + at % kSide * kSize;
    for (int64_t vector = 0; vector < kVectors; ++vector) {
      const auto rowOf = [&](int64_t i) {
        return corner + std::min(vector * kWidth + i, columns - 1) * kSide * kSize;
      };
      Bits square[kWidth];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kWidth; ++i)
        square[i] = loadPairs(rowOf(i), depth - at);
      // Weights have long left the caches when their multiply comes.
#pragma GCC unroll 16
      for (int64_t i = 0; i < kWidth; ++i)
        __builtin_prefetch(rowOf(i) + 2 * b.across);
      transpose(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kWidth; ++i)
        Lanes::put(panel, at / 2 + i, vector, square[i]);
    }
  }
}

struct Strip {
  float* c;
  const float* a;
  const Panel& panel;
  /// The pitches of `c` and `a`.
  int64_t n, k;
  int64_t columns, depth;
};

template <class Lanes, int64_t kHeight>
void multiplyTile(const Strip& strip, int64_t row) {
  float* const c = strip.c + row * strip.n;
  const float* const a = strip.a + row * strip.k;
  Vector sums[kHeight * kVectors];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kHeight * kVectors; ++i)
    sums[i] =
        loadSome(c + i / kVectors * strip.n + i % kVectors * kWidth, strip.columns - i % kVectors * kWidth);
  for (int64_t at = 0; at < strip.depth; ++at)
#pragma GCC unroll 16
    for (int64_t i = 0; i < kHeight * kVectors; ++i)
      sums[i] = Lanes::add(sums[i], a[i / kVectors * strip.k + at], strip.panel[at][i % kVectors]);
  const Vector nan = Vector{} + std::numeric_limits<float>::quiet_NaN();
#pragma GCC unroll 16
  for (int64_t i = 0; i < kHeight * kVectors; ++i)
    storeSome(c + i / kVectors * strip.n + i % kVectors * kWidth, strip.columns - i % kVectors * kWidth,
              sums[i] != sums[i] ? nan : sums[i]);
}

/// Takes tiles of `kHeight` rows while they fit, and then lower ones.
template <class Lanes, int64_t kHeight>
void multiplyRows(const Strip& strip, int64_t row, int64_t end) {
  for (; row + kHeight <= end; row += kHeight)
    multiplyTile<Lanes, kHeight>(strip, row);
  if constexpr (kHeight > 1)
    multiplyRows<Lanes, kHeight / 2>(strip, row, end);
}

/// The product's `k` counts lanes.
template <class Lanes, class Pack>
void multiplyPanels(const Product& product, Pack pack) {
  const auto [c, a, m, n, k] = product;
  Panel panel;
  for (int64_t column = 0; column < n; column += kColumns)
    for (int64_t at = 0; at < k; at += kDepth) {
      const Strip strip{
          c + column, a + at, panel, n, k, std::min(kColumns, n - column), std::min(kDepth, k - at)};
      pack(panel, column, at, strip);
      multiplyRows<Lanes, kRows>(strip, 0, m);
    }
}

template <class Lanes>
void multiplyInLanes(const Product& product, const Bf16Blocks& b) {
  multiplyPanels<Lanes>(product, [&](Panel& panel, int64_t column, int64_t at, const Strip& strip) {
    pack<Lanes>(panel, b, column, at * Lanes::kFactors, strip.columns, strip.depth * Lanes::kFactors);
  });
}

#ifdef __AVX512BF16__
/// Two `bf16` in each lane, for an instruction that fuses the upper product with the sum and then the lower.
struct Pairs {
  static constexpr int64_t kFactors = 2;

  static void put(Panel& panel, int64_t pair, int64_t vector, Bits pairs) {
    panel[pair][vector] = reinterpret_cast<Vector>(pairs << 16 | pairs >> 16);
  }
  static Vector add(Vector sums, float left, Vector right) {
    return _mm512_dpbf16_ps(sums, reinterpret_cast<__m512bh>(_mm512_set1_ps(left)),
                            reinterpret_cast<__m512bh>(right));
  }
};

/// Whether each of these floats, or upper halves of floats, is 0 or has an exponent within `reach` of 0.
template <class Word>
bool areModerate(const void* values, int64_t count, int reach) {
  constexpr int kShift = 8 * sizeof(Word) - 8, kBias = 127;
  const auto least = static_cast<Word>(Word(kBias - reach) << kShift);
  const auto width = static_cast<Word>(Word(2 * reach + 1) << kShift);
  Word misfits = 0;
  for (int64_t i = 0; i < count; ++i) {
    Word bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(values) + i * sizeof bits, sizeof bits);
    const auto magnitude = static_cast<Word>(bits << 1);
    misfits |= static_cast<Word>(magnitude - least) < width ? Word{0} : magnitude;
  }
  return misfits == 0;
}

/// The instruction takes subnormals as zeros. None can arise while every product and every start of a sum is
/// a multiple of the least normal float.
bool suitsPairs(const Product& product, const Bf16Blocks& b) {
  constexpr int kFactorReach = 56, kSumReach = 103;
  constexpr int64_t kSide = Bf16Blocks::kSide;
  const auto [c, a, m, n, k] = product;
  bool suits = m >= 2 * kRows && n % kSide == 0 && k % kSide == 0 &&
               areModerate<uint32_t>(a, m * k, kFactorReach) && areModerate<uint32_t>(c, m * n, kSumReach);
  for (int64_t row = 0; suits && row < n / kSide; ++row)
    for (int64_t column = 0; suits && column < k / kSide; ++column)
      suits = areModerate<uint16_t>(b.data + row * b.down + column * b.across, kSide * kSide, kFactorReach);
  return suits;
}

/// Twice as fast as floats. Returns false, having changed nothing, where that might give other bits.
bool multiplyInPairs(const Product& product, const Bf16Blocks& b) {
  if (!suitsPairs(product, b))
    return false;
  const int64_t count = product.m * product.k / 2;
  const auto pairs = std::make_unique_for_overwrite<float[]>(count);
  uint32_t lowBits = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto first = std::bit_cast<uint32_t>(product.a[2 * i]),
               second = std::bit_cast<uint32_t>(product.a[2 * i + 1]);
    pairs[i] = std::bit_cast<float>(first | second >> 16);
    lowBits |= (first | second) << 16;
  }
  if (lowBits == 0)
    multiplyInLanes<Pairs>({product.c, pairs.get(), product.m, product.n, product.k / 2}, b);
  return lowBits == 0;
}
#endif

} // namespace

void multiply(const Product& product, const float* b) {
  multiplyPanels<Singles>(product, [&](Panel& panel, int64_t column, int64_t at, const Strip& strip) {
    pack(panel, b + column * product.k + at, product.k, strip.columns, strip.depth);
  });
}

void multiplyBlocks(const Product& product, const Bf16Blocks& b) {
#ifdef __AVX512BF16__
  if (multiplyInPairs(product, b))
    return;
#endif
  multiplyInLanes<Singles>(product, b);
}

} // namespace ptoc::sim::PTOC_ISA
