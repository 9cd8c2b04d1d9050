// The interpreter is the oracle. Each level must agree with it, and bit for bit with the other levels.
#include "fuzz/judge.h"

#include "fuzz/text.h"

#include <cmath>
#include <fmt/format.h>

namespace ptoc::fuzz {
namespace {

constexpr int kTopLevel = 2;
constexpr int64_t kMaxSteps = 200'000'000;

/// All that a run lets out.
struct Behaviour {
  Outputs outputs;
  std::map<int, std::string> printed;
  /// A check of the program's own stopped it, and nothing else counts.
  bool stopped = false;
};

/// Functions are right to 1e-5, and rounding two such results may part them by one step of the dtype.
bool isNear(DType dtype, double a, double b) {
  const double step = dtype == DType::Bf16 ? 0x1p-7 : dtype == DType::F16 ? 0x1p-10 : 0;
  return std::abs(a - b) <= 2e-6 + (1e-5 + step) * std::abs(b);
}

std::string_view bytesOf(const Array& array) {
  return {reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size()};
}

/// Empty if they agree. Which NaN an op gives is not specified.
std::string difference(const Behaviour& got, const Behaviour& expected, bool allowsNear) {
  if (got.stopped || expected.stopped)
    return got.stopped == expected.stopped ? "" : "only one of them fails a check";
  for (const auto& [name, array] : expected.outputs) {
    const Array& other = got.outputs.at(name);
    for (int64_t i = 0, count = bytesOf(other) == bytesOf(array) ? 0 : array.size(); i < count; ++i) {
      const double a = other.get(i), b = array.get(i);
      if (std::bit_cast<uint64_t>(a) != std::bit_cast<uint64_t>(b) && !(std::isnan(a) && std::isnan(b)) &&
          !(allowsNear && name.starts_with("Near") && isNear(array.dtype, a, b)))
        return fmt::format("wrong value: element {} of %{}{} is {}, not {}", i, name,
                           formatShape(array.shape), a, b);
    }
  }
  return got.printed == expected.printed ? "" : "wrong text printed";
}

/// The lines of assembly that a resumed compilation must repeat.
std::vector<std::string> instructionsOf(const std::string& assembly) {
  std::vector<std::string> lines;
  for (std::string& line : splitAt(assembly, '\n')) {
    line.erase(std::min(line.find('#'), line.size()));
    line.erase(line.find_last_not_of(' ') + 1);
    if (!line.empty() && line.find(".loc ") == std::string::npos &&
        line.find(".su.frame ") == std::string::npos && line.find(".su.in ") == std::string::npos &&
        !line.starts_with(".file"))
      lines.push_back(line);
  }
  return lines;
}

/// One case on its way through the compiler. Each step throws a `Finding`.
class Examination {
public:
  Examination(const Compiler& compiler, const Case& subject)
      : compiler_(compiler), case_(subject), source_{subject.text, "case.tile"} {
    options_.mesh = subject.mesh;
    options_.verify = true;
    options_.target = subject.target;
    inputs_ = subject.inputs(require("reference", compiler.signature(source_, options_)));
    reference_ = interpret(source_, "reference");
    if (subject.sramPercent)
      tightenSram(*subject.sramPercent);
  }

  void compareLevels(const std::optional<Sabotage>& sabotage, Coverage& coverage) {
    Behaviour plain;
    for (int level = 0; level <= kTopLevel; ++level) {
      const std::string stage = fmt::format("-O{}", level);
      const bool isTop = level == kTopLevel;
      const std::string assembly =
          isTop && sabotage ? compileBroken(*sabotage) : compile(level, isTop ? &coverage : nullptr);
      const Behaviour got = simulate(assembly, stage + " run", level > 0 ? case_.jitter : std::nullopt);
      if (!case_.loose)
        requireSame(stage + " against the interpreter", got, reference_, true);
      if (level == 0)
        plain = got;
      // Multiplies of another size and collectives of another kind may add in another order, which only
      // inexact sums can tell.
      if (case_.loose && isTop && regroups_ && !reference_.stopped)
        require("check at " + stage,
                compiler_.check(source_, inputs_, optionsAt(level), {.maxSteps = kMaxSteps}));
      else
        requireSame(stage + " against -O0", got, plain, false);
      if (isTop && case_.resumes && !sabotage)
        resumeEachPass(assembly);
    }
    if (case_.loose && !reference_.stopped)
      require("check", compiler_.check(source_, inputs_, optionsAt(0), {.maxSteps = kMaxSteps}));
  }

