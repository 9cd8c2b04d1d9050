// Shows a simulated run to its author. docs/simulator.md describes each view.
#pragma once

#include "ptoc/sim/simulator.h"

namespace ptoc::views {

/// A few lines for a terminal: cycles, each unit's share, the longest waits and peak SRAM.
std::string summaryText(const sim::Program& program, const sim::Report& report);
std::string reportJson(const sim::Program& program, const sim::Report& report);

/// The Chrome trace format. The run needs `sim::Options::trace`.
std::string chromeTrace(const sim::Program& program, const sim::Report& report);
/// One page that needs no network. The run needs `sim::Options::trace`; `source` may be empty.
std::string htmlPage(const sim::Program& program, const sim::Report& report, std::string_view source);

} // namespace ptoc::views
