// How the scheduler gives up memory when a plan does not fit.
#pragma once

#include <array>

namespace ptoc::passes {

/// For each `Settings::squeeze`, the percentage of the free SRAM that a loop's slots may take.
inline constexpr std::array kSqueezePercent{100, 85, 60, 0};
inline constexpr int kMostSqueeze = kSqueezePercent.size() - 1;

} // namespace ptoc::passes
