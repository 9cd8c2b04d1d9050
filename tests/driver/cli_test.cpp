// The command's options, outputs and exit statuses.
#include "driver/command.h"
#include "ptoc/ptoc.h"
#include "ptoc/support/npy.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <filesystem>
#include <regex>
#include <set>
#include <sstream>
#include <utility>

namespace ptoc::testing {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDouble = R"(const N = 8
kernel @double(in %X: f32[N], out %Y: f32[N], %n: int) {
  assert %n > 0, "n is positive"
  %x = copy %X
  %y = add %x, %x
  print core.id
  copy %y -> %Y
}
)";
constexpr const char* kTable = "id,lower,upper,size\na,0,2,8\nb,1,3,4\nc,2,4,8\n";

/// A folder with a kernel, its assembly and some arrays. In a command, `@` stands for the folder.
class Desk : public Folder {
public:
  Desk() {
    write("k.tile", kDouble);
    write("t.csv", kTable);
    write("x.npy", toNpy(filled(8, 1.5)));
    write("short.npy", toNpy(filled(7, 1.5)));
    REQUIRE(ptoc("@k.tile --mesh 1x2 -o @k.s").status == 0);
  }

  static Array filled(int64_t size, double value) {
    Array array = Array::zeros(DType::F32, {size});
    for (int64_t i = 0; i < size; ++i)
      array.set(i, value);
    return array;
  }

  Outcome ptoc(const std::string& command, const std::string& input = "", bool onTerminal = false) const {
    std::vector<std::string> words = wordsOf(command);
    for (std::string& word : words)
      if (const size_t at = word.find('@'); at != std::string::npos)
        word.replace(at, 1, *this / "");
    return runPtoc(words, input, onTerminal);
  }

  std::string read(const std::string& name) const { return readText(*this / name); }
};

struct Case {
  std::string command;
  int status;
  /// Part of standard output after success, and of standard error after failure.
  std::string says;
};

void checkAll(const std::vector<Case>& cases) {
  const Desk desk;
  desk.write("syntax.tile", "kernel @k() {\n  %x = alloc f32[8\n}\n");
  desk.write("type.tile", "kernel @k(in %X: i32[8]) {\n  %x = copy %X\n  %y = exp %x\n}\n");
  desk.write("bad.s", ".su.version 1\nnonsense\n");
  desk.write("blank.s", ".su.version 1\n\u00a0 su.exit\n");
  desk.write("blank.csv", "id,lower,upper,size\na,0,2,8\u200b\n");
  desk.write("blank.json", "{\u00a0}");
  desk.write("bad.json", "{}");
  desk.write("bad.csv", "id,lower,upper,size\na,3,2,8\n");
  desk.write("odd.csv", "id,lower,upper,size,alignment\na,0,1,3,4\nb,0,1,3,4\n");
  fs::resize_file(desk.write("huge.tile", ""), limits::kTextFileBytes + 1);
  for (const Case& test : cases) {
    const Outcome outcome = desk.ptoc(test.command);
    INFO("ptoc ", test.command, "\n", outcome.out, outcome.err);
    CHECK(outcome.status == test.status);
    CHECK(contains(test.status == 0 ? outcome.out : outcome.err, test.says));
    CHECK((test.status == 0 || outcome.out.empty()));
  }
}

