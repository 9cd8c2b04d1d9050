// Reads just enough of a program's text to move its lines around. It expects one statement a line.
#pragma once

#include <string>
#include <vector>

namespace ptoc::fuzz {

std::vector<std::string> splitAt(std::string_view text, char separator);
/// Each line with a newline after it.
std::string joinLines(const std::vector<std::string>& lines);
/// Each `%name` in order, repeats included.
std::vector<std::string> namesIn(std::string_view text);
/// The `%name` that a statement or a parameter defines; empty if none.
std::string definedBy(std::string_view line);
/// The names that `text` uses and does not define, once each.
std::vector<std::string> freeNames(std::string_view text);

} // namespace ptoc::fuzz