  std::string firstWrongPass() const {
    for (const auto& [pass, ir] : irAfterEachPass()) {
      try {
        requireSame(pass, interpret({ir}, pass), reference_, true);
      } catch (const Finding& finding) {
        return pass + ": " + finding.message;
      }
    }
    return {};
  }

private:
  template <class Value>
  Value require(const std::string& stage, Result<Value> result) const {
    if (result)
      return std::move(result.value);
    const Diagnostic& first =
        *std::find_if(result.diagnostics.begin(), result.diagnostics.end(),
                      [](const Diagnostic& each) { return each.severity == Severity::Error; });
    throw Finding{stage,
                  first.message + "\n" + render(first, first.file == source_.name ? source_.text : "")};
  }

  static void requireSame(const std::string& stage, const Behaviour& got, const Behaviour& expected,
                          bool allowsNear) {
    if (std::string message = difference(got, expected, allowsNear); !message.empty())
      throw Finding{stage, std::move(message)};
  }

  static sim::Options recordingTo(Behaviour& behaviour) {
    return {.maxSteps = kMaxSteps, .print = [&behaviour](int core, const std::string& text) {
              behaviour.printed[core] += text + "\n";
            }};
  }

  CompileOptions optionsAt(int level) const {
    CompileOptions options = options_;
    options.optLevel = level;
    options.vendorSync = case_.vendorSync && level == kTopLevel;
    return options;
  }

  /// The sizes stay as they are unless `-O0` fits the smaller ones. Then every level has to.
  void tightenSram(int64_t percent) {
    const auto live = require("-O0 compile", compiler_.liveBytes(source_, optionsAt(0)));
    CompileOptions tight = optionsAt(0);
    for (size_t space = 0; space < live.size(); ++space) {
      Memory& memory = tight.target.memories[space];
      const int64_t banks = tight.target.bankBytes(static_cast<Space>(space)) == 0 ? 1 : 2;
      memory.bytes = roundUp(std::max<int64_t>(live[space] * percent / 100, 1), banks * memory.alignment);
    }
    tight.verify = false;
    isTight_ = compiler_.compile(source_, tight).status != Status::Rejected;
    if (isTight_)
      options_.target = tight.target;
  }

  template <class Value>
  bool failsCheck(const Result<Value>& result) const {
    if (!case_.risky || result.status != Status::Fault)
      return false;
    const std::string& message = result.diagnostics.front().message;
    return !message.starts_with("race") && message.find("undefined read") == std::string::npos;
  }

  Behaviour interpret(const Source& source, const std::string& stage) const {
    Behaviour behaviour;
    Result<Outputs> result = compiler_.interpret(source, inputs_, options_, recordingTo(behaviour));
    behaviour.stopped = failsCheck(result);
    if (!behaviour.stopped)
      behaviour.outputs = require(stage, std::move(result));
    return behaviour;
  }

  Behaviour simulate(const std::string& assembly, const std::string& stage,
                     std::optional<uint64_t> jitter) const {
    Behaviour behaviour;
    sim::Options options = recordingTo(behaviour);
    options.jitter = jitter;
    Result<Run> result = run(require(stage, load({assembly})), inputs_, options);
    behaviour.stopped = reference_.stopped && failsCheck(result);
    if (!behaviour.stopped)
      behaviour.outputs = require(stage, std::move(result)).outputs;
    return behaviour;
  }

  std::string compile(int level, Coverage* coverage) {
    CompileOptions options = optionsAt(level);
    options.remarks = coverage != nullptr;
    const Result<std::string> result = compiler_.compile(source_, options);
    if (coverage)
      count(result, *coverage);
    options.verify = false;
    // If code that could not be proved also runs wrongly, that says more.
    if (!result)
      if (const Result<std::string> unproved = compiler_.compile(source_, options))
        simulate(unproved.value, fmt::format("-O{} run", level), std::nullopt);
    return require(fmt::format("-O{} compile", level), result);
  }

