// Every command and option.
#include "driver/cli/request.h"

#include "driver/cli/parser.h"
#include "ptoc/support/number.h"
#include "ptoc/support/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>

namespace ptoc::cli {
namespace {

using Text = const std::string&;

constexpr auto kSummaries = std::to_array<std::string_view>({
    "Compile a kernel to assembly",
    "Parse, verify, run just the given passes, and print",
    "Simulate a kernel or its assembly with all checks on",
    "Compare the compiled kernel with the reference interpreter",
    "Rank combinations of consts by cycles",
    "Run the memory planner alone, on a table of buffers",
    "Print a machine description, for editing",
});
static_assert(kSummaries.size() == kNames<Command>.size());

// Values.

std::vector<std::string> splitAtCommas(Text text) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin < text.size(); begin += parts.back().size() + 1)
    parts.push_back(text.substr(begin, text.find(',', begin) - begin));
  return parts;
}

Define assignment(Text text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size())
    reject(Diag::BadOptionValue, {}, fmt::format("expected NAME=VALUE, not '{}'", text));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

int64_t integer(Text text, int64_t least, int64_t most = INT64_MAX) {
  const std::optional<int64_t> value = readInteger(text);
  if (!value || *value < least || *value > most)
    reject(Diag::BadOptionValue, {},
           fmt::format("expected a whole number from {}{}, not '{}'", least,
                       most == INT64_MAX ? " up" : fmt::format(" to {}", most), text));
  return *value;
}

/// Reads `1000000`, `512M` or `1.5GiB`. The units are powers of 1024.
int64_t byteSize(Text text) {
  constexpr double kMost = 0x1p60;
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit = text.substr(digits);
  std::transform(unit.begin(), unit.end(), unit.begin(), [](unsigned char c) { return std::tolower(c); });
  const size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const std::string rest = unit.empty() ? "" : unit.substr(1);
  const std::optional<double> count = readFloat(text.substr(0, digits));
  if (!count || *count <= 0 || power == std::string::npos ||
      !(rest.empty() || (power > 0 && (rest == "b" || rest == "ib"))))
    reject(Diag::BadOptionValue, {}, fmt::format("expected a size such as 512M or 8G, not '{}'", text));
  return static_cast<int64_t>(std::min(std::ldexp(*count, 10 * static_cast<int>(power)), kMost));
}

double tolerance(Text text) {
  const std::optional<double> value = readFloat(text);
  if (!value || !(*value >= 0))
    reject(Diag::BadOptionValue, {}, fmt::format("expected a number from 0 up, not '{}'", text));
  return *value;
}

template <class Enum>
Enum word(Text text) {
  if (const std::optional<Enum> value = parseName<Enum>(text))
    return *value;
  reject(Diag::BadOptionValue, {}, fmt::format("expected {}, not '{}'", listChoices(kNames<Enum>), text));
}

/// Reads `0,2,4-7`, or `none`.
CoreSet coreSet(Text text) {
  CoreSet cores = 0;
  for (Text part : splitAtCommas(text == "none" ? "" : text)) {
    const size_t dash = part.find('-', 1);
    const int64_t first = integer(part.substr(0, dash), 0, Mesh::kMaxCores - 1);
    const int64_t last =
        dash == std::string::npos ? first : integer(part.substr(dash + 1), first, Mesh::kMaxCores - 1);
    for (int64_t core = first; core <= last; ++core)
      cores |= CoreSet{1} << core;
  }
  return cores;
}

void readWindow(Text text, sim::TraceOptions& trace) {
  const size_t colon = text.find(':');
  if (colon == std::string::npos)
    reject(Diag::BadOptionValue, {}, fmt::format("expected FROM:TO, not '{}'", text));
  if (colon > 0)
    trace.from = integer(text.substr(0, colon), 0, INT64_MAX - 1);
  if (colon + 1 < text.size())
    trace.to = integer(text.substr(colon + 1), trace.from + 1);
}

Option flag(const char* names, const char* help, bool& to) {
  return {names, "", help, [&to](Text) { to = true; }};
}

Option text(const char* names, const char* value, const char* help, std::string& to) {
  return {names, value, help, [&to](Text given) { to = given; }};
}

Option namedValues(const char* names, const char* value, const char* help,
                   std::map<std::string, std::string>& to) {
  return {names, value, help, [&to](Text given) {
            // A parameter may be named as the kernel spells it.
            if (const Define entry = assignment(given.substr(given.starts_with('%') ? 1 : 0));
                !to.insert(entry).second)
              reject(Diag::BadOptionValue, {}, fmt::format("'{}' is given twice", entry.first));
          }};
}

/// Builds the tables of options, whose callbacks fill in a request.
class Syntax {
public:
  explicit Syntax(Request& request) : request_(request) {}

