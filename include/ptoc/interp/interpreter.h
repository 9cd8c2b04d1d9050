// The reference interpreter: runs tile IR in program order, before or after any pass.
#pragma once

#include "ptoc/ir/module.h"
#include "ptoc/support/launch.h"
#include "ptoc/support/limits.h"

namespace ptoc::interp {

struct Options {
  /// Receives the text of each `print`.
  std::function<void(int core, std::string_view text)> print;
  int64_t maxSteps = limits::kSteps;
};

/// Returns every tensor's final global array, in the signature's order. Throws `Error` for a fault.
std::vector<Array> interpret(ir::Module& module, const Launch& launch, const Options& options = {});

} // namespace ptoc::interp
