// Sets of addresses.
#pragma once

#include <cstdint>
#include <map>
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
  void add(Range range);
  void remove(Range range);
  /// The first part of `range` that is not in the set.
  std::optional<Range> firstMissing(Range range) const;

private:
  /// The end of each range, by its beginning.
  std::map<int64_t, int64_t> ranges_;
};

} // namespace ptoc::sim