TEST_CASE("each command does its job") {
  checkAll({
      {"--version", 0, "ptoc " + std::string(version())},
      {"--help", 0, "tune"},
      {"help run", 0, "--jitter"},
      {"@k.tile", 0, ".su.kernel double"},
      {"-v compile -O0 -DN=16 -D N=24 @k.tile", 0, "f32[24]"},
      {"@k.tile --emit ir", 0, "kernel @double"},
      {"@k.tile --emit json --stop-after canonicalize", 0, "\"double\""},
      {"@k.tile --emit dot", 0, "digraph"},
      {"@k.tile --vendor-sync --verify", 0, "su.sync"},
      {"opt @k.tile --passes canonicalize,infer-placement", 0, "rsram"},
      {"opt --list-passes", 0, "plan-memory"},
      {"run @k.s --seed 1 --arg n=1 --mesh 1x2 --target a4e", 0, "cycles"},
      {"run @k.tile --timing-only --arg n=1", 0, "cycles"},
      {"run @k.tile --seed 1 --arg n=1 --jitter 5 --shared-links --first-nan", 0, "no op made a NaN"},
      {"check @k.tile --arg n=1", 0, "ok: all 8 elements of Y match the reference interpreter exactly"},
      {"tune --sweep N=4096,8,1000000000 @k.tile --arg n=1 -j 2", 0, "N=1000000000  skipped: "},
      {"tune @k.tile --sweep N=4096,8 --arg n=1 --in X=@x.npy", 0, "best: -D N=8"},
      {"run @k.tile --arg %n=1 --in %X=@x.npy", 0, "cycles"},
      {"pack @t.csv", 0, "id,lower,upper,size,offset\na,0,2,8,"},
      {"pack @t.csv --capacity 12 -o @t.csv", 0, "3 buffers packed in 12 bytes; no packing is lower"},
      {"target --mesh 2x3", 0, "\"a4e\""},
  });
}

TEST_CASE("bad input gives status 1") {
  checkAll({
      {"@syntax.tile", 1, "syntax.tile:2:19: error: "},
      {"@type.tile", 1, "  %y = exp %x\n"},
      {"@missing.tile", 1, "missing.tile': No such file or directory"},
      {"@", 1, "Is a directory"},
      {"@huge.tile", 1, "passes the limit of 268435456 bytes"},
      {"@k.tile -o @nowhere/k.s", 1, "cannot write"},
      {"@k.tile -o @", 1, "Is a directory"},
      {"@k.tile --target a5", 1, "there is no target 'a5'; give a4e, a4e-strict, a4e-gem5,"},
      {"@k.tile --target @bad.json", 1, "bad.json"},
      {"run @blank.s", 1, "blank.s:2:1: note: this holds an unexpected no-break space (U+00A0)"},
      {"pack @blank.csv", 1, "blank.csv:2:8: note: this holds an unexpected zero-width space (U+200B)"},
      {"target @blank.json", 1, "no-break space"},
      {"run @bad.s", 1, "bad.s:2:"},
      {"run @k.s --arg n=1", 1, "no array for input 'X'"},
      {"run @k.s --arg n=1 --in X=@short.npy", 1, "has shape [7], but the kernel declares [8]"},
      {"run @k.s --arg n=1 --in X=@t.csv", 1, "t.csv: error: "},
      {"run @k.s --arg n=1 --in Z=@x.npy", 1, "'Z'"},
      {"run @k.s --arg n=1 --seed 1 --out X=@y.npy", 1, "the kernel has no output 'X'; it has Y"},
      {"run @k.s --arg n=1 --seed 1 --max-steps 2 --print-cores none", 1, "limit"},
      {"tune @k.tile --arg n=1 --sweep Q=1,2", 1, "no combination ran"},
      {"pack @bad.csv", 1, "bad.csv:2:5: error: 'upper' (2) is below 'lower' (3)"},
      {"pack @t.csv --capacity 11", 1, "nothing can fit in 11 bytes: 12 bytes are live at time 1"},
      {"pack @odd.csv --capacity 6", 1, "the search ruled out every packing"},
      {"pack @odd.csv --capacity 6 --budget 0", 1, "the search gave up"},
  });
}

