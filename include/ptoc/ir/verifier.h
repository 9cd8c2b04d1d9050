// Checks the IR's invariants.
#pragma once

#include "ptoc/ir/module.h"

namespace ptoc::ir {

/// Returns what is wrong, if anything is.
std::vector<Diagnostic> verify(const Module& module);

} // namespace ptoc::ir
