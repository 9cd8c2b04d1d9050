// Known ways to break a collective.
#include "faults/trial.h"

namespace ptoc::faults {
namespace {

/// `%x` is this core's row of `%X`, 8 wide. `%y` starts as its row of `%Y`, and goes back there.
std::string onEachCore(const std::string& body, const std::string& width = "8") {
  return "kernel @k(in %X: f32[mesh.rows * mesh.cols, 8] line(0), inout %Y: f32[mesh.rows * mesh.cols, " +
         width + "] line(0)) {\n %x = copy %X[0]\n %y = copy %Y[0]\n" + body + "\n copy %y -> %Y[0]\n}";
}

TEST_CASE("views: a multicast into a view or a run-time slot is guarded like any other") {
  const Trial trial{onEachCore(R"(
    %slots = alloc f32[3, 8]
    fill 0.0 -> %slots
    %tail = view %slots[1 : 3]
    for %i = 0 to 5 {
      %slot = view %tail[%i * %i mod 2]
      add %x, 1.0 -> %x
      broadcast %x -> %slot {from = %i mod 3}
      add %y, %slots[1] -> %y
      add %y, %slots[2] -> %y
    })"),
                    {1, 3}};
  trial.expect([](int64_t i) {
    const auto sent = [=](int64_t trip) { return trip < 0 ? 0 : x(trip % 3 * 8 + i % 8) + trip + 1; };
    return x(i) + sum(5, [=](int64_t trip) { return sent(trip) + sent(trip - 1); });
  });
}

TEST_CASE("late receiver: it finishes its mma before it lets the next multicast in") {
  const Trial trial{R"(kernel @k(in %A: bf16[4, 8, 8], out %Y: f32[3, 8, 8] line(0)) {
    %b = copy %A[0]
    %a = alloc bf16[8, 8]
    %c = alloc f32[8, 8]
    fill 0.0 -> %c
    for %k = 0 to 4 {
      broadcast %A[%k] -> %a {from = 0, dir = horizontal}
      for %again = 0 to 1 + 4 * core.col {
        mma %a, %b -> %c
      }
    }
    copy %c -> %Y[0]
  })",
                    {1, 3}};
  trial.expect([](int64_t i) {
    const auto term = [=](int64_t k) {
      return x(k / 8 * 64 + i % 64 / 8 * 8 + k % 8) * x(k % 8 * 8 + i % 8);
    };
    const int64_t repeats = 1 + 4 * (i / 64);
    return repeats * sum(32, term);
  });
}

TEST_CASE(
    "divergence: a collective that members may skip is refused, and a barrier stays out of their branch") {
  for (const std::string op :
       {"barrier", "broadcast %x -> %y {from = 0}", "all_reduce %x -> %y {op = sum, dir = h}"})
    CHECK(Trial{onEachCore("if core.col == 0 {\n" + op + "\n}"), {2, 2}}.refusal(2).loc.line == 5);

  // Only some cores read what was sent, and only one row goes round again.
  const Trial trial{onEachCore(R"(
    %t = alloc f32[8]
    for %i = 0 to 1 + core.row {
      broadcast %x -> %t {from = (core.row, %i), dir = horizontal}
      if core.col == 1 {
        add %y, %t -> %y
      }
    })"),
                    {2, 2}};
  trial.expect([](int64_t i) {
    const int64_t row = i / 16, col = i / 8 % 2;
    return x(i) + col * sum(1 + row, [=](int64_t k) { return x((row * 2 + k) * 8 + i % 8); });
  });
}

TEST_CASE("empty tail: it moves nothing, and still meets its barriers") {
  const Trial trial{R"(kernel @k(in %X: f32[100], out %Y: f32[3, 100] line(0)) {
    %t = alloc f32[64]
    fill 0.0 -> %t
    let %offset = 64 * core.id
    let %length = min(100 - %offset, 64)
    copy %X[%offset +: %length] -> %t[0 +: %length]
    all_reduce %t -> %t {op = sum}
    copy %t[0 +: %length] -> %Y[0, %offset +: %length]
  })",
                    {3, 1}};
  trial.expect([](int64_t i) {
    const int64_t k = i % 100 - i / 100 * 64;
    return k < 0 || k >= 64 ? 0 : x(k) + (k < 36 ? x(64 + k) : 0);
  });
}

