// Works out when each tile held a value, from the accesses of a run.
#include "ptoc/support/number.h"
#include "views/digest.h"

#include <algorithm>

namespace ptoc::views {
namespace {

/// Bounds the search among tiles that start at or below an access.
constexpr ptrdiff_t kMaxCandidates = 256;

/// Reads `# tile NAME SPACE ADDRESS BYTES line N`.
std::optional<Lifetime> parseTile(std::string_view line) {
  std::string_view rest = splitComment(line).comment;
  std::array<std::string_view, 7> words;
  for (std::string_view& word : words) {
    word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  }
  const auto number = [&](size_t i) {
    return std::clamp<int64_t>(readInteger(words[i]).value_or(0), 0, INT32_MAX);
  };
  const std::optional<Space> space = parseName<Space>(words[2]);
  if (words[0] != "tile" || !space)
    return std::nullopt;
  return Lifetime{words[1], static_cast<uint32_t>(number(6)), *space, number(3), number(4)};
}

class TileFinder {
public:
  explicit TileFinder(std::span<const std::string_view> assembly) {
    for (const std::string_view line : assembly)
      if (const std::optional<Lifetime> tile = parseTile(line))
        tiles_.emplace(std::pair(tile->space, tile->address), *tile);
  }

  /// Where tiles share bytes, takes the closest fit, and then the one made nearest above the access.
  Lifetime find(const sim::TraceAccess& access) const {
    const auto misfit = [&](const Lifetime& tile) {
      return std::pair(tile.bytes != access.bytes && tile.sourceLine != access.sourceLine,
                       access.sourceLine - tile.sourceLine);
    };
    const Lifetime* best = nullptr;
    auto at = tiles_.upper_bound({access.space, access.address});
    for (ptrdiff_t tried = 0; at != tiles_.begin() && tried < kMaxCandidates; ++tried) {
      const Lifetime& tile = (--at)->second;
      if (tile.space == access.space && access.address + access.bytes <= tile.address + tile.bytes &&
          (best == nullptr || misfit(tile) < misfit(*best)))
        best = &tile;
    }
    return best != nullptr ? *best : Lifetime{"", 0, access.space, access.address, access.bytes};
  }

private:
  std::multimap<std::pair<Space, int64_t>, Lifetime> tiles_;
};

} // namespace

std::vector<Lifetime> lifetimesOf(std::span<const std::string_view> assembly, const sim::Trace& trace) {
  std::vector<sim::TraceAccess> accesses = trace.accesses;
  std::stable_sort(accesses.begin(), accesses.end(),
                   [](const auto& a, const auto& b) { return a.start < b.start; });

  struct Current {
    size_t lifetime = 0;
    bool wasRead = false;
  };
  const TileFinder finder(assembly);
  std::map<std::tuple<Space, int64_t, int64_t, std::string_view>, Current> current;
  std::vector<Lifetime> lifetimes;
  for (const sim::TraceAccess& access : accesses) {
    const Lifetime tile = finder.find(access);
    const auto [at, isNew] = current.try_emplace({tile.space, tile.address, tile.bytes, tile.name});
    Current& state = at->second;
    // A write after the last read has ended starts a new value.
    if (isNew || (access.write && state.wasRead && access.start >= lifetimes[state.lifetime].end)) {
      state = {lifetimes.size(), false};
      lifetimes.push_back(tile);
      lifetimes.back().start = access.start;
    }
    state.wasRead |= !access.write;
    lifetimes[state.lifetime].end = std::max(lifetimes[state.lifetime].end, access.end);
  }
  return lifetimes;
}

} // namespace ptoc::views
