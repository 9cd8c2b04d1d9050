// From finished tile IR to assembly.
#pragma once

#include "ptoc/ir/module.h"
#include "ptoc/target/target.h"

namespace ptoc::backend {

struct Output {
  /// Empty if the spilled registers do not fit above the tiles: plan again with `Settings::spillBytes`.
  std::string assembly;
  int64_t spillBytes = 0;
};

/// Takes the IR after `insert-sync`.
Output emitAssembly(ir::Module& module, const Target& target);

} // namespace ptoc::backend
