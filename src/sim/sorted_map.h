// A map from addresses that is mostly walked in order. Its entries lie side by side in short chunks, which is
// several times as fast as a node for each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace ptoc::sim {

/// It always has an entry at each end of the 64-bit range, so every address has one on either side. A change
/// spoils all cursors but the one that it returns.
template <class Value>
class SortedMap {
  struct Entry {
    int64_t key;
    Value value;
  };
  /// A chunk's key is above all the entries before it, and above none of its own. No chunk is empty.
  using Chunks = std::map<int64_t, std::vector<Entry>>;

public:
  struct Cursor {
    Chunks::iterator chunk;
    size_t index = 0;

    Entry* operator->() const { return &chunk->second[index]; }
    Cursor next() const {
      return index + 1 < chunk->second.size() ? Cursor{chunk, index + 1} : Cursor{std::next(chunk), 0};
    }
    Cursor previous() const {
      return index > 0 ? Cursor{chunk, index - 1}
                       : Cursor{std::prev(chunk), std::prev(chunk)->second.size() - 1};
    }
    bool operator==(const Cursor&) const = default;
  };

  explicit SortedMap(Value ends = {}) : chunks_{{INT64_MIN, {{INT64_MIN, ends}, {INT64_MAX, ends}}}} {}

  Cursor begin() { return {chunks_.begin(), 0}; }

  /// The first entry above `key`. `hint` must not lie past it, and is mostly a step or two short.
  Cursor above(Cursor hint, int64_t key) {
    if (hint.chunk->second.back().key <= key)
      hint = {std::prev(chunks_.upper_bound(key)), 0};
    const std::vector<Entry>& entries = hint.chunk->second;
    while (hint.index < entries.size() && entries[hint.index].key <= key)
      ++hint.index;
    return hint.index < entries.size() ? hint : Cursor{std::next(hint.chunk), 0};
  }

  /// `at` is the first entry above `key`. Returns the new one.
  Cursor insert(Cursor at, int64_t key, Value value) {
    if (key < at.chunk->first) {
      at = at.previous();
      ++at.index;
    }
    std::vector<Entry>& entries = at.chunk->second;
    entries.insert(entries.begin() + at.index, {key, value});
    if (entries.size() < 2 * kHalfChunk)
      return at;
    const auto upper = chunks_.emplace_hint(std::next(at.chunk), entries[kHalfChunk].key,
                                            std::vector(entries.begin() + kHalfChunk, entries.end()));
    entries.resize(kHalfChunk);
    return at.index < kHalfChunk ? at : Cursor{upper, at.index - kHalfChunk};
  }

  /// Returns `end`, which stays.
  Cursor erase(Cursor first, Cursor end) {
    if (first.chunk != end.chunk) {
      first.chunk->second.resize(first.index);
      chunks_.erase(first.index == 0 ? first.chunk : std::next(first.chunk), end.chunk);
      first = {end.chunk, 0};
    }
    std::vector<Entry>& entries = first.chunk->second;
    entries.erase(entries.begin() + first.index, entries.begin() + end.index);
    return first;
  }

private:
  static constexpr size_t kHalfChunk = 16;

  Chunks chunks_;
};

} // namespace ptoc::sim
