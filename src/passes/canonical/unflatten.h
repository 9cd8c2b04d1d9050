// Gives back the nest that an author flattened into one loop over the numbers of blocks.
#pragma once

#include "ptoc/passes/passes.h"

namespace ptoc::passes {

/// `for %t = 0 to 64 { copy %X[%t / 8, %t mod 8] }` becomes two loops of 8 trips, in the same order.
void unflattenLoops(ir::Module& module, const Context& context);

} // namespace ptoc::passes
