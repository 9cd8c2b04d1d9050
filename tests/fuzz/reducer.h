// Shrinks a failing case.
#pragma once

#include <functional>
#include <string>

namespace ptoc::fuzz {

/// Removes statements, blocks, parameters, settings and cores for as long as `stillFails` holds.
/// It expects one statement or parameter a line. Most of the texts that it tries are not valid programs.
std::string reduce(const std::string& text, const std::function<bool(const std::string&)>& stillFails);

} // namespace ptoc::fuzz
