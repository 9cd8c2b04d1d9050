// Rewrites of one loop, which leave the original as it was.
#pragma once

#include "ptoc/analysis/machine.h"
#include "ptoc/ir/builder.h"

namespace ptoc::passes {

/// Emits the loop with each `factor` of its trips as one. An op that cannot take in the trips is repeated.
/// With `deepens`, copies are repeated sooner than a multiply that accumulates; returns whether any were.
bool jam(const analysis::Machine& machine, ir::Builder& builder, ir::OpId loop, int64_t factor, bool deepens);

/// Emits the loop in rounds of `factor` trips, which keep their ops but share their transfers.
void emitInRounds(const analysis::Machine& machine, ir::Builder& builder, ir::OpId loop, int64_t factor);

/// Emits the loop with each trip in so many parts, or else nothing and returns false.
bool divideTrips(const analysis::Machine& machine, ir::Builder& builder, ir::OpId loop, int64_t parts);

/// Emits the statements that do the same on every trip, then the loop without them. Returns the first that
/// moved.
std::optional<SourceLoc> hoistInvariants(const analysis::Machine& machine, ir::Builder& builder,
                                         ir::OpId loop);

} // namespace ptoc::passes
