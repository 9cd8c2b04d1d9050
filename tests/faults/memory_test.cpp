// Known ways to misplace a tile, or to fuse wrongly.
#include "faults/trial.h"

#include <cmath>

namespace ptoc::faults {
namespace {

constexpr int64_t kKiB = 1024;

TEST_CASE("invariant tile: it lives round the back edge") {
  // `%w` is last used early in the body, and the late tiles fit only if they reuse something.
  const Trial trial{.kernel = R"(kernel @k(in %X: f32[5, 256], out %Y: f32[4, 256]) {
    %w = copy %X[4]
    for %i = 0 to 4 {
      %a = copy %X[%i]
      mul %a, %w -> %a
      %late = copy %a
      add %late, 1.0 -> %late
      %later = copy %late
      copy %later -> %Y[%i]
    }
  })",
                    .rsram = 3 * kKiB};
  trial.expect([](int64_t i) { return x(i) * x(1024 + i % 256) + 1; });
}

TEST_CASE("false overflow: two live tiles take the place of a dead one") {
  const Trial trial{.kernel = R"(kernel @k(in %X: f32[16384], out %Y: f32[24576]) {
    %dead = copy %X
    copy %dead -> %Y[0 +: 16384]
    %a = copy %X[0 +: 8192]
    %b = copy %X[8192 +: 8192]
    add %a, %b -> %a
    copy %a -> %Y[16384 +: 8192]
  })",
                    .rsram = 64 * kKiB};
  trial.expect([](int64_t i) { return i < 16384 ? x(i) : x(i - 16384) + x(i - 8192); });
}

TEST_CASE("real overflow: the error lists the hidden scratch too") {
  const Trial trial{.kernel = R"(kernel @k(inout %Y: f32[128, 96]) {
    %a = copy %Y
    transpose %a[0 : 96] -> %a[0 : 96]
    copy %a -> %Y
  })",
                    .rsram = 64 * kKiB};
  for (const int level : {0, 1, 2}) {
    const Diagnostic error = trial.refusal(level);
    const std::string text = render(error, trial.kernel);
    INFO(text);
    CHECK(error.loc.line == 3);
    // The space, the bytes needed and available, and the two tiles.
    for (const char* fact : {"RSRAM", "86016", "65536", "49152", "36864"})
      CHECK(occurrences(text, fact) > 0);
    for (const uint32_t line : {2, 3})
      CHECK(std::any_of(error.notes.begin(), error.notes.end(),
                        [=](const Note& note) { return note.loc.line == line; }));
  }
}

TEST_CASE("in place: an op over its own input reads it all first") {
  const auto expect = [](const std::string& ops, const std::function<double(int64_t, int64_t)>& y) {
    CAPTURE(ops);
    // With room for little more than two tiles, the planner reuses whatever it may.
    const Trial trial{.kernel =
                          "kernel @k(inout %Y: f32[32, 32]) {\n %a = copy %Y\n" + ops + "\n copy %a -> %Y\n}",
                      .rsram = 8 * kKiB + 256};
    trial.expect([&](int64_t i) { return y(i / 32, i % 32); });
  };
  const auto at = [](int64_t row, int64_t col) { return x(row * 32 + col); };
  expect("transpose %a -> %a", [=](int64_t r, int64_t c) { return at(c, r); });
  expect("%n = cast %a {to = i8}\n %m = copy %n\n %w = cast %m {to = f32}\n add %w, 1.0 -> %a",
         [=](int64_t r, int64_t c) { return at(r, c) + 1; });
  expect("reduce %a -> %a[:, 0] {op = sum}", [=](int64_t r, int64_t c) {
    return c > 0 ? at(r, c) : sum(32, [=](int64_t k) { return at(r, k); });
  });
  expect("sub %a, %a[0 : 1] -> %a", [=](int64_t r, int64_t c) { return at(r, c) - at(0, c); });
  expect("sub %a, %a[:, 0 : 1] -> %a", [=](int64_t r, int64_t c) { return at(r, c) - at(r, 0); });
  expect("neg %a[0 : 31] -> %a[1 : 32]",
         [=](int64_t r, int64_t c) { return r > 0 ? -at(r - 1, c) : at(r, c); });
  expect("copy %a[:, 1 : 32] -> %a[:, 0 : 31]",
         [=](int64_t r, int64_t c) { return at(r, c < 31 ? c + 1 : c); });
}

TEST_CASE("slot alignment: each slot of a small ASRAM tile starts on the alignment") {
  const Trial trial{R"(kernel @k(in %A: bf16[1, 192], in %B: bf16[192, 4], out %Y: f32[1, 4]) {
    %c = alloc f32[1, 4]
    fill 0.0 -> %c
    for %k = 0 to 192 step 32 stages 3 {
      %a = copy %A[:, %k +: 32]
      %b = copy %B[%k +: 32]
      mma %a, %b -> %c
    }
    copy %c -> %Y
  })"};
  const auto reports =
      trial.expect([](int64_t i) { return sum(192, [=](int64_t k) { return x(k) * x(k * 4 + i); }); });
  const int64_t peak = reports[2].sramPeak[static_cast<size_t>(Space::Asram)];
  CHECK(peak >= 2 * a4e().memory(Space::Asram).alignment);
}

