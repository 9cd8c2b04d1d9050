// Works out when each tile held a value, from the accesses of a run.
#include "ptoc/support/number.h"
#include "views/digest.h"

#include <algorithm>
#include <utility>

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

/// A part of a tile that is used apart from the rest, such as one slot of a pipelined tile.
struct Region {
  Lifetime place;
  std::vector<sim::TraceAccess> accesses;
};

/// Groups the accesses of each tile that overlap.
std::vector<Region> regionsOf(const TileFinder& finder, std::vector<sim::TraceAccess> accesses) {
  std::sort(accesses.begin(), accesses.end(), [](const auto& a, const auto& b) {
    return std::tie(a.address, a.space, a.bytes, a.sourceLine) <
           std::tie(b.address, b.space, b.bytes, b.sourceLine);
  });
  std::vector<Region> regions;
  std::map<std::tuple<Space, std::string_view, uint32_t>, size_t> highest;
  for (const sim::TraceAccess& access : accesses) {
    const Lifetime tile = finder.find(access);
    const auto [at, isNew] = highest.try_emplace({tile.space, tile.name, tile.sourceLine});
    if (isNew || access.address >= regions[at->second].place.address + regions[at->second].place.bytes) {
      at->second = regions.size();
      regions.push_back({{tile.name, tile.sourceLine, tile.space, access.address}});
    }
    Region& region = regions[at->second];
    region.place.bytes = std::max(region.place.bytes, access.address + access.bytes - region.place.address);
    region.accesses.push_back(access);
  }
  return regions;
}

} // namespace

std::vector<Lifetime> lifetimesOf(std::span<const std::string_view> assembly, const sim::Trace& trace) {
  std::vector<Lifetime> lifetimes;
  for (Region& region : regionsOf(TileFinder(assembly), trace.accesses)) {
    std::sort(region.accesses.begin(), region.accesses.end(), [](const auto& a, const auto& b) {
      return std::tie(a.start, a.write, a.end) < std::tie(b.start, b.write, b.end);
    });
    bool isFirst = true, wasRead = false;
    for (const sim::TraceAccess& access : region.accesses) {
      // A write after the last read has ended starts a new value.
      if (std::exchange(isFirst, false) ||
          (access.write && wasRead && access.start >= lifetimes.back().end)) {
        lifetimes.push_back(region.place);
        lifetimes.back().start = access.start;
        wasRead = false;
      }
      wasRead |= !access.write;
      lifetimes.back().end = std::max(lifetimes.back().end, access.end);
    }
  }
  return lifetimes;
}

} // namespace ptoc::views
