// Sets of addresses.
#pragma once

#include "sim/sorted_map.h"

#include <optional>
#include <span>
#include <vector>

namespace ptoc::sim {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
};

/// Sorted, and neither empty nor touching.
using Ranges = std::vector<Range>;
using RangeSpan = std::span<const Range>;

/// Sorts ranges and joins those that touch.
void normalize(Ranges& ranges);
std::optional<Range> firstOverlap(RangeSpan a, RangeSpan b);

class RangeSet {
public:
  void add(Range range) { addAll(RangeSpan(&range, 1)); }
  void addAll(RangeSpan ranges);
  void remove(Range range);
  /// The first part of `range` that is not in the set.
  std::optional<Range> firstMissing(Range range) { return firstMissingOf(RangeSpan(&range, 1)); }
  std::optional<Range> firstMissingOf(RangeSpan ranges);

private:
  /// The end of each range, by its beginning.
  SortedMap<int64_t> ranges_{INT64_MIN};
};

} // namespace ptoc::sim
