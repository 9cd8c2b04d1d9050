// The exact search.
#pragma once

#include "support/packing/problem.h"

namespace ptoc::packing {

/// Looks for a packing within `capacity`, stores it in `offsets`, and takes its work from `budget`.
Outcome search(const Problem& problem, int64_t capacity, int64_t& budget, Offsets& offsets);

} // namespace ptoc::packing
