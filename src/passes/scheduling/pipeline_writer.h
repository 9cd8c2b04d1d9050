// Writes out a loop under a schedule.
#pragma once

#include "passes/scheduling/evaluator.h"
#include "ptoc/ir/builder.h"

namespace ptoc::passes {

/// Emits the ramp up, a loop for the steady state, and the ramp down. The ramps are straight code in which
/// each node has its own guard, so any trip count is right, and an enclosing loop can overlap one's end with
/// the next one's start.
void writePipeline(ir::Builder& builder, const ir::Op& loop, const LoopGraph& graph,
                   const Schedule& schedule);

} // namespace ptoc::passes
