// Runs passes by name.
#pragma once

#include "ptoc/passes/passes.h"

namespace ptoc::passes {

struct Pass {
  std::string_view name;
  std::string_view summary;
  void (*run)(ir::Module&, const Context&);
};

/// Every pass, in the pipeline's order.
std::span<const Pass> allPasses();
/// Null if there is none.
const Pass* findPass(std::string_view name);

struct PipelineOptions {
  /// The last pass to run; empty for all.
  std::string stopAfter;
  /// Verify the IR after each pass.
  bool verify = false;
  /// Sees the IR after each pass. Attempts that did not fit in SRAM are not shown.
  std::function<void(std::string_view pass, const ir::Module&)> afterPass;
  /// Hears the seconds that each pass took, in every attempt.
  std::function<void(std::string_view pass, double seconds)> onTime;
};

/// Runs the passes that follow `module.settings.after`. Where the tiles do not fit it tries plainer and
/// plainer forms of the program, down to that of `-O0`, and only then throws.
void runPipeline(ir::Module& module, const Context& context, const PipelineOptions& options);

/// Runs just these passes. Throws `Error` for a name that is unknown, or a pass that the IR is not ready for.
void runPasses(ir::Module& module, const Context& context, std::span<const std::string> names,
               const PipelineOptions& options);

/// Graphviz text: the dependences between ops, then the interference between tiles, of planned IR.
std::string drawGraphs(ir::Module& module, const Target& target);

/// The most bytes that are live at once in each SRAM space of planned IR: no plan can be lower.
std::array<int64_t, kSramSpaces.size()> liveBytes(ir::Module& module, const Target& target);

} // namespace ptoc::passes
