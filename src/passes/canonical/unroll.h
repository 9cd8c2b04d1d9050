// Unrolls short loops of element-wise ops, so that their trips can fuse.
#pragma once

#include "ptoc/passes/passes.h"

namespace ptoc::passes {

/// `for %k = 0 to 2 { add %y, %x[%k] -> %y }` becomes `add %y, %x[0] -> %y; add %y, %x[1] -> %y`.
void unrollShortLoops(ir::Module& module, const Context& context);

} // namespace ptoc::passes