  std::vector<OptionGroup> groups() {
    switch (request_.command) {
    case Command::Compile: return {general(), emitting(), compiling(), inspecting()};
    case Command::Opt: return {general(), choosingPasses(), compiling(), inspecting()};
    case Command::Run: return {general(), feeding(), running(), modes(), compiling(), inspecting()};
    case Command::Check: return {general(), feeding(), running(), comparing(), compiling(), inspecting()};
    case Command::Tune: return {general(), tuning(), feeding(), compiling()};
    case Command::Pack: return {general(), packing()};
    case Command::Target: break;
    }
    return {
        {"Options",
         {text("NAME", "NAME", "As --target", request_.target), target(), mesh(), output(), showKinds()}}};
  }

  /// Settles what depends on several options.
  void finish() {
    const bool stopsEarly = request_.command == Command::Opt || !request_.goal.stopAfter.empty();
    request_.goal.emit = emit_.value_or(stopsEarly ? Emit::Ir : Emit::Asm);
    if (request_.command == Command::Opt)
      request_.goal.passes = passes_;
    if (request_.file.empty() && request_.command != Command::Target && !request_.listPasses)
      reject(Diag::MissingArgument, {},
             fmt::format("no input file; see 'ptoc {} --help'", nameOf(request_.command)));
    if (request_.command == Command::Tune && request_.tune.sweeps.empty())
      reject(Diag::MissingArgument, {}, "nothing to tune; give --sweep NAME=VALUE,VALUE");
    if (!request_.traceFile.empty() || !request_.htmlFile.empty())
      trace();
    else if (request_.run.trace)
      reject(Diag::ConflictingOptions, {}, "--trace-cores and --trace-window need --trace or --html");
    if (!request_.htmlFile.empty()) {
      trace().detailed = true;
      // Unless cores were asked for, the whole run of a few says more than the start of all.
      trace().dropsCores = request_.traceFile.empty() && trace().cores == sim::TraceOptions().cores;
    }
    if (request_.run.timingOnly &&
        (!request_.outputFiles.empty() || !request_.dumpFiles.empty() || request_.run.findFirstNan))
      reject(Diag::ConflictingOptions, {},
             "--timing-only computes no results, so it cannot go with --out, --dump or --first-nan");
    if (request_.interpret && needsSimulator())
      reject(Diag::ConflictingOptions, {},
             "the interpreter counts no cycles, so --interpret cannot go with --report, --trace, --html, "
             "--timing-only, --jitter, --shared-links or --first-nan");
  }

private:
  bool needsSimulator() const {
    const sim::Options& run = request_.run;
    return !request_.reportFile.empty() || run.trace || run.timingOnly || run.jitter || run.sharedLinks ||
           run.findFirstNan;
  }

  sim::TraceOptions& trace() {
    return request_.run.trace ? *request_.run.trace : request_.run.trace.emplace();
  }

  Option output() {
    return text("-o,--output", "FILE", "Where to write; standard output by default", request_.output);
  }
  Option target() {
    return text("--target", "a4e|a4e-strict|a4e-gem5|FILE.json",
                "The machine; a4e by default. The vendor's target string works too", request_.target);
  }
  Option mesh() {
    return {"--mesh", "RxC", "Rows and columns of cores; the target's by default",
            [this](Text value) { request_.compile.mesh = parseMesh(value); }};
  }
  /// `runCommandLine` has acted on it already.
  static Option showKinds() {
    return {kShowKinds, "", "End each diagnostic with the name of its kind", [](Text) {}};
  }
  Option emit(const char* choices, const char* help) {
    return {"--emit", choices, help, [this](Text value) { emit_ = word<Emit>(value); }};
  }

  OptionGroup general() {
    return {"Options",
            {text("FILE", "FILE", "The input; - is standard input", request_.file),
             flag("-v,--verbose", "Log each stage, and what each pass decides", request_.verbose),
             {"--color", "auto|always|never", "Colour diagnostics; by default on a terminal",
              [this](Text value) { request_.colour = word<Colour>(value); }},
             showKinds()}};
  }

  OptionGroup emitting() {
    return {"Output",
            {output(), emit("asm|ir|json|dot", "Assembly (the default), IR, IR as JSON, or Graphviz graphs"),
             text("--stop-after", "PASS", "Emit the IR after this pass", request_.goal.stopAfter)}};
  }

  OptionGroup choosingPasses() {
    const auto add = [this](Text value) {
      for (Text name : splitAtCommas(value))
        passes_.push_back(name);
    };
    return {"Output",
            {output(),
             emit("ir|json", "IR (the default), or IR as JSON"),
             {"--passes", "A,B,C", "The passes to run, in this order", add},
             flag("--list-passes", "Name the passes and stop", request_.listPasses)}};
  }

