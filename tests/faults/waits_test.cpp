// Known ways to lose a wait, on one core.
#include "faults/trial.h"

namespace ptoc::faults {
namespace {

TEST_CASE("reused bytes: a writer waits for the store of the tile whose tail it takes") {
  // Only `%a` fits, or both halves, so one of them lies over its tail.
  const Trial trial{.kernel = R"(kernel @k(in %X: f32[1024], out %Y: f32[2048]) {
    %a = copy %X
    copy %a -> %Y[0 +: 1024]
    %b = alloc f32[512]
    %c = alloc f32[512]
    fill 2.0 -> %b
    copy %X[0 +: 512] -> %c
    add %b, %c -> %b
    copy %b -> %Y[1024 +: 512]
    copy %c -> %Y[1536 +: 512]
  })",
                    .rsram = 4096};
  trial.expect([](int64_t i) { return i < 1024 ? x(i) : x(i % 512) + (i < 1536 ? 2 : 0); });
}

TEST_CASE("back edge: the next trip's load waits for this trip's mma") {
  const Trial trial{R"(kernel @k(in %A: bf16[8, 160], in %B: bf16[160, 8], out %Y: f32[8, 8]) {
    %a = alloc bf16[8, 32]
    %b = alloc bf16[32, 8]
    %c = alloc f32[8, 8]
    fill 0.0 -> %c
    for %k = 0 to 160 step 32 {
      copy %A[:, %k +: 32] -> %a
      copy %B[%k +: 32] -> %b
      mma %a, %b -> %c
    }
    copy %c -> %Y
  })"};
  trial.expect(
      [](int64_t i) { return sum(160, [=](int64_t k) { return x(i / 8 * 160 + k) * x(k * 8 + i % 8); }); });
}

TEST_CASE("zero trips: a wait inside a loop does not cover the code after it") {
  for (const int trips : {0, 1, 3}) {
    const Trial trial{.kernel = R"(kernel @k(in %X: f32[64], out %Y: f32[64], %n: int) {
      %a = copy %X
      %s = alloc f32[64]
      fill 1.0 -> %s
      for %i = 0 to %n {
        add %s, %a -> %s
      }
      add %s, %a -> %s
      copy %s -> %Y
    })",
                      .args = {{"n", trips}}};
    trial.expect([=](int64_t i) { return 1 + (trips + 1) * x(i); });
  }
}

TEST_CASE("join: a wait in one arm does not cover the other") {
  for (const int arm : {0, 1}) {
    const Trial trial{.kernel = R"(kernel @k(in %X: f32[2, 64], out %Y: f32[64], %arm: int) {
      %a = copy %X[0]
      %s = alloc f32[64]
      if %arm == 0 {
        neg %a -> %s
      } else {
        copy %X[1] -> %s
      }
      mul %a, 3.0 -> %a
      add %s, %a -> %s
      copy %s -> %Y
    })",
                      .args = {{"arm", arm}}};
    trial.expect([=](int64_t i) { return 3 * x(i) + (arm == 0 ? -x(i) : x(64 + i)); });
  }
}

TEST_CASE("two live slots: each is guarded, and the load still overlaps the work") {
  const Trial trial{R"(kernel @k(in %X: f32[9, 4096], out %Y: f32[4096]) {
    %slots = alloc f32[2, 4096]
    %s = alloc f32[4096]
    fill 0.0 -> %s
    copy %X[0] -> %slots[0]
    for %i = 0 to 8 {
      copy %X[%i + 1] -> %slots[(%i + 1) mod 2]
      add %s, %slots[%i mod 2] -> %s
    }
    copy %s -> %Y
  })"};
  const auto reports =
      trial.expect([](int64_t i) { return sum(8, [=](int64_t k) { return x(k * 4096 + i); }); });
  // A load takes 116 cycles, and at least six of the eight must hide behind an add.
  CHECK(reports[2].cycles < reports[0].cycles - 6 * 100);
}

TEST_CASE("through DRAM: a load or multicast waits for the store of its region, and of no other") {
  const Trial chain{.kernel = R"(kernel @k(in %X: f32[2, 64] line(0), out %Y: f32[2, 4, 64] line(0)) {
    %a = copy %X[0]
    copy %a -> %Y[0, 0]
    for %i = 1 to 4 {
      %b = copy %Y[0, %i - 1]
      %c = alloc f32[64]
      broadcast %Y[0, %i - 1] -> %c {from = (0, 0), dir = vertical}
      add %b, %c -> %b
      copy %b -> %Y[0, %i]
    }
  })",
                    .mesh = {2, 1}};
  chain.expect([](int64_t i) { return x(i / 256 * 64 + i % 64) + ((1 << (i / 64 % 4)) - 1) * x(i % 64); });

  const auto waits = [](int row) {
    const Trial trial{.kernel = "kernel @k(inout %Y: f32[3, 64]) {\n %a = alloc f32[64]\n fill 5.0 -> %a\n"
                                "copy %a -> %Y[0]\n %b = copy %Y[" +
                                std::to_string(row) + "]\n copy %b -> %Y[2]\n}"};
    trial.expect([=](int64_t i) { return i < 64 || (i >= 128 && row == 0) ? 5 : x(64 + i % 64); });
    return occurrences(trial.compile(1).value, "su.sync");
  };
  CHECK(waits(1) == waits(0) - 1);
}

