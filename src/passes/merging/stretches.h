// Takes work out of the stretches of a loop that must run a trip at a time, so that it can merge.
#pragma once

#include "ptoc/analysis/machine.h"

namespace ptoc::passes {

/// A body that does the same.
ir::Block withShortStretches(const analysis::Machine& machine, ir::Op loop);

} // namespace ptoc::passes