  OptionGroup compiling() {
    CompileOptions& options = request_.compile;
    const auto define = [&options](Text value) {
      const Define given = assignment(value);
      std::erase_if(options.defines, [&](const Define& earlier) { return earlier.first == given.first; });
      options.defines.push_back(given);
    };
    return {"Compiling",
            {{"-O", "0|1|2", "0 is plain, 1 fuses and waits minimally, 2 (the default) also schedules",
              [&options](Text value) { options.optLevel = static_cast<int>(integer(value, 0, 2)); }},
             {"-D", "NAME=VALUE", "Override a const", define},
             {"-I", "DIR", "Also look for imports in this folder",
              [&options](Text value) { options.includeDirs.push_back(value); }},
             text("--kernel", "NAME", "The kernel, where the file has several", options.kernel),
             mesh(),
             target(),
             flag("--verify", "Verify the IR after each pass, and prove addresses and waits", options.verify),
             flag("--strict-bounds", "Fault when an access misses a non-empty shard entirely",
                  options.strictBounds),
             flag("--vendor-sync", "Drain and put barriers by the vendor's rules, as a baseline",
                  options.vendorSync)}};
  }

  OptionGroup inspecting() {
    const auto add = [this](Text value) {
      for (Text name : splitAtCommas(value))
        request_.compile.printAfter.push_back(name);
    };
    const auto remarks = [this](Text passes) {
      request_.compile.remarks = true;
      for (Text name : splitAtCommas(passes))
        request_.compile.remarkPasses.push_back(name);
    };
    return {"Inspecting the compiler",
            {{.names = "--remarks",
              .value = "",
              .help = "Explain each decision at its line; --remarks=PASS,... only those of some passes",
              .store = remarks,
              .mayHaveValue = true},
             {"--print-after", "PASS|all", "Print the IR after a pass, to standard error", add},
             flag("--time-passes", "Print the time of each stage", request_.timePasses)}};
  }

  Option input() {
    Option option =
        namedValues("--in", "[NAME=]FILE[:KEY]",
                    "A tensor's array, from .npy, .npz or safetensors; with no NAME, all that FILE has",
                    request_.inputFiles);
    option.store = [this, named = option.store](Text given) {
      // No tensor's name has a slash, and a word alone is more likely a name that lacks its file.
      const std::string name = given.substr(0, given.find('='));
      std::error_code ignored;
      if (name.find('/') != std::string::npos ||
          (name == given &&
           (given.find('.') != std::string::npos || given == "-" || std::filesystem::exists(given, ignored))))
        request_.checkpointFiles.push_back(given);
      else
        named(given);
    };
    return option;
  }

  OptionGroup feeding() {
    return {
        "Inputs",
        {input(),
         namedValues("--arg", "NAME=VALUE", "A scalar argument or a run-time size", request_.inputs.args),
         {"--seed", "N", "Fill the tensors not given: normal floats, integers from 1 to 7",
          [this](Text value) { request_.inputs.seed = integer(value, 0); }},
         {"--max-memory", "SIZE", "The most that tensors may take, as in 8G; 3/4 of the host's by default",
          [this](Text value) { request_.inputs.maxMemory = byteSize(value); }},
         {"--max-steps", "N", "Give up after this many steps of work, summed over cores",
          [this](Text value) { request_.tune.maxSteps = request_.run.maxSteps = integer(value, 1); }}}};
  }

  OptionGroup running() {
    return {
        "Running",
        {namedValues("--out", "NAME=FILE.npy", "Save a tensor's global array", request_.outputFiles),
         namedValues("--dump", "LABEL=FILE.npy", "Save what the prints with this label show",
                     request_.dumpFiles),
         text("--report", "FILE.json", "Save the cycles, unit use, waits and SRAM", request_.reportFile),
         text("--trace", "FILE.json", "Save a timeline that Perfetto opens", request_.traceFile),
         text("--html", "FILE", "Save a page with the timeline, SRAM, traffic and source", request_.htmlFile),
         {"--trace-cores", "0,2,4-7", "Trace only these cores",
          [this](Text value) { trace().cores = coreSet(value); }},
         {"--trace-window", "FROM:TO", "Trace only these cycles",
          [this](Text value) { readWindow(value, trace()); }},
         {"--print-cores", "0,2,4-7|none", "Show the print statements of only these cores",
          [this](Text value) { request_.printCores = coreSet(value); }},
         {"--jitter", "SEED", "Delay cores and land each command at a random legal moment",
          [this](Text value) { request_.run.jitter = integer(value, 0); }},
         {"--threads", "N", "Host threads for the arithmetic; one for each host core by default",
          [this](Text value) {
            request_.inputs.threads = static_cast<int>(integer(value, 1, limits::kThreads));
          }},
         flag("--shared-links", "Let the senders on a row or column share its bandwidth",
              request_.run.sharedLinks),
         flag("--first-nan", "Name the first op that made a NaN", request_.run.findFirstNan)}};
  }

