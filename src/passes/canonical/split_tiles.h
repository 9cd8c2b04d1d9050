// Gives each independent life of a tile a tile of its own.
#pragma once

#include "ptoc/ir/module.h"

namespace ptoc::passes {

/// `%t = alloc; for %i { copy -> %t; exp %t -> %y }` becomes `for %i { %t = alloc; copy -> %t; exp %t -> %y
/// }`.
void splitTiles(ir::Module& module);

} // namespace ptoc::passes