TEST_CASE("wrong usage gives status 2") {
  checkAll({
      {"", 2, "no input file"},
      {"run", 2, "no input file"},
      {"@k.tile --bogus", 2, "--bogus"},
      {"@k.tile @k.tile", 2, "not expected"},
      {"@k.tile -O3", 2, "-O: expected a whole number from 0 to 2, not '3'"},
      {"@k.tile -vo=", 2, "--output: the value is empty"},
      {"@k.tile -o=--remarks", 2, "write ./--remarks"},
      {"run @k.s --out Y=--first-nan", 2, "'--first-nan' looks like an option"},
      {"@k.tile -D N", 2, "expected NAME=VALUE"},
      {"@k.tile --mesh", 2, "RxC missing"},
      {"@k.tile --mesh 4", 2, "--mesh: "},
      {"@k.tile --mesh 9x9", 2, "--mesh: "},
      {"@k.tile --emit elf", 2, "expected `asm`, `ir`, `json` or `dot`"},
      {"@k.tile --emit asm --stop-after fuse", 2, "needs every pass"},
      {"@k.tile --stop-after fuze", 2, "there is no pass 'fuze'"},
      {"@k.tile --print-after fuze", 2, "there is no pass 'fuze'"},
      {"@k.tile -o @./k.tile", 2, "would replace the input"},
      {"opt @k.tile --passes fuze", 2, "there is no pass 'fuze'"},
      {"run @k.s --arg n=1 --arg n=2", 2, "'n' is given twice"},
      {"run @k.s --report @a --trace @a", 2, "two outputs go to"},
      {"run @k.s --timing-only --out Y=@y.npy", 2, "--timing-only computes no results"},
      {"run @k.s --threads 0", 2, "--threads: "},
      {"run @k.s --threads 1025", 2, "--threads: "},
      {"run @k.s --trace-cores 1", 2, "need --trace or --html"},
      {"run @k.s --trace @a --trace-window 9:3", 2, "from 10 up"},
      {"run @k.s -D N=4", 2, "need a .tile source"},
      {"run @k.s --mesh 4x4", 2, "another mesh or target"},
      {"run @k.tile --interpret --report @a", 2, "the interpreter counts no cycles"},
      {"check @k.s", 2, "needs a .tile source"},
      {"check @k.tile --rtol nan", 2, "expected a number from 0 up"},
      {"tune @k.tile", 2, "nothing to tune"},
      {"tune @k.tile --sweep N=1 N=2", 2, "'N' is swept twice"},
      {"pack @t.csv --capacity -1", 2, "--capacity"},
  });
}

TEST_CASE("a fault gives status 3 and quotes the source") {
  checkAll({
      {"run @k.s --seed 1 --arg n=0", 3, "  assert %n > 0"},
      {"run @k.tile --seed 1 --arg n=0 --interpret", 3, "n is positive"},
      {"check @k.tile --arg n=0", 3, "k.tile:3:"},
  });
}

TEST_CASE("arrays go in and come out") {
  const Desk desk;
  for (const std::string how : {"run @k.s", "run @k.tile", "run @k.tile --interpret", "check @k.tile"}) {
    desk.write("y.npy", "old");
    CHECK(desk.ptoc(how + " --in X=@x.npy --arg n=1 --out Y=@y.npy").status == 0);
    CHECK(parseNpy(desk.read("y.npy"), DType::F32) == Desk::filled(8, 3));
  }
}

TEST_CASE("standard input takes source or assembly") {
  const Desk desk;
  CHECK(desk.ptoc("run - --seed 1 --arg n=1", desk.ptoc("-", kDouble).out).status == 0);
  CHECK(desk.ptoc("-", "kernel").err.starts_with("<stdin>:1:"));
}

TEST_CASE("a file on standard output has it to itself") {
  const Outcome outcome = Desk().ptoc("run @k.s --seed 1 --arg n=1 --report -");
  CHECK(outcome.out.starts_with("{"));
  CHECK(contains(outcome.err, "[core 1] "));
  CHECK(contains(outcome.err, "cycles"));
}