TEST_CASE("bystanders: a masked broadcast and a relayed put leave other cores' tiles alone") {
  Trial{onEachCore("broadcast %x -> %y {from = (1, 1), dir = horizontal, mask = 0b101}"), {2, 3}}.expect(
      [](int64_t i) { return i / 8 == 3 || i / 8 == 5 ? x(4 * 8 + i % 8) : x(i); });
  Trial{onEachCore("neg %x -> %x\n put %x -> %y {from = (0, 0), to = (1, 2)}\n sub %y, %x -> %y"), {2, 3}}
      .expect([](int64_t i) { return x(i) + (i / 8 == 5 ? -x(i % 8) : x(i)); });
}

TEST_CASE("slots and odd meshes: all_gather is in id order, and each axis uses its own size") {
  for (const Mesh mesh : {Mesh{2, 3}, Mesh{3, 2}, Mesh{1, 5}, Mesh{5, 1}, Mesh{1, 1}, Mesh{4, 4}}) {
    INFO(mesh.rows, " x ", mesh.cols);
    Trial{onEachCore("all_gather %x -> %y {axis = 0}", "8 * mesh.rows * mesh.cols"), mesh}.expect(
        [=](int64_t i) { return x(i % (8 * mesh.cores())); });
    const Trial sums{onEachCore("all_reduce %x -> %y {op = sum, dir = h, clear = false}\n"
                                "all_reduce %x -> %y {op = sum, dir = v, clear = false}"),
                     mesh};
    const auto reports = sums.expect([=](int64_t i) {
      const int64_t row = i / 8 / mesh.cols, col = i / 8 % mesh.cols;
      const auto at = [=](int64_t r, int64_t c) { return x((r * mesh.cols + c) * 8 + i % 8); };
      return x(i) + sum(mesh.cols, [=](int64_t c) { return at(row, c); }) +
             sum(mesh.rows, [=](int64_t r) { return at(r, col); });
    });
    CHECK((reports[0].executed.mcast == 0) == (mesh.cores() == 1));
  }
}

TEST_CASE("back to back: a collective cannot overtake the one whose scratch it shares") {
  // There is room for one scratch tile, and core 3 is late to read it.
  const Trial trial{.kernel = onEachCore(R"(
    for %i = 0 to 3 {
      for %late = 0 to 20 * (core.id / 3) {
        neg %y -> %y
      }
      all_reduce %x -> %y {op = sum, clear = false}
      add %x, 1.0 -> %x
      all_reduce %x -> %y {op = sum, clear = false}
    })"),
                    .mesh = {1, 4},
                    .rsram = 320};
  trial.expect(
      [](int64_t i) { return x(i) + 6 * sum(4, [=](int64_t core) { return x(core * 8 + i % 8); }) + 4 * 9; });
}

TEST_CASE("narrow sums: bf16 values are rounded once, whatever the algorithm") {
  for (const std::string algorithm : {"", ", algorithm = gather", ", algorithm = scatter"}) {
    for (const Mesh mesh : {Mesh{1, 4}, Mesh{2, 2}}) {
      const Trial trial{"kernel @k(out %Y: bf16[4, 8] line(0)) {\n %a = alloc bf16[8]\n"
                        "fill 1 + 255 * (1 - min(core.id, 1)) -> %a\n all_reduce %a -> %a {op = sum" +
                            algorithm + "}\n copy %a -> %Y[0]\n}",
                        mesh};
      trial.expect([](int64_t) { return 260; });
    }
  }
}

} // namespace
} // namespace ptoc::faults
