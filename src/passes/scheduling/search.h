// Searches the orders of a loop's body for the fastest that fits.
#pragma once

#include "passes/scheduling/evaluator.h"

namespace ptoc::passes {

/// The estimated cycles of the loop as it is written, waiting just before each use.
int64_t writtenCycles(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal);

/// Tries about `effort` orders. Gives nothing if none of them fits the goal's budget.
std::optional<Schedule> searchSchedule(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal,
                                       int effort);

} // namespace ptoc::passes
