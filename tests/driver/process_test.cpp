// What only a real process shows: determinism across address spaces, full disks, interrupts and devices.
#include "driver/command.h"

#include <doctest/doctest.h>
#include <sys/wait.h>

#include <filesystem>

namespace ptoc::testing {
namespace {

/// Runs `script` in `folder`, with `$PTOC` and `$EXAMPLES` set, and returns its exit status.
int shell(const Folder& folder, const std::string& script) {
  const std::string setting =
      "PTOC='" PTOC_BINARY "' EXAMPLES='" PTOC_SOURCE_DIR "/examples'; cd '" + folder / "" + "'; ";
  const int status = std::system((setting + "exec 2>/dev/null; " + script).c_str());
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

constexpr const char* kCompileGemm = R"("$PTOC" "$EXAMPLES/gemm.tile")";

TEST_CASE("twenty fresh processes give the same assembly") {
  const Folder folder;
  for (const std::string name : {"gemm", "attention", "mlp"}) {
    const std::string expected = runPtoc({example(name)}).out;
    REQUIRE(contains(expected, "su.mma"));
    for (int process = 0; process < 20; ++process) {
      REQUIRE(shell(folder, R"("$PTOC" "$EXAMPLES/)" + name + R"(.tile" -o out.s)") == 0);
      REQUIRE(readText(folder / "out.s") == expected);
    }
  }
}

TEST_CASE("the number of host threads changes no bit, no cycle and no finding") {
  const Folder folder;
  // Only row 150, which is in no thread's first band, multiplies an infinity by zero.
  folder.write("k.tile", R"(kernel @k(in %A: bf16[200, 256], in %B: bf16[256, 150], inout %C: f32[200, 150]) {
    %a = copy %A
    %b = copy %B
    %c = copy %C
    fill inf -> %a[150, 0 +: 1]
    fill 0.0 -> %b[0, 7 +: 1]
    mma %a, %b -> %c
    copy %c -> %C
  })");
  for (const std::string target : {"a4e", "a4e-strict"})
    for (const bool seeksNan : {false, true}) {
      const auto resultsOn = [&](const std::string& threads) {
        std::vector<std::string> arguments{
            "check",    folder / "k.tile",     "--mesh", "1x1",   "--target",
            target,     "--threads",           threads,  "--out", "C=" + folder / "c.npy",
            "--report", folder / "report.json"};
        if (seeksNan)
          arguments.emplace_back("--first-nan");
        const Outcome outcome = runPtoc(arguments);
        REQUIRE(outcome.status == 0);
        CHECK(contains(outcome.out + outcome.err, "made by su.mma") == seeksNan);
        return readText(folder / "c.npy") + readText(folder / "report.json");
      };
      const bool isSame = resultsOn("1") == resultsOn("3");
      CHECK(isSame);
    }
}

TEST_CASE("a full disk leaves the old file") {
  const Folder folder;
  folder.write("out.s", "old");
  CHECK(shell(folder, std::string("ulimit -f 1; ") + kCompileGemm + " -o out.s") == 1);
  CHECK(readText(folder / "out.s") == "old");
  CHECK(folder.listing() == "out.s ");
  CHECK(shell(folder, kCompileGemm + std::string(" >/dev/full")) == 1);
  CHECK(shell(folder, kCompileGemm + std::string(" -o /dev/full")) == 1);
}

TEST_CASE("an interrupt during the run leaves the old file") {
  const Folder folder;
  folder.write("spin.tile", "kernel @spin(out %Y: f32[8]) {\n%y = alloc f32[8]\nfill 0.0 -> %y\n"
                            "for %i = 0 to 1000000000000 { add %y, 1.0 -> %y }\ncopy %y -> %Y\n}\n");
  folder.write("y.npy", "old");
  constexpr int kTimedOut = 124;
  CHECK(shell(folder, R"(timeout -s INT 0.3 "$PTOC" run spin.tile --out Y=y.npy)") == kTimedOut);
  CHECK(readText(folder / "y.npy") == "old");
  CHECK(folder.listing() == "spin.tile y.npy ");
}

TEST_CASE("a signal between writing and renaming leaves the old file") {
  const Folder folder;
  folder.write("report.json", "old");
  // The array is larger than a pipe, whose reader leaves once the report has been staged.
  shell(folder, R"("$PTOC" run "$EXAMPLES/softplus.tile" --arg n=100000 --seed 1 --report report.json)"
                " --out Y=- | head -c 1 >/dev/null");
  CHECK(readText(folder / "report.json") == "old");
  CHECK(folder.listing() == "report.json ");
}

TEST_CASE("devices and open descriptors are written in place") {
  const Folder folder;
  const std::string assembly = runPtoc({example("gemm")}).out;
  for (const std::string redirection : {"/dev/stdout >>log", "/dev/fd/3 3>>log"}) {
    folder.write("log", "before\n");
    CHECK(shell(folder, kCompileGemm + (" -o " + redirection)) == 0);
    CHECK(readText(folder / "log") == "before\n" + assembly);
  }
  CHECK(shell(folder, kCompileGemm + std::string(" -o /dev/null")) == 0);
  CHECK(std::filesystem::is_character_file("/dev/null"));
}

TEST_CASE("a file that the shell opened is not replaced either") {
  const Folder folder;
  const std::string source = readText(example("softplus"));
  folder.write("k.tile", source);
  for (const std::string command :
       {"- -o k.tile <k.tile", "/dev/stdin -o k.tile <k.tile", "k.tile -o /dev/fd/3 3>>k.tile",
        "run k.tile --seed 1 --arg n=8 --report log --trace - >log"})
    CHECK(shell(folder, R"("$PTOC" )" + command) == 2);
  CHECK(readText(folder / "k.tile") == source);
}

TEST_CASE("completion offers what each command takes") {
  const Folder folder;
  folder.write("complete", "source '" PTOC_SOURCE_DIR R"(/packaging/ptoc.bash'
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_ptoc "$1"
echo -n "${COMPREPLY[*]}")");
  for (const auto& [typed, offered] :
       std::vector<std::pair<std::string, std::string>>{{"t", "target tune"},
                                                        {"run --jit", "--jitter"},
                                                        {"pack --ke", "--keep-offsets"},
                                                        {"-v pack --ke", "--keep-offsets"},
                                                        {"k.tile --ke", "--kernel"},
                                                        {"target --v", ""},
                                                        {"opt --emit ''", "ir json"},
                                                        {"--color a", "auto always"},
                                                        {"--stop-after f", "fuse"},
                                                        {"run --report F", ""},
                                                        {"run --target ''", "a4e a4e-strict a4e-gem5"},
                                                        {"run --target mine", ""}}) {
    CHECK(shell(folder, R"(bash complete "$PTOC" >out )" + typed) == 0);
    CHECK(readText(folder / "out") == offered);
  }
}

} // namespace
} // namespace ptoc::testing
