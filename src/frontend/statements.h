// Turns statements into ops, inlining calls.
#pragma once

#include "frontend/context.h"

namespace ptoc::frontend {

/// Logs the errors, and goes on after each.
ir::Block emitKernelBody(Context& context, std::span<const Stmt> body);

} // namespace ptoc::frontend
