// Best fit in time order, and first fit in order of size.
#include "support/packing/greedy.h"

#include <map>
#include <numeric>
#include <queue>
#include <set>

namespace ptoc::packing {
namespace {

/// The free ranges of an address space that has no end.
class FreeList {
public:
  FreeList() { insert(0, INT64_MAX); }

  int64_t take(const Buffer& buffer) {
    auto gap = bySize_.lower_bound({buffer.size, 0});
    if (gap->first < buffer.size + buffer.paddingAt(gap->second))
      gap = bySize_.lower_bound({buffer.size + buffer.alignment - 1, 0});
    const auto [size, begin] = *gap;
    const int64_t offset = begin + buffer.paddingAt(begin);
    erase(byOffset_.find(begin));
    insert(begin, offset);
    insert(offset + buffer.size, begin + size);
    return offset;
  }

  void release(int64_t begin, int64_t end) {
    if (const auto above = byOffset_.find(end); above != byOffset_.end()) {
      end = above->second;
      erase(above);
    }
    if (const auto next = byOffset_.lower_bound(begin); next != byOffset_.begin())
      if (const auto below = std::prev(next); below->second == begin) {
        begin = below->first;
        erase(below);
      }
    insert(begin, end);
  }

private:
  void insert(int64_t begin, int64_t end) {
    if (begin == end)
      return;
    byOffset_.emplace(begin, end);
    bySize_.emplace(end - begin, begin);
  }
  void erase(std::map<int64_t, int64_t>::iterator gap) {
    bySize_.erase({gap->second - gap->first, gap->first});
    byOffset_.erase(gap);
  }

  std::map<int64_t, int64_t> byOffset_;
  std::set<std::pair<int64_t, int64_t>> bySize_;
};

using Range = std::pair<int64_t, int64_t>;

/// The lowest offset from `offset` on at which `buffer` misses the sorted ranges `taken`.
int64_t skipTaken(const std::vector<Range>& taken, const Buffer& buffer, int64_t offset, int64_t& work) {
  for (const auto& [begin, end] : taken) {
    ++work;
    if (begin >= offset + buffer.size)
      break;
    if (end > offset)
      offset = end + buffer.paddingAt(end);
  }
  return offset;
}

/// Ranges that touch are joined, which keeps the lists short.
void markTaken(std::vector<Range>& taken, Range range) {
  auto next = std::lower_bound(taken.begin(), taken.end(), range);
  if (next != taken.end() && next->first == range.second) {
    range.second = next->second;
    next = taken.erase(next);
  }
  if (next != taken.begin() && std::prev(next)->second == range.first)
    std::prev(next)->second = range.second;
  else
    taken.insert(next, range);
}

} // namespace

Offsets packInTimeOrder(const Problem& problem) {
  const std::vector<Buffer>& buffers = problem.buffers;
  Offsets offsets(buffers.size());
  FreeList free;
  using Ending = std::pair<int, size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> live;
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (; !live.empty() && live.top().first <= buffers[i].span.begin; live.pop()) {
      const size_t ended = live.top().second;
      free.release(offsets[ended], offsets[ended] + buffers[ended].size);
    }
    offsets[i] = free.take(buffers[i]);
    live.emplace(buffers[i].span.end, i);
  }
  return offsets;
}

std::optional<Offsets> packLargestFirst(const Problem& problem) {
  constexpr int64_t kWorkPerBuffer = 2000;
  const std::vector<Buffer>& buffers = problem.buffers;
  const int64_t workLimit = kWorkPerBuffer * std::ssize(buffers);
  if (problem.cells > std::min(kMaxCells, workLimit / 4))
    return std::nullopt;
  std::vector<int> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return buffers[a].size > buffers[b].size; });

  Offsets offsets(buffers.size());
  std::vector<std::vector<Range>> taken(problem.sections);
  int64_t work = 0;
  for (const int index : order) {
    const Buffer& buffer = buffers[index];
    const Span span = buffer.span;
    int64_t& offset = offsets[index];
    // Go round the sections until all of them accept the offset.
    for (int section = span.begin, agreed = 0; agreed < span.width();) {
      const int64_t next = skipTaken(taken[section], buffer, offset, work);
      agreed = next == offset ? agreed + 1 : 1;
      offset = next;
      section = section + 1 == span.end ? span.begin : section + 1;
    }
    if (work > workLimit)
      return std::nullopt;
    for (int section = span.begin; section < span.end; ++section)
      markTaken(taken[section], {offset, offset + buffer.size});
  }
  return offsets;
}

} // namespace ptoc::packing
