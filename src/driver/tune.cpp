// Times every combination of some consts, on all host cores.
#include "driver/guard.h"

#include "ptoc/support/cancellation.h"
#include "ptoc/support/workers.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <stop_token>

namespace ptoc {
namespace {

std::vector<Trial> combinationsOf(const std::vector<Sweep>& sweeps) {
  std::vector<Trial> trials(1);
  for (auto sweep = sweeps.begin(); sweep != sweeps.end(); ++sweep) {
    if (sweep->values.empty())
      reject(Diag::BadOptionValue, {}, fmt::format("the sweep of '{}' has no values", sweep->name));
    if (std::any_of(sweeps.begin(), sweep, [&](const Sweep& other) { return other.name == sweep->name; }))
      reject(Diag::BadOptionValue, {}, fmt::format("'{}' is swept twice", sweep->name));
    if (std::ssize(sweep->values) > limits::kTuneTrials / std::ssize(trials))
      reject(Diag::LimitExceeded, {},
             fmt::format("the sweeps pass the limit of {} combinations", limits::kTuneTrials));
    std::vector<Trial> extended;
    for (const Trial& trial : trials)
      for (const std::string& value : sweep->values)
        extended.emplace_back(trial).defines.emplace_back(sweep->name, value);
    trials = std::move(extended);
  }
  return trials;
}

/// A swept const takes the place of a fixed one of the same name.
CompileOptions optionsFor(const Trial& trial, CompileOptions options, const std::stop_token& stop) {
  options.stop = stop;
  for (const Define& swept : trial.defines) {
    std::erase_if(options.defines, [&](const Define& fixed) { return fixed.first == swept.first; });
    options.defines.push_back(swept);
  }
  return options;
}

} // namespace

Result<std::vector<Trial>> Compiler::tune(const Source& source, const Inputs& inputs,
                                          const CompileOptions& options,
                                          const TuneOptions& tuneOptions) const {
  const auto measure = [&](const Trial& trial, const std::stop_token& stop) -> Result<sim::Report> {
    Result<sim::Program> program = build(source, optionsFor(trial, options, stop));
    if (!program)
      return {program.status, std::move(program.diagnostics)};
    Result<Run> timing =
        run(program.value, inputs, {.timingOnly = true, .maxSteps = tuneOptions.maxSteps, .stop = stop});
    return {timing.status, std::move(timing.diagnostics), std::move(timing.value.report)};
  };
  return driver::guarded(source.name, {options.stop, tuneOptions.stop}, [&](driver::Diagnostics&) {
    std::vector<Trial> trials = combinationsOf(tuneOptions.sweeps);
    // Each trial is a call of its own, and takes one token.
    std::stop_source either;
    const auto stopTrials = [&] { either.request_stop(); };
    const std::stop_callback onCompileStop(options.stop, stopTrials);
    const std::stop_callback onTuneStop(tuneOptions.stop, stopTrials);
    std::mutex reporting;
    size_t done = 0;
    Workers(tuneOptions.threads).forEach(std::ssize(trials), [&](int64_t index) {
      if (!either.stop_requested())
        trials[index].outcome = measure(trials[index], either.get_token());
      const std::lock_guard lock(reporting);
      if (tuneOptions.onTrial && !either.stop_requested())
        tuneOptions.onTrial(trials[index], ++done, trials.size());
    });
    pollCancellation();
    const auto cycles = [](const Trial& trial) {
      return trial.outcome ? trial.outcome.value.cycles : INT64_MAX;
    };
    std::stable_sort(trials.begin(), trials.end(),
                     [&](const Trial& a, const Trial& b) { return cycles(a) < cycles(b); });
    return trials;
  });
}

} // namespace ptoc
