// A rough forecast of the cycles that some statements will take once they are fused and pipelined.
#pragma once

#include "passes/scheduling/loop_graph.h"

namespace ptoc::passes {

struct Forecast {
  double cycles = 0;
  /// The largest share of a space's budget, or of a bank, that the tiles take.
  double fullness = 0;

  bool fits() const { return fullness <= 1; }
};

Forecast forecast(const analysis::Machine& machine, ir::Block block, const SpaceBytes& budget);

/// Whether the loop has only copies and vector ops, and a count that no data decides.
bool isStream(const ir::Module& module, const ir::Op& loop);

} // namespace ptoc::passes