TEST_CASE("prints and traces are filtered by core") {
  const Desk desk;
  const std::string command = "run @k.tile --seed 1 --arg n=1 --html @page.html --trace @trace.json";
  const std::string printed = desk.ptoc(command + " --print-cores 2-3,9").out;
  for (int core = 0; core < 16; ++core)
    CHECK(contains(printed, "[core " + std::to_string(core) + "]") == (core == 2 || core == 3 || core == 9));
  CHECK(contains(desk.read("page.html"), "n is positive"));
  const size_t wholeTrace = desk.read("trace.json").size();
  for (const std::string filter : {" --trace-cores 5", " --trace-window :20"}) {
    CHECK(desk.ptoc(command + filter).status == 0);
    CHECK(desk.read("trace.json").size() < wholeTrace);
  }
}

TEST_CASE("the compiler's inner workings go to standard error") {
  const Desk desk;
  const Outcome plain = desk.ptoc("@k.tile");
  CHECK(plain.err.empty());
  for (const auto& [option, says] :
       std::map<std::string, std::string>{{"--print-after all", "// IR after fuse\n"},
                                          {"--time-passes", "total"},
                                          {"--remarks", "remark: "},
                                          {"-v", "] parse: "}}) {
    const Outcome outcome = desk.ptoc("@k.tile " + option);
    CHECK(outcome.out == plain.out);
    CHECK_MESSAGE(contains(outcome.err, says), option);
  }
}

TEST_CASE("colour is for a terminal") {
  const Desk desk;
  unsetenv("NO_COLOR");
  unsetenv("TERM");
  const auto isColoured = [&](const std::string& options, bool onTerminal) {
    return contains(desk.ptoc("- " + options, "kernel", onTerminal).err, "\x1b[");
  };
  CHECK(isColoured("", true));
  CHECK_FALSE(isColoured("", false));
  CHECK(isColoured("--color always", false));
  CHECK_FALSE(isColoured("--color never", true));
}

TEST_CASE("a printed target, or the vendor's string, selects the same machine") {
  const Desk desk;
  REQUIRE(desk.ptoc("target --mesh 1x2 -o @t.json").status == 0);
  CHECK(desk.ptoc("@k.tile --target @t.json").out == desk.read("k.s"));
  CHECK(desk.ptoc(R"(@k.tile --target "llvm -mcpu=sunmmio-a4e -mattr=device_mesh_nrow_1,device_mesh_ncol_2")")
            .out == desk.read("k.s"));
}

TEST_CASE("a failed command writes none of its files") {
  const Desk desk;
  desk.write("y.npy", "old");
  const std::string before = desk.listing();
  CHECK(desk.ptoc("run @k.s --seed 1 --arg n=0 --out Y=@y.npy --report @r.json").status == 3);
  CHECK(desk.ptoc("run @k.s --seed 1 --arg n=1 --out Y=@y.npy --report /dev/full").status == 1);
  CHECK(desk.ptoc("- -o @y.npy", "kernel").status == 1);
  CHECK(desk.read("y.npy") == "old");
  CHECK(desk.listing() == before);
}

TEST_CASE("writing through a link keeps the link and the file's mode") {
  const Desk desk;
  fs::permissions(desk.write("real.s", "old"), fs::perms::owner_all);
  fs::create_symlink("real.s", desk / "link.s");
  fs::create_symlink("loop.s", desk / "loop.s");
  CHECK(desk.ptoc("@k.tile --mesh 1x2 -o @link.s").status == 0);
  CHECK(fs::is_symlink(desk / "link.s"));
  CHECK(desk.read("real.s") == desk.read("k.s"));
  CHECK(fs::status(desk / "real.s").permissions() == fs::perms::owner_all);
  CHECK(desk.ptoc("@k.tile -o @loop.s").status == 1);
}

