// Proves finished tile IR free of races and of overlap between live tiles. It shares no code with the passes.
#pragma once

#include "ptoc/ir/module.h"
#include "ptoc/target/target.h"

namespace ptoc::checker {

/// Takes the IR after `insert-sync`. Returns what could not be proved; nothing means that all is.
std::vector<Diagnostic> check(ir::Module& module, const Target& target);

} // namespace ptoc::checker
