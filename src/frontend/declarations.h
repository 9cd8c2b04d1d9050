// What stands outside the blocks: the header of printed IR, consts, and a kernel's parameters.
#pragma once

#include "frontend/context.h"
#include "ptoc/frontend/frontend.h"

namespace ptoc::frontend {

/// Sets the module's settings and source name, and returns the mesh that the header names.
Mesh readHeader(Context& context, const Stmt& header);

void defineConstants(Context& context, const Options& options);

/// Builds the signature: its `int` and `f32` parameters come first, then the run-time sizes.
void defineParameters(Context& context, const Routine& kernel);

} // namespace ptoc::frontend
