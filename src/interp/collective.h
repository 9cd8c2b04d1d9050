// The ops that several cores do together.
#pragma once

#include "interp/core.h"

namespace ptoc::interp {

/// The cores that must reach `op` before `core` can pass it.
CoreSet groupOf(const ir::Module& module, const ir::Op& op, int core);

/// Does `op` on its whole group, given in core order. Every source is read before anything is written.
void runCollective(const ir::Module& module, const ir::Op& op, std::span<Core* const> group);

} // namespace ptoc::interp
