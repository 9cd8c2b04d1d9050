// The fast loops that move and multiply elements, against the plainest ones.
#include "ptoc/support/random.h"
#include "sim/copy.h"

#include <doctest/doctest.h>

#include <cstring>

namespace ptoc::sim {
namespace {

constexpr int64_t kSide = Bf16Blocks::kSide, kMatrixSide = 4 * kSide;

/// Part of a square matrix, from row `top` and column `left`.
Box boxIn(Layout layout, DType dtype, int64_t rows, int64_t columns, int64_t top, int64_t left) {
  const int64_t size = sizeOf(dtype);
  BoxOperand operand{.layout = layout};
  if (layout == Layout::Row) {
    operand.address = {(top * kMatrixSide + left) * size};
    operand.steps = {{Step::Kind::Bytes, {kMatrixSide * size}}, {Step::Kind::Bytes, {size}}};
  } else {
    operand.pitch = {kMatrixSide / kSide};
    operand.row = {top};
    operand.column = {left};
    operand.steps = {{Step::Kind::Rows}, {Step::Kind::Columns}};
  }
  static const Target target = builtinTarget("a4e").value();
  Box box;
  place(box, operand, dtype, {2, {rows, columns}}, {}, Registers{}, target);
  return box;
}

void checkCopy(const Box& destination, const Box& source, std::vector<std::byte> from) {
  std::vector<std::byte> got(from.size()), want(from.size());
  std::vector<Range> elements;
  forEachElement(source, [&](Range bytes) { elements.push_back(bytes); });
  auto next = elements.begin();
  forEachElement(destination,
                 [&](Range bytes) { std::memcpy(&want[bytes.begin], &from[next++->begin], bytes.size()); });
  copyBox({got.data()}, destination, {from.data()}, source);
  CHECK(std::memcmp(got.data(), want.data(), got.size()) == 0);
}

TEST_CASE("a copy moves each element, and no other byte, between any two layouts") {
  SplitMix random(1);
  std::vector<std::byte> from(kMatrixSide * kMatrixSide * sizeof(float));
  for (std::byte& byte : from)
    byte = static_cast<std::byte>(random.next());
  constexpr auto kLayouts = std::array{Layout::Row, Layout::Zz, Layout::Nz};
  constexpr auto kParts = std::to_array<std::array<int64_t, 4>>({{64, 96, 32, 0},
                                                                 {32, 128, 0, 0},
                                                                 {16, 64, 16, 32},
                                                                 {36, 64, 0, 0},
                                                                 {80, 40, 16, 0},
                                                                 {69, 1, 0, 0},
                                                                 {1, 70, 3, 0},
                                                                 {70, 128, 0, 0},
                                                                 {1, 64, 5, 32},
                                                                 {64, 8, 0, 3},
                                                                 {32, 32, 1, 1},
                                                                 {1, 1, 7, 7}});
  for (const DType dtype : {DType::I8, DType::Bf16, DType::F32})
    for (const auto& [rows, columns, top, left] : kParts)
      for (const Layout source : kLayouts)
        for (const Layout destination : kLayouts)
          checkCopy(boxIn(destination, dtype, rows, columns, kSide, 0),
                    boxIn(source, dtype, rows, columns, top, left), from);
}

std::vector<float> randomBf16s(SplitMix& random, int64_t count, float scale) {
  std::vector<float> values(count);
  for (float& value : values)
    value = fromBf16(toBf16(static_cast<float>(static_cast<int16_t>(random.next())) / 1000 * scale));
  return values;
}

/// The scales are those of the two factors and of the accumulator.
void checkMultiply(int64_t m, int64_t n, int64_t k, std::array<float, 3> scales = {1, 1, 1}) {
  SplitMix random(2);
  const std::vector<float> a = randomBf16s(random, m * k, scales[0]),
                           b = randomBf16s(random, n * k, scales[1]),
                           start = randomBf16s(random, m * n, scales[2]);
  std::vector<float> want = start;
  for (int64_t i = 0; i < m * n; ++i)
    for (int64_t at = 0; at < k; ++at)
      want[i] += a[i / n * k + at] * b[i % n * k + at];

  const auto indexOf = [&](int64_t row, int64_t column) {
    return ((row / kSide * ceilDiv(k, kSide) + column / kSide) * kSide + row % kSide) * kSide +
           column % kSide;
  };
  // It ends with its last element, so that a sanitizer sees any read of the padding after that.
  std::vector<uint16_t> blocks(indexOf(n - 1, k - 1) + 1, 0x7fc0);
  for (int64_t i = 0; i < n * k; ++i)
    blocks[indexOf(i / k, i % k)] = toBf16(b[i]);

  for (const Kernels* kernels : usableKernels()) {
    std::vector<float> plain = start, blocked = start;
    kernels->multiply({plain.data(), a.data(), m, n, k}, b.data());
    kernels->multiplyBlocks({blocked.data(), a.data(), m, n, k},
                            {reinterpret_cast<const std::byte*>(blocks.data()),
                             ceilDiv(k, kSide) * Bf16Blocks::kBytes, Bf16Blocks::kBytes});
    CHECK(plain == want);
    CHECK(blocked == want);
  }
}

TEST_CASE("a set of ranges agrees with a flag for each address, over many chunks of its map") {
  constexpr int64_t kAddresses = 3000;
  SplitMix random(4);
  RangeSet set;
  std::vector<bool> isHeld(kAddresses);
  const auto someRange = [&] {
    const auto begin = static_cast<int64_t>(random.below(kAddresses - 1));
    const auto length = static_cast<int64_t>(1 + random.below(random.below(200) == 0 ? 900 : 3));
    return Range{begin, std::min(begin + length, kAddresses)};
  };
  int wrong = 0;
  for (int change = 0; change < 20'000; ++change) {
    const Range changed = someRange(), asked = someRange();
    const bool adds = random.below(2) == 0;
    adds ? set.add(changed) : set.remove(changed);
    std::fill(isHeld.begin() + changed.begin, isHeld.begin() + changed.end, adds);
    const auto end = isHeld.begin() + asked.end, gap = std::find(isHeld.begin() + asked.begin, end, false);
    const Range found = set.firstMissing(asked).value_or(Range{asked.end, asked.end});
    wrong += found.begin != gap - isHeld.begin() || found.end != std::find(gap, end, true) - isHeld.begin()
                 ? 1
                 : 0;
  }
  CHECK(wrong == 0);
}

TEST_CASE("a multiply adds in order of k with every instruction set") {
  checkMultiply(1, 1, 1);
  checkMultiply(1, 36, 576);
  checkMultiply(15, 81, 131);
  checkMultiply(11, 7, 545);
  checkMultiply(37, 64, 288);
}

TEST_CASE("a multiply keeps subnormal factors and sums with every instruction set") {
  checkMultiply(16, 32, 32, {0x1p-133F, 0x1p50F, 0});
  checkMultiply(16, 32, 32, {0x1p50F, 0x1p-133F, 0});
  checkMultiply(16, 32, 32, {0, 1, 0x1p-133F});
}

} // namespace
} // namespace ptoc::sim
