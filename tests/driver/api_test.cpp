// The embedding API.
#include "driver/command.h"
#include "ptoc/ptoc.h"

#include <doctest/doctest.h>
#include <pthread.h>

#include <thread>

namespace ptoc::testing {
namespace {

constexpr const char* kScale = R"(
const B = 4
kernel @scale(in %X: f32[64] line(0), out %Y: f32[64] line(0), %s: f32) {
  for %i = 0 to extent(%X, 0) step B {
    %x = copy %X[%i +: B]
    %y = mul %x, %s
    copy %y -> %Y[%i +: B]
  }
})";

Array ramp(double step) {
  Array array = Array::zeros(DType::F32, {64});
  for (int64_t i = 0; i < array.size(); ++i)
    array.set(i, step * static_cast<double>(i));
  return array;
}

Inputs scaleInputs() {
  return {.arrays = {{"X", ramp(1)}}, .args = {{"s", "3"}}};
}

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i)
    result += text;
  return result;
}

TEST_CASE("a string compiles, runs, interprets and checks on arrays in memory") {
  const Compiler compiler;
  const Outputs expected{{"Y", ramp(3)}};
  const Result<sim::Program> program = compiler.build({kScale});
  REQUIRE(program.status == Status::Ok);
  const Result<Run> simulated = run(program.value, scaleInputs());
  CHECK(simulated.value.outputs == expected);
  CHECK(simulated.value.report.cycles > 0);
  CHECK(compiler.interpret({kScale}, scaleInputs()).value == expected);
  const auto checked = compiler.check({kScale}, scaleInputs());
  REQUIRE(checked.value.agreements.size() == 1);
  CHECK(checked.value.agreements[0].elements == 64);
  CHECK(compiler.liveBytes({kScale}).value[static_cast<size_t>(Space::Rsram)] > 0);
}

TEST_CASE("diagnostics come back as data") {
  const Result<std::string> result = Compiler().compile({"kernel @k() {\n  %y = exp %x\n}\n", "model.tile"});
  REQUIRE(result.status == Status::Rejected);
  CHECK(result.diagnostics.at(0).file == "model.tile");
  CHECK(result.diagnostics.at(0).loc.line == 2);
  CHECK(result.diagnostics.at(0).loc.column == 12);
}

TEST_CASE("options that make no sense are refused") {
  const Compiler compiler;
  CHECK(compiler.compile({kScale}, {.optLevel = 3}).status == Status::Usage);
  CHECK(compiler.compile({kScale}, {.mesh = Mesh{0, 4}}).status == Status::Usage);
  CHECK(compiler.compile({kScale}, {}, {.stopAfter = "fuse"}).status == Status::Usage);
  CHECK(compiler.check({kScale}, scaleInputs(), {}, {.timingOnly = true}).status == Status::Usage);
  CHECK(run(sim::Program{}, {}).status == Status::Usage);
  const std::vector<std::string> values(101, "4");
  CHECK(compiler.tune({kScale}, {}, {}, {.sweeps = {{"A", values}, {"B", values}}}).status ==
        Status::Rejected);
}

TEST_CASE("nothing that is thrown escapes") {
  const auto outcomeOf = [](auto thrown) {
    const auto onTime = [&](std::string_view, double) { throw thrown; };
    return Compiler().compile({kScale}, {.onTime = onTime});
  };
  CHECK(outcomeOf(std::bad_alloc()).status == Status::Rejected);
  CHECK(outcomeOf(std::bad_alloc()).diagnostics.at(0).message == "out of memory");
  CHECK(outcomeOf(std::out_of_range("index")).status == Status::Internal);
  CHECK(outcomeOf(7).status == Status::Internal);
}

TEST_CASE("several threads share a compiler and a program") {
  const Compiler compiler;
  const Source attention{readText(example("attention"))};
  const Result<sim::Program> program = compiler.build({kScale});
  std::array<std::string, 4> assemblies;
  std::array<Outputs, 4> outputs;
  {
    std::vector<std::jthread> threads;
    threads.reserve(assemblies.size());
    for (size_t i = 0; i < assemblies.size(); ++i)
      threads.emplace_back([&, i] {
        assemblies[i] = compiler.compile(attention).value;
        outputs[i] = run(program.value, scaleInputs()).value.outputs;
      });
  }
  const std::string expected = Compiler().compile(attention).value;
  REQUIRE(contains(expected, "su.mma"));
  for (size_t i = 0; i < assemblies.size(); ++i) {
    CHECK(assemblies[i] == expected);
    CHECK(outputs[i].at("Y") == ramp(3));
  }
}

TEST_CASE("nesting up to the limit works from a thread with a small stack") {
  const auto nested = [](int depth) {
    std::string source = "kernel @deep(out %Y: f32[8], %n: int) {\n%y = alloc f32[8]\nfill 1.0 -> %y\n";
    for (int level = 0; level < depth; ++level)
      source += "if %n > " + std::to_string(level) + " {\n";
    return Source{source + "add %y, %y -> %y\n" + repeated("}\n", depth) + "copy %y -> %Y\n}\n"};
  };
  Status atLimit = Status::Internal;
  Status pastLimit = Status::Internal;
  auto work = [&] {
    const Inputs inputs{.args = {{"n", "5000"}}};
    atLimit = Compiler().check(nested(limits::kNesting - 2), inputs, {.mesh = Mesh{1, 1}}).status;
    pastLimit = Compiler().compile(nested(100 * limits::kNesting)).status;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread{};
  const auto start = [](void* argument) -> void* {
    (*static_cast<decltype(work)*>(argument))();
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, start, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  CHECK(atLimit == Status::Ok);
  CHECK(pastLimit == Status::Rejected);
}

TEST_CASE("tuning gives the same ranking on one thread and on several") {
  const auto ranking = [](int threads) {
    const auto trials = Compiler().tune({kScale}, scaleInputs(), {.defines = {{"B", "3"}}},
                                        {.sweeps = {{"B", {"1", "0", "4", "2"}}}, .threads = threads});
    std::string order;
    for (const Trial& trial : trials.value)
      order += trial.defines.at(0).second + (trial.outcome ? " " : " skipped");
    return order;
  };
  CHECK(ranking(1) == "4 2 1 0 skipped");
  CHECK(ranking(4) == ranking(1));
}

} // namespace
} // namespace ptoc::testing
