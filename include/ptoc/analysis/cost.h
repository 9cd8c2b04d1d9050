// Estimates of how long ops take.
#pragma once

#include "ptoc/ir/module.h"
#include "ptoc/target/target.h"

namespace ptoc::analysis {

/// What a native vector op adds to its loop's weight, loads and stores aside.
int64_t arithmeticWeight(const ir::Module& module, const Target& target, const ir::Op& op);
/// The weight of the loop that these ops form.
int64_t loopWeight(const ir::Module& module, const Target& target, ir::Block ops);
/// The number of elements in a box when its run-time lengths are at their largest, saturating.
int64_t mostElements(const ir::Module& module, ir::Ref ref);
/// The cycles for which a placed, native op keeps its unit busy; 0 if it has none.
int64_t busyCycles(const ir::Module& module, const Target& target, ir::OpId id);

} // namespace ptoc::analysis