  void count(const Result<std::string>& compiled, Coverage& coverage) {
    std::string all = compiled.value;
    for (const Diagnostic& remark : compiled.diagnostics)
      all += "\n" + remark.message;
    for (const auto& [what, mark] :
         {std::pair("pipelined", "\npipelined in"),
          std::pair("fused", "\nfused "),
          std::pair("merged", " trips run as one"),
          std::pair("hoisted", " once, before "),
          std::pair("combined", " are one command"),
          std::pair("multicast", "su.mcast"),
          std::pair("multiplied", "su.mma"),
          std::pair("transposed", "su.transpose"),
          std::pair("spread", "under the next block"),
          std::pair("rerolled", "run as a loop"),
          std::pair("divided", "each trip runs in "),
          std::pair("preloaded", "boxes of all the trips"),
          std::pair("through tables", "through tables"),
          std::pair("unflattened", "rounds of"),
          std::pair("split at rims", "its rims"),
          std::pair("narrowed", "becomes the bound"),
          std::pair("with a collective chosen for its loop", "makes its loop faster"),
          std::pair("computed before a gather", "before the gather"),
          std::pair("reordered", " statements take about "),
          std::pair("halved", "halves that take turns"),
          std::pair("with parted slots", "a tile of its own"),
          std::pair("with fewer inner slots", "give up"),
          std::pair("transformed", "su.transform")})
      coverage[what] += all.find(mark) == std::string::npos ? 0 : 1;
    const auto has = [&](std::string_view mark) { return all.find(mark) != std::string::npos; };
    regroups_ = (has("su.mma") && (has(" trips run as one") || has("each trip runs in "))) ||
                has("makes its loop faster");
    coverage["stopped by a check"] += reference_.stopped ? 1 : 0;
    coverage["under a strict rule"] += case_.target.rules == Rules{} ? 0 : 1;
    coverage["in tight SRAM"] += isTight_ ? 1 : 0;
  }

  std::string compileBroken(const Sabotage& sabotage) const {
    CompileOptions options = optionsAt(kTopLevel);
    options.verify = false;
    const std::string ir =
        require("sabotage", compiler_.compile(source_, options, {Emit::Ir, sabotage.afterPass, {}}));
    return require("sabotage", compiler_.compile({sabotage.edit(ir)}, options));
  }

  std::vector<std::pair<std::string, std::string>> irAfterEachPass() const {
    std::vector<std::pair<std::string, std::string>> stages;
    CompileOptions options = optionsAt(kTopLevel);
    options.verify = false;
    options.printAfter = {"all"};
    options.onIr = [&](std::string_view pass, std::string_view ir) { stages.emplace_back(pass, ir); };
    require("-O2 compile", compiler_.compile(source_, options));
    return stages;
  }

  void resumeEachPass(const std::string& assembly) const {
    const std::vector<std::string> expected = instructionsOf(assembly);
    CompileOptions options;
    options.target = options_.target;
    for (const auto& [pass, ir] : irAfterEachPass()) {
      const std::string stage = "resuming after " + pass;
      if (instructionsOf(require(stage, compiler_.compile({ir}, options))) != expected)
        throw Finding{stage, "the assembly differs"};
      if (!case_.loose)
        requireSame("interpreting after " + pass, interpret({ir}, "interpreting after " + pass), reference_,
                    true);
    }
  }

  const Compiler& compiler_;
  const Case& case_;
  Source source_;
  CompileOptions options_;
  Inputs inputs_;
  Behaviour reference_;
  bool isTight_ = false;
  bool regroups_ = false;
};

} // namespace

std::string Finding::kind() const {
  constexpr size_t kWords = 8;
  std::string kind;
  size_t words = 0;
  for (const std::string& word : splitAt(stage + " " + message.substr(0, message.find('\n')), ' '))
    if (word.find_first_of("%0123456789") == std::string::npos && ++words <= kWords)
      kind += word + " ";
  return kind;
}

std::optional<Finding> Judge::examine(const Case& subject) {
  try {
    Examination(compiler_, subject).compareLevels(sabotage_, coverage_);
    return std::nullopt;
  } catch (const Finding& finding) {
    return finding;
  }
}

std::string Judge::firstWrongPass(const Case& subject) const {
  try {
    return subject.loose ? "" : Examination(compiler_, subject).firstWrongPass();
  } catch (const Finding&) {
    return {};
  }
}

} // namespace ptoc::fuzz
