// Random programs that are valid by construction.
#pragma once

#include <cstdint>
#include <string>

namespace ptoc::fuzz {

/// The text of a case (see case.h). A seed gives the same text under any one compiler.
std::string generate(uint64_t seed);

} // namespace ptoc::fuzz
