// Register allocation.
#pragma once

#include "backend/code.h"

namespace ptoc::backend {

inline constexpr int64_t kSpillSlotBytes = 8;

/// Replaces each virtual register by the number of a real one, and returns the bytes of RSRAM that the
/// spilled ones take from `spillAddress` up.
int64_t allocateRegisters(Code& code, int64_t spillAddress);

} // namespace ptoc::backend
