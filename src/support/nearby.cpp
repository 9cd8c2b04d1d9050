// Places, with only what sets them apart.
#include "ptoc/support/nearby.h"

#include <fmt/format.h>

namespace ptoc {

std::string fileBeside(const Frames& frames, const std::string& mainFile, SourceLoc loc, SourceLoc known) {
  const auto pathOf = [&](SourceLoc place) -> std::string_view {
    return frames.of(place).file.empty() ? mainFile : frames.of(place).file;
  };
  const auto baseOf = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  const std::string_view path = pathOf(loc), other = pathOf(known);
  return std::string(path == other ? "" : baseOf(path) == baseOf(other) ? path : baseOf(path));
}

std::string describeBeside(const Frames& frames, const std::string& mainFile, SourceLoc loc,
                           SourceLoc known) {
  if (loc.frame == known.frame)
    return "line " + std::to_string(loc.line);
  const auto lineOf = [&](SourceLoc place, SourceLoc beside) {
    const std::string file = fileBeside(frames, mainFile, place, beside);
    return fmt::format("line {}{}{}", place.line, file.empty() ? "" : " of ", file);
  };
  const SourceLoc call = frames.of(loc).call;
  if (call.line == 0)
    return lineOf(loc, known);
  return fmt::format("{} (called from {})", lineOf(loc, known), lineOf(call, loc));
}

} // namespace ptoc