TEST_CASE("no output replaces an input, under any of its names") {
  const Desk desk;
  REQUIRE(desk.ptoc("target -o @t.json").status == 0);
  REQUIRE(desk.ptoc("@k.tile --emit ir -o @k.ir").status == 0);
  // As if compiled in that folder, and run from elsewhere.
  std::string moved = desk.read("k.s");
  desk.write("moved.s", moved.erase(moved.find(desk / "k.tile"), (desk / "").size()));
  fs::create_directory(desk / "sub");
  const std::string run = " --seed 1 --arg n=1 ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"@k.tile -o ", "k.tile"},
      {"@k.tile --target @t.json -o ", "t.json"},
      {"target @t.json -o ", "t.json"},
      {"@k.ir -o ", "k.tile"},
      {"opt @k.ir -o ", "k.tile"},
      {"run @k.ir" + run + "--html ", "k.tile"},
      {"run @k.tile" + run + "--target @t.json --report ", "t.json"},
      {"run @k.tile" + run + "--target @t.json --out Y=", "t.json"},
      {"run @k.s" + run + "--in X=@x.npy --report ", "x.npy"},
      {"run @k.s" + run + "--html ", "k.tile"},
      {"run @k.s" + run + "--out Y=", "k.tile"},
      {"run @k.s" + run + "--trace ", "k.s"},
      {"run @moved.s" + run + "--html ", "k.tile"},
      {"check @k.tile" + run + "--in X=@x.npy --trace ", "x.npy"},
      {"tune @k.tile" + run + "--sweep N=8 --in X=@x.npy -o ", "x.npy"},
  };
  for (const auto& [command, input] : cases) {
    const std::string before = desk.read(input);
    fs::create_symlink(input, desk / "soft");
    fs::create_hard_link(desk / input, desk / "hard");
    for (const std::string& name : std::vector<std::string>{input, "sub/../" + input, "soft", "hard"}) {
      const Outcome outcome = desk.ptoc(std::string(command).append("@").append(name));
      INFO(outcome.err);
      CHECK(outcome.status == 2);
      CHECK(contains(outcome.err, "would replace"));
      REQUIRE(desk.read(input) == before);
    }
    fs::remove(desk / "soft");
    fs::remove(desk / "hard");
  }
}

TEST_CASE("two outputs cannot share a file, under any of its names") {
  const Desk desk;
  fs::create_symlink("new", desk / "soft");
  fs::create_hard_link(desk / "x.npy", desk / "hard");
  for (const std::string outputs :
       {"--report @new --html @soft", "--report @new --out Y=@./new", "--trace @hard --out Y=@x.npy"})
    CHECK(contains(desk.ptoc("run @k.s --seed 1 --arg n=1 " + outputs).err, "two outputs go to"));
  CHECK(desk.ptoc("run @k.s --seed 1 --arg n=1 --report /dev/null --html /dev/null").status == 0);
}

TEST_CASE("an array and a table may be updated in place") {
  const Desk desk;
  CHECK(desk.ptoc("run @k.s --arg n=1 --in X=@x.npy --out Y=@x.npy").status == 0);
  CHECK(parseNpy(desk.read("x.npy"), DType::F32) == Desk::filled(8, 3));
  desk.write("t.csv", "Note;Size;ID;start;end\r\nkeep me;8;a;0;1\r\n");
  CHECK(desk.ptoc("pack @t.csv").out == "id,lower,upper,size,offset\na,0,2,8,0\n");
  CHECK(desk.ptoc("pack @t.csv -o @./t.csv").status == 0);
  CHECK(desk.read("t.csv") == "Note;Size;ID;start;end;offset\r\nkeep me;8;a;0;1;0\r\n");
}

