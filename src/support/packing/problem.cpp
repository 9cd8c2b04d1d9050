// Turns the caller's items into independent problems over sections.
#include "support/packing/problem.h"

#include <numeric>
#include <tuple>

namespace ptoc::packing {
namespace {

bool occupies(const Item& item) {
  return item.size > 0 && item.lower < item.upper;
}

/// An item's start or end. At one time the ends come first.
struct Event {
  int64_t time;
  bool starts;
  int item;

  auto operator<=>(const Event&) const = default;
};

std::vector<Event> eventsOf(std::span<const Item> items) {
  std::vector<Event> events;
  for (int item = 0; item < std::ssize(items); ++item)
    if (occupies(items[item])) {
      events.push_back({items[item].lower, true, item});
      events.push_back({items[item].upper, false, item});
    }
  std::sort(events.begin(), events.end());
  return events;
}

/// The order depends on the buffers alone, so shuffling the items does not change the search.
void sortBuffers(std::vector<Buffer>& buffers) {
  const auto key = [](const Buffer& b) {
    return std::tie(b.span.begin, b.span.end, b.size, b.alignment, b.item);
  };
  std::sort(buffers.begin(), buffers.end(),
            [&](const Buffer& a, const Buffer& b) { return key(a) < key(b); });
}

} // namespace

Peak peakLoad(std::span<const Item> items) {
  Peak peak;
  int64_t bytes = 0;
  for (const Event& event : eventsOf(items)) {
    const int64_t size = items[event.item].size;
    if (__builtin_add_overflow(bytes, event.starts ? size : -size, &bytes))
      return {event.time, INT64_MAX};
    if (bytes > peak.bytes)
      peak = {event.time, bytes};
  }
  return peak;
}

int64_t granuleOf(std::span<const Item> items) {
  int64_t granule = 0;
  for (const Item& item : items)
    granule = std::gcd(granule, item.size);
  granule = std::max<int64_t>(granule, 1);
  // Each alignment must divide the granule or be a multiple of it.
  for (int64_t before = 0; before != granule;) {
    before = granule;
    for (const Item& item : items)
      if (granule % item.alignment != 0)
        granule = std::gcd(granule, item.alignment);
  }
  return granule;
}

std::vector<Problem> splitInTime(std::span<const Item> items, int64_t granule) {
  std::vector<Problem> problems;
  std::vector<int> firstSection(items.size());
  int live = 0;
  bool growing = false;
  for (const auto [time, starts, index] : eventsOf(items)) {
    if (live == 0)
      problems.emplace_back();
    Problem& problem = problems.back();
    // Only a start that follows an end opens a section: any other would hold a subset of its neighbour.
    problem.sections += starts && !growing ? 1 : 0;
    growing = starts;
    live += starts ? 1 : -1;
    if (starts) {
      firstSection[index] = problem.sections - 1;
      continue;
    }
    const Item& item = items[index];
    const Span span{firstSection[index], problem.sections};
    problem.buffers.push_back({span, item.size / granule, ceilDiv(item.alignment, granule), index});
    problem.cells += span.width();
  }
  for (Problem& problem : problems)
    sortBuffers(problem.buffers);
  return problems;
}

int64_t heightOf(const Problem& problem, const Offsets& offsets) {
  int64_t height = 0;
  for (size_t i = 0; i < offsets.size(); ++i)
    height = std::max(height, offsets[i] + problem.buffers[i].size);
  return height;
}

} // namespace ptoc::packing