  OptionGroup modes() {
    return {
        "Running",
        {flag("--timing-only", "Count the same cycles without the tile arithmetic", request_.run.timingOnly),
         flag("--interpret", "Use the reference interpreter instead", request_.interpret)}};
  }

  OptionGroup comparing() {
    return {"Comparing",
            {namedValues("--expect", "NAME=FILE.npy", "Compare an output with this array too",
                         request_.expectedFiles),
             {"--rtol", "X", "The difference allowed, relative to each float",
              [this](Text value) { request_.tolerance.rtol = tolerance(value); }},
             {"--atol", "X", "The difference allowed on top of that",
              [this](Text value) { request_.tolerance.atol = tolerance(value); }}}};
  }

  OptionGroup tuning() {
    const auto sweep = [this](Text value) {
      // The file may follow the sweeps.
      if (value.find('=') == std::string::npos && request_.file.empty()) {
        request_.file = value;
        return;
      }
      const auto [name, values] = assignment(value);
      request_.tune.sweeps.push_back({name, splitAtCommas(values)});
    };
    return {"Tuning",
            {{"--sweep", "NAME=A,B ...", "The values to try for a const", sweep, true},
             {"-j,--jobs", "N", "Trials at once; one for each host core by default",
              [this](Text value) {
                request_.tune.threads = static_cast<int>(integer(value, 1, limits::kThreads));
              }},
             output()}};
  }

  OptionGroup packing() {
    return {"Packing",
            {output(),
             {"--capacity", "N", "The bytes available; without it the height is minimised",
              [this](Text value) { request_.pack.capacity = integer(value, 0); }},
             {"--budget", "N", "The search's work; about 400 million take a second",
              [this](Text value) { request_.pack.budget = integer(value, 0); }},
             flag("--keep-offsets", "Leave each buffer that has an offset where it is",
                  request_.pack.keepOffsets)}};
  }

  Request& request_;
  std::optional<Emit> emit_;
  std::vector<std::string> passes_;
};

std::string overview() {
  std::string help = "A tile compiler and simulator for a mesh NPU.\n"
                     "Usage: ptoc [COMMAND] FILE [OPTIONS]\n\nCommands:\n";
  for (size_t i = 0; i < kSummaries.size(); ++i)
    help += fmt::format("  {:10}{}{}\n", kNames<Command>[i], kSummaries[i], i == 0 ? " (the default)" : "");
  return help +
         "\n'ptoc COMMAND --help' lists a command's options, and 'ptoc --version' gives the version.\n"
         "Exit status: 0 done, 1 input rejected, 2 wrong usage, 3 the run found a fault, 70 a bug in ptoc.\n";
}

/// For completion and other programs: a line of command, names and value for each option.
std::string optionList() {
  std::string list;
  for (size_t i = 0; i < kNames<Command>.size(); ++i) {
    Request request{.command = static_cast<Command>(i)};
    list += fmt::format("{}\t{}\t\n", kNames<Command>[i], kHelpNames);
    for (const OptionGroup& group : Syntax(request).groups())
      for (const Option& option : group.options)
        if (option.names[0] == '-')
          list += fmt::format("{}\t{}\t{}\n", kNames<Command>[i], option.names, option.value);
  }
  return list;
}

/// Takes the command's name out of `arguments`. Only `-v` may come before it.
Command takeCommand(std::vector<std::string>& arguments) {
  const auto first = std::find_if(arguments.begin(), arguments.end(),
                                  [](Text argument) { return argument != "-v" && argument != "--verbose"; });
  const std::optional<Command> command = first == arguments.end() ? std::nullopt : parseName<Command>(*first);
  if (command)
    arguments.erase(first);
  return command.value_or(Command::Compile);
}

} // namespace

std::optional<Request> parseRequest(std::vector<std::string> arguments, std::string& help) {
  if (arguments.empty())
    reject(Diag::MissingArgument, {}, "no input file; see 'ptoc --help'");
  if (arguments.size() == 2 && arguments[0] == "help")
    arguments = {arguments[1], "--help"};
  if (Text first = arguments[0]; first == "--help" || first == "-h" || first == "help")
    help = overview();
  else if (first == "--version")
    help = fmt::format("ptoc {}\n", version());
  else if (first == "--list-options")
    help = optionList();
  if (!help.empty())
    return std::nullopt;
  Request request{.command = takeCommand(arguments)};
  Syntax syntax(request);
  help = parseOptions({fmt::format("ptoc {}", nameOf(request.command)),
                       std::string(kSummaries[static_cast<size_t>(request.command)]), syntax.groups()},
                      arguments);
  if (!help.empty())
    return std::nullopt;
  syntax.finish();
  return request;
}

} // namespace ptoc::cli
