// Deletes each wait and barrier of the compiled GEMM in turn. The simulator must never let that pass wrongly.
#include "driver/command.h"
#include "ptoc/ptoc.h"

#include <doctest/doctest.h>

namespace ptoc::testing {
namespace {

std::string without(std::vector<std::string> lines, size_t deleted) {
  lines[deleted].clear();
  std::string text;
  for (const std::string& line : lines)
    text += line + "\n";
  return text;
}

Result<Run> runAssembly(std::string assembly, std::optional<uint64_t> jitter = std::nullopt) {
  const Result<sim::Program> program = load({std::move(assembly)});
  REQUIRE(program.status == Status::Ok);
  return run(program.value, {.seed = 1}, {.jitter = jitter});
}

struct Deletions {
  int tried = 0;
  int faults = 0;
};

/// A wait that can go without a fault must be needless: the same bits come out, however commands are delayed.
Deletions deleteEach(const std::string& assembly, const std::string& mnemonic) {
  const Result<Run> intact = runAssembly(assembly);
  REQUIRE(intact.status == Status::Ok);
  const std::vector<std::string> lines = linesOf(assembly);
  Deletions deletions;
  for (size_t line = 0; line < lines.size(); ++line) {
    if (!contains(lines[line].substr(0, lines[line].find('#')), mnemonic))
      continue;
    INFO("without line ", line + 1, ": ", lines[line]);
    ++deletions.tried;
    const std::string edited = without(lines, line);
    if (runAssembly(edited).status == Status::Fault) {
      ++deletions.faults;
      continue;
    }
    for (const uint64_t jitter : {1, 2, 3}) {
      const Result<Run> hostile = runAssembly(edited, jitter);
      CHECK(hostile.status == Status::Ok);
      CHECK(hostile.value.outputs == intact.value.outputs);
    }
  }
  return deletions;
}

TEST_CASE("deleting a wait of the GEMM gives a fault or the same result") {
  for (const int level : {0, 1, 2}) {
    CAPTURE(level);
    const CompileOptions options{
        .mesh = Mesh{2, 2},
        .optLevel = level,
        .defines = {{"M", "128"}, {"N", "128"}, {"K", "192"}, {"BM", "32"}, {"BN", "32"}, {"BK", "16"}}};
    const Result<std::string> assembly = Compiler().compile({readText(example("gemm"))}, options);
    REQUIRE(assembly.status == Status::Ok);
    for (const std::string mnemonic : {"su.sync", "su.barrier"}) {
      const auto [tried, faults] = deleteEach(assembly.value, mnemonic);
      INFO(mnemonic, ": ", faults, " of ", tried, " were needed");
      CHECK(faults > 0);
      // -O1 promises minimal waits.
      CHECK((faults == tried || level != 1));
    }
  }
}

} // namespace
} // namespace ptoc::testing
