// Takes the intermediate tiles of fused loops out of SRAM.
#pragma once

#include "passes/fusion/group.h"
#include "ptoc/passes/passes.h"

namespace ptoc::passes {

/// Recomputes a cheap result in each loop that reads it, where that beats storing it. Then it moves to
/// registers each result that nothing after its loop reads. `isLocal` tells the tiles that are dead after
/// `groups`.
void keepInRegisters(ir::Module& module, const Context& context, std::vector<Group>& groups,
                     const std::function<bool(ir::BufferId)>& isLocal);

} // namespace ptoc::passes
