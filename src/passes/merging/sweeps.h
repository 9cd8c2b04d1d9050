// Tables in RSRAM for the boxes of a tensor that a loop's trips sweep over.
#pragma once

#include "ptoc/analysis/machine.h"
#include "ptoc/ir/builder.h"

namespace ptoc::passes {

/// Emits one read for all the trips of each small or overlapping copy from a tensor, and then the loop.
/// Returns their places.
std::vector<SourceLoc> preloadBoxes(const analysis::Machine& machine, ir::Builder& builder, ir::OpId loop);

/// Whether it only streams, and has small boxes that cannot grow, since they stay, run backwards, overlap or
/// leave gaps.
bool needsTables(const analysis::Machine& machine, const ir::Op& loop);

/// Emits a loop of a known count, with one transfer before it or after it for each sweep of small boxes.
void emitThroughTables(const analysis::Machine& machine, ir::Builder& builder, const ir::Op& loop);

} // namespace ptoc::passes
