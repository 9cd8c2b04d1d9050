// The interference graph: an edge joins two buffers that are live at once.
#pragma once

#include "ptoc/support/packing.h"

namespace ptoc::passes {

/// Places the largest first, each at the lowest offset that its neighbours leave free. Gives nothing if that
/// passes `capacity`, or if the graph would be too dense to build in linear time. A buffer with holes in its
/// life is several items, whose entries in `leaders` all name the first of them; they get one offset.
std::optional<std::vector<int64_t>> firstFit(std::span<const packing::Item> items,
                                             std::span<const size_t> leaders, int64_t capacity);

/// A buffer that must not share bytes during `item`, and should not during `wanted`, which includes that.
struct SoftItem {
  packing::Item item;
  packing::Item wanted;
  /// The depth of the deepest loop that uses it.
  int heat = 0;
};

/// Places the hottest first, each at the lowest of the offsets where its sharing would cost the fewest waits.
std::optional<std::vector<int64_t>> gentlestFit(std::span<const SoftItem> items, int64_t capacity);

/// Each pair of items that interfere, once.
std::vector<std::pair<size_t, size_t>> interferingPairs(std::span<const packing::Item> items, size_t most);

} // namespace ptoc::passes