TEST_CASE("pack honours gaps, and offsets if it is asked to") {
  const Desk desk;
  const std::string gaps = "id,lower,upper,size,gaps\na,0,10,8,2-8\nb,3,7,8,\n";
  CHECK(desk.ptoc("pack - --capacity 8", gaps).out ==
        "id,lower,upper,size,gaps,offset\na,0,10,8,2-8,0\nb,3,7,8,,0\n");
  CHECK(contains(desk.ptoc("pack - --capacity 7", gaps).err, "8 bytes are live at time 0"));

  const std::string fixed = "id,lower,upper,size,offset\na,0,4,8,16\nb,0,4,8,\n";
  const Outcome dropped = desk.ptoc("pack -", fixed), kept = desk.ptoc("pack - --keep-offsets", fixed);
  CHECK(contains(dropped.err, "<stdin>:1:21: warning: the offsets in this column are dropped"));
  CHECK(contains(dropped.err, "packed in 16 bytes"));
  CHECK(kept.out == "id,lower,upper,size,offset\na,0,4,8,16\nb,0,4,8,0\n");
  CHECK(kept.err == "2 buffers packed in 24 bytes; no packing is lower\n");
  CHECK(contains(desk.ptoc("pack - --keep-offsets --capacity 20", fixed).err, "'a' reaches byte 24"));
  const Outcome clash = desk.ptoc("pack - --keep-offsets", fixed + "c,3,5,8,9\n");
  CHECK(clash.status == 1);
  CHECK(contains(clash.err, "<stdin>:4:9: error: at its fixed offset, 'c' overlaps 'a' at time 3"));
}

struct Listed {
  std::string command, names, value;
};

std::vector<Listed> listedOptions() {
  std::vector<Listed> options;
  for (const std::string& line : linesOf(runPtoc({"--list-options"}).out)) {
    const size_t first = line.find('\t'), last = line.rfind('\t');
    options.push_back(
        {line.substr(0, first), line.substr(first + 1, last - first - 1), line.substr(last + 1)});
  }
  REQUIRE(options.size() > 100);
  return options;
}

TEST_CASE("no option takes a value that is empty or looks like an option") {
  for (const auto& [command, names, value] : listedOptions()) {
    std::istringstream each(value.empty() ? "" : names);
    for (std::string name; std::getline(each, name, ',');) {
      const auto refuses = [&, &command = command](std::vector<std::string> words, const std::string& why) {
        words.insert(words.begin(), {command, "missing"});
        const Outcome outcome = runPtoc(words);
        INFO(words.front(), " ", name, ": ", outcome.err);
        CHECK(outcome.status == 2);
        CHECK(contains(outcome.err, why));
      };
      refuses({name, ""}, name + ": the value is empty");
      refuses({name + "=", "next"}, name + ": the value is empty");
      refuses({name, "--remarks"}, "'--remarks' looks like an option");
      refuses({name, "-v"}, "'-v' looks like an option");
    }
  }
}

TEST_CASE("the man page lists each option under just the commands that take it") {
  std::set<std::string> parsed, documented;
  for (const auto& [command, names, value] : listedOptions())
    parsed.insert(fmt::format("{} {}{}{}", command, names, value.empty() ? "" : " ", value));
  const std::string page = readText(PTOC_SOURCE_DIR "/packaging/ptoc.1");
  std::vector<std::string> commands;
  for (std::string before; const std::string& line : linesOf(page)) {
    if (line.starts_with(".S"))
      commands.clear();
    if (line.starts_with(".SS For "))
      commands = wordsOf(std::regex_replace(line, std::regex(".SS For|,| and"), ""));
    if (std::exchange(before, line) == ".TP")
      for (const std::string& command : commands)
        documented.insert(
            fmt::format("{} {}", command, std::regex_replace(line, std::regex(R"(\\f.|\\|(,) )"), "$1")));
  }
  for (const std::string& option : parsed)
    CHECK_MESSAGE(documented.erase(option) == 1, "the page lacks: ", option);
  for (const std::string& option : documented)
    FAIL_CHECK("the parser lacks: ", option);
}

TEST_CASE("the manual names every option") {
  const std::string manual = readText(PTOC_SOURCE_DIR "/docs/cli.md");
  for (const Listed& option : listedOptions())
    CHECK_MESSAGE(contains(manual, option.names.substr(option.names.find(',') + 1)), option.names);
}

} // namespace
} // namespace ptoc::testing
