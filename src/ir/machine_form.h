// What the machine's units demand of an op that is ready for the back end.
#pragma once

#include "ptoc/ir/module.h"

namespace ptoc::ir {

/// Throws `Error` if the op's unit cannot do it, or cannot reach an operand in its space and layout. The
/// routes of transfers depend on the target, and are not judged here.
void checkMachineForm(const Module& module, const Op& op);

} // namespace ptoc::ir
