// Turns a statement of the op table into an op.
#pragma once

#include "frontend/context.h"

namespace ptoc::frontend {

/// Returns the new tile, if the statement makes one.
Place emitOperation(Context& context, const Stmt& stmt);

} // namespace ptoc::frontend