TEST_CASE("hidden effects: a template's scratch and units are planned and waited for") {
  // The operands are off the block boundary, the bitwise reduction needs scratch, and SRAM is short.
  const Trial trial{.kernel = R"(kernel @k(in %A: bf16[9, 9], in %X: i32[8, 16], out %Y: i32[8, 8]) {
    %a = copy %A
    %s = alloc i32[8, 8]
    fill 0 -> %s
    for %i = 0 to 3 {
      %c = mma %a[1 : 9, 1 : 9], %a[0 : 8, 0 : 8]
      %w = cast %c {to = i32}
      %x = copy %X
      %bits = reduce %x {op = bitxor}
      add %w, %bits -> %w
      add %s, %w -> %s
    }
    copy %s -> %Y
  })",
                    .rsram = 6144};
  trial.expect([](int64_t i) {
    int bits = 0;
    for (int k = 0; k < 16; ++k)
      bits ^= static_cast<int>(x(i / 8 * 16 + k));
    return 3 * (bits + sum(8, [=](int64_t k) { return x((i / 8 + 1) * 9 + k + 1) * x(k * 9 + i % 8); }));
  });
}

TEST_CASE("exit: nothing is pending after a last store or multicast") {
  for (const std::string last :
       {"", "broadcast %a -> %b {from = 0}\n", "put %a -> %b {from = 0, to = 3}\n"}) {
    // The print keeps the collective from being dead, and never runs.
    const Trial trial{.kernel =
                          "kernel @k(in %X: f32[4, 8] line(0), out %Y: f32[4, 8] line(0), %show: int) {\n"
                          "%a = copy %X\n %b = neg %a\n copy %a -> %Y\n" +
                          last + "if %show == 1 { print %b }\n}",
                      .mesh = {2, 2},
                      .args = {{"show", 0}}};
    trial.expect(x);
  }
}

TEST_CASE("short pipeline: each stage runs once for each real trip") {
  for (const int trips : {-1, 0, 1, 2, 7, 8}) {
    // A load of `%Rows` outside the real trips would be out of bounds.
    const Trial trial{
        .kernel =
            R"(kernel @k(in %X: f32[12, 64], in %Rows: i32[11], inout %Y: f32[12, 64], %from: int, %to: int) {
      %s = alloc f32[64]
      fill 0.0 -> %s
      for %i = %from to %to stages 3 {
        %row = load %Rows[%i]
        %a = copy %X[%row mod 12]
        %y = copy %Y[%i]
        add %s, %a -> %s
        add %y, %s -> %y
        copy %y -> %Y[%i]
      }
    })",
        .args = {{"from", 3}, {"to", 3 + trips}}};
    trial.expect([=](int64_t i) {
      const int64_t done = i / 64 < 3 + trips ? i / 64 - 2 : 0;
      return x(i) +
             sum(done, [=](int64_t k) { return x(static_cast<int>(x(3 + k) + 12) % 12 * 64 + i % 64); });
    });
  }
}

TEST_CASE("read, then overwrite: a pipelined loop still reads the previous trip's tile") {
  for (const std::string stages : {"", "stages 2", "stages 3"}) {
    const Trial trial{"kernel @k(in %X: f32[7, 64], out %Y: f32[64]) {\n %s = copy %X[0]\n %y = mul %s, 0.0\n"
                      "for %i = 1 to 7 " +
                      stages +
                      " {\n %t = mul %s, %i\n add %y, %t -> %y\n copy %X[%i] -> %s\n }\n"
                      "sub %y, %s -> %y\n copy %y -> %Y\n}"};
    trial.expect(
        [](int64_t i) { return sum(6, [=](int64_t k) { return (k + 1) * x(k * 64 + i); }) - x(6 * 64 + i); });
  }
}

TEST_CASE("growth: ten times the statements give ten times the code") {
  const auto repeat = [](const std::string& text, int count) {
    std::string all;
    for (int i = 0; i < count; ++i)
      all += text;
    return all;
  };
  const std::string step = "copy %X -> %a\n add %s, %a -> %s\n";
  for (const auto& [open, close] : {std::pair("", ""), std::pair("if %n > 0 {\n", "}\n")}) {
    for (const bool nests : {false, true}) {
      const auto lines = [&, open = open, close = close](int count) {
        const std::string body =
            nests ? repeat(open + step, count) + repeat(close, count) : repeat(open + step + close, count);
        const Trial trial{.kernel =
                              "kernel @k(in %X: f32[8], out %Y: f32[8], %n: int) {\n %a = alloc f32[8]\n"
                              "%s = alloc f32[8]\n fill 0.0 -> %s\n" +
                              body + "copy %s -> %Y\n}",
                          .args = {{"n", 1}}};
        trial.expect([=](int64_t i) { return count * x(i); });
        return occurrences(trial.compile(2).value, "\n");
      };
      CHECK(lines(300) <= 11 * lines(30));
    }
  }
}

} // namespace
} // namespace ptoc::faults
