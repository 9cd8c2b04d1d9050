// Without its `su` lines, the assembly is plain RV64IM to the GNU assembler.
#include "backend/harness.h"

#include <cstdio>
#include <fstream>
#include <sstream>

namespace ptoc::test {
namespace {

bool assembles(const std::string& assembly) {
  std::string scalarPart;
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    const std::string_view text = std::string_view(line).substr(line.find_first_not_of(' '));
    if (!text.starts_with("su.") && !text.starts_with(".su."))
      scalarPart += line + '\n';
  }
  FILE* assembler = popen("'" PTOC_ASSEMBLER "' -march=rv64im --fatal-warnings -o /dev/null", "w");
  REQUIRE(assembler != nullptr);
  std::fwrite(scalarPart.data(), 1, scalarPart.size(), assembler);
  return pclose(assembler) == 0;
}

} // namespace

TEST_CASE("a stock assembler takes the examples") {
  for (const std::string name :
       {"attention", "gemm", "mlp", "paged_decode", "rmsnorm", "softmax", "softplus", "summa"}) {
    std::ostringstream source;
    source << std::ifstream(PTOC_SOURCE_DIR "/examples/" + name + ".tile").rdbuf();
    for (const int level : {0, 2}) {
      INFO(name, " at -O", level);
      CHECK(assembles(assemblyOf(source.str(), optionsFor(level, {4, 4}))));
    }
  }
}

TEST_CASE("a stock assembler takes odd names") {
  const Source source{"kernel @zero(%a0: int, %sp: int) { print min(%a0, %sp) / %sp }",
                      "a \"b\"\\\n#\x01 \xe4\xb8\xad.tile"};
  const std::string assembly = valueOf(Compiler().compile(source));
  CHECK(assembles(assembly));
  CHECK(valueOf(load({assembly})).sourceFile == source.name);
}

TEST_CASE("a stock assembler takes distant branches and spills") {
  constexpr int kValues = 1500;
  std::string source = "kernel @k(%n: int) {\nfor %i = 0 to %n {\n";
  for (int i = 0; i < 2 * kValues; ++i)
    source += fmt::format("print %i * %n + {}\n", 0x123456789 * (i % kValues));
  const std::string assembly = assemblyOf(source + "}\n}", optionsFor(2));
  CHECK(countOf(assembly, "  sd ") > 1000);
  CHECK(assembles(assembly));
}

} // namespace ptoc::test