TEST_CASE("valid shape: nothing beyond it is read or stored") {
  const Trial trial{.kernel = R"(kernel @k(in %X: bf16[8, 16], inout %Y: f32[9, 16], %rows: int) {
    %a = alloc bf16[8, 16]
    copy %X[0 : %rows] -> %a[0 : %rows]
    %w = cast %a[0 : %rows] {to = f32}
    %square = mul %w, %w
    %total = reduce %square {op = sum, dim = 0}
    copy %square -> %Y[0 : %rows]
    copy %total -> %Y[8]
  })",
                    .args = {{"rows", 4}}};
  trial.expect([](int64_t i) {
    const auto square = [=](int64_t row) { return std::pow(x(row * 16 + i % 16), 2); };
    return i < 64 ? square(i / 16) : i < 128 ? x(i) : sum(4, square);
  });
}

TEST_CASE("fusion and addresses: a chain on one address keeps each rounding") {
  // 257 and its neighbours are not `bf16` values, so a skipped rounding shows.
  const Trial trial{.kernel = R"(kernel @k(in %X: bf16[3, 256], out %Y: bf16[3, 256]) {
    for %i = 0 to 3 {
      %a = copy %X[%i]
      %b = add %a, 300.0
      %c = sub %b, 300.0
      %d = mul %c, %a
      %e = neg %d
      copy %e -> %Y[%i]
    }
  })",
                    .rsram = 3 * 512};
  trial.expect([](int64_t i) { return -(2 * std::nearbyint(x(i) / 2)) * x(i); });
}

TEST_CASE("long chain: more live values than vector registers") {
  constexpr int kValues = 40;
  std::string kernel = "kernel @k(in %X: f32[64], out %Y: f32[64]) {\n %a = copy %X\n %v0 = add %a, 0.0\n";
  for (int i = 1; i < kValues; ++i)
    kernel += "%v" + std::to_string(i) + " = add %v" + std::to_string(i - 1) + ", 1.0\n";
  for (int i = kValues; i-- > 0;)
    kernel += "add %a, %v" + std::to_string(i) + " -> %a\n";
  for (const int64_t registers : {32, 8}) {
    const Trial trial{.kernel = kernel + "copy %a -> %Y\n}", .vectorRegisters = registers};
    trial.expect([](int64_t i) { return (kValues + 1) * x(i) + kValues * (kValues - 1) / 2.0; });
    CHECK(occurrences(trial.compile(2).value, "su.vloop") > 1);
  }
}

TEST_CASE("cache key: uses that differ only in a zero's sign, a stride or a space stay apart") {
  const Trial zeros{R"(kernel @k(in %X: f32[2, 4] line(0), out %Y: f32[2, 2, 8] line(0)) {
    %a = alloc f32[2, 8]
    all_gather %X[5] -> %a[0] {axis = 0, pad = 0.0}
    all_gather %X[5] -> %a[1] {axis = 0, pad = -0.0}
    div 1.0, %a -> %a
    copy %a -> %Y[0]
  })",
                    {1, 2}};
  zeros.expect([](int64_t i) { return i / 8 % 2 == 0 ? HUGE_VAL : -HUGE_VAL; });

  const Trial strides{R"(kernel @k(in %X: i32[4, 12], out %Y: i32[2, 4]) {
    %narrow = copy %X[:, 0 : 8]
    %wide = copy %X
    %p = reduce %narrow[:, 0 : 8] {op = bitor}
    %q = reduce %wide[:, 4 : 12] {op = bitor}
    copy %p -> %Y[0]
    copy %q -> %Y[1]
  })"};
  strides.expect([](int64_t i) {
    int bits = 0;
    for (int k = 0; k < 8; ++k)
      bits |= static_cast<int>(x(i % 4 * 12 + i / 4 * 4 + k));
    return bits;
  });

  const Trial spaces{R"(kernel @k(in %X: bf16[4, 4], out %Y: f32[2, 4, 4] line(0)) {
    %left = alloc bf16[4, 4] {space = asram}
    %right = alloc bf16[4, 4] {space = wsram}
    %plain = alloc bf16[4, 4] {space = rsram}
    broadcast %X -> %left {from = 0}
    broadcast %X -> %right {from = 0}
    broadcast %X -> %plain {from = 0}
    %c = cast %plain {to = f32}
    mma %left, %right -> %c
    copy %c -> %Y[0]
  })",
                     {2, 1}};
  spaces.expect([](int64_t i) {
    return x(i % 16) + sum(4, [=](int64_t k) { return x(i % 16 / 4 * 4 + k) * x(k * 4 + i % 4); });
  });
}

} // namespace
} // namespace ptoc::faults
