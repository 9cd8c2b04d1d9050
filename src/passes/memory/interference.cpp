// The interference graph, and first fit over it.
#include "passes/memory/interference.h"

#include "ptoc/support/terms.h"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/range/iterator_range_core.hpp>
#include <numeric>

namespace ptoc::passes {

using packing::Item;

namespace {

template <class Key>
std::vector<size_t> sortedBy(std::span<const Item> items, Key&& key) {
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return key(items[a]) < key(items[b]); });
  return order;
}

} // namespace

std::vector<std::pair<size_t, size_t>> interferingPairs(std::span<const Item> items, size_t most) {
  std::vector<std::pair<size_t, size_t>> pairs;
  std::vector<size_t> live;
  for (const size_t item : sortedBy(items, [](const Item& item) { return item.lower; })) {
    std::erase_if(live, [&](size_t other) { return items[other].upper <= items[item].lower; });
    for (const size_t other : live) {
      if (pairs.size() == most)
        return pairs;
      pairs.emplace_back(other, item);
    }
    live.push_back(item);
  }
  return pairs;
}

std::optional<std::vector<int64_t>> firstFit(std::span<const Item> items, std::span<const size_t> leaders,
                                             int64_t capacity) {
  const size_t mostEdges = 16 * items.size() + 10'000;
  std::vector<std::pair<size_t, size_t>> edges = interferingPairs(items, mostEdges);
  if (edges.size() == mostEdges)
    return std::nullopt;
  // Each edge points from the item that is placed later to the one that it must avoid.
  for (auto& [from, to] : edges) {
    from = leaders[from];
    to = leaders[to];
    if (std::pair(-items[from].size, from) < std::pair(-items[to].size, to))
      std::swap(from, to);
  }
  const boost::compressed_sparse_row_graph<> graph(boost::edges_are_unsorted_multi_pass, edges.begin(),
                                                   edges.end(), items.size());

  std::vector<int64_t> offsets(items.size());
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t item : sortedBy(items, [](const Item& item) { return -item.size; })) {
    taken.clear();
    for (const size_t other : boost::make_iterator_range(boost::adjacent_vertices(item, graph)))
      taken.emplace_back(offsets[other], offsets[other] + items[other].size);
    std::sort(taken.begin(), taken.end());
    int64_t& offset = offsets[item] = offsets[leaders[item]];
    for (const auto& [first, end] : taken)
      if (offset + items[item].size > first)
        offset = std::max(offset, roundUp(end, items[item].alignment));
    if (offset + items[item].size > capacity)
      return std::nullopt;
  }
  return offsets;
}

} // namespace ptoc::passes
