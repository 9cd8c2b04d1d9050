// Sets of addresses.
#include "sim/ranges.h"

#include <algorithm>

namespace ptoc::sim {

void normalize(Ranges& ranges) {
  const auto earlier = [](Range a, Range b) { return a.begin < b.begin; };
  if (!std::is_sorted(ranges.begin(), ranges.end(), earlier))
    std::sort(ranges.begin(), ranges.end(), earlier);
  size_t kept = 0;
  for (const Range range : ranges)
    if (kept > 0 && range.begin <= ranges[kept - 1].end)
      ranges[kept - 1].end = std::max(ranges[kept - 1].end, range.end);
    else
      ranges[kept++] = range;
  ranges.resize(kept);
}

std::optional<Range> firstOverlap(RangeSpan a, RangeSpan b) {
  for (size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    if (a[i].overlaps(b[j]))
      return Range{std::max(a[i].begin, b[j].begin), std::min(a[i].end, b[j].end)};
    ++(a[i].end <= b[j].begin ? i : j);
  }
  return std::nullopt;
}

void RangeSet::addAll(RangeSpan ranges) {
  auto holder = ranges_.begin();
  for (const Range range : ranges) {
    const auto next = ranges_.above(holder, range.begin);
    holder = next.previous()->value >= range.begin ? next.previous()
                                                   : ranges_.insert(next, range.begin, range.end);
    int64_t& end = holder->value;
    end = std::max(end, range.end);
    auto kept = holder.next();
    for (; kept->key <= end; kept = kept.next())
      end = std::max(end, kept->value);
    holder = ranges_.erase(holder.next(), kept).previous();
  }
}

void RangeSet::remove(Range range) {
  add(range);
  auto holder = ranges_.above(ranges_.begin(), range.begin).previous();
  if (holder->value > range.end)
    holder = ranges_.insert(holder.next(), range.end, holder->value).previous();
  if (holder->key < range.begin)
    holder->value = range.begin;
  else
    ranges_.erase(holder, holder.next());
}

std::optional<Range> RangeSet::firstMissingOf(RangeSpan ranges) {
  auto next = ranges_.begin();
  int64_t heldTo = INT64_MIN;
  for (const Range range : ranges) {
    if (range.end <= heldTo)
      continue;
    next = ranges_.above(next, range.begin);
    heldTo = std::max(range.begin, next.previous()->value);
    if (heldTo < range.end)
      return Range{heldTo, std::min(range.end, next->key)};
  }
  return std::nullopt;
}

} // namespace ptoc::sim
