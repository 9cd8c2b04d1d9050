// Decides where waits go.
#pragma once

#include "passes/sync/pending.h"

namespace ptoc::passes {

/// The waits of the finished program. They include those that were there already, which are to be dropped.
struct WaitPlan {
  SideTable<ir::Op, Waits> before;
  /// At the end of a block, by its last op.
  std::unordered_map<ir::OpId, Waits> after;
};

WaitPlan planWaits(ir::Module& module, const Target& target);

} // namespace ptoc::passes
