// Finds races by the ordering rules, whatever the timing was.
//
// Each agent (a unit or the scalar core of one core) counts epochs, and an access is stamped with its agent's
// current one. `su.sync` ends a unit's epoch, and a barrier ends the scalar core's. Each core knows, for
// every agent of the mesh, the last epoch that ended before the present; a barrier pools that knowledge. An
// earlier access is ordered before a new one exactly if the new one's core knows its epoch to have ended.
//
// Cores are run in an order that respects the barriers, so of two unordered accesses the second always finds
// the first, provided that each byte remembers its last write and each agent's last read since.
#pragma once

#include "ptoc/support/terms.h"
#include "sim/ranges.h"

#include <functional>

namespace ptoc::sim {

/// A `Unit`, or the scalar core.
using Agent = uint8_t;
inline constexpr Agent kScalarAgent = kUnits.size();
constexpr Agent agentOf(Unit unit) {
  return static_cast<Agent>(unit);
}

/// Who makes an access.
struct Actor {
  uint32_t site = 0;
  uint8_t core = 0;
  Agent agent = 0;
  /// For a write, its `Box::grid`.
  std::optional<uint16_t> grid;
};

struct Conflict {
  Range bytes;
  Actor other;
  bool otherWrites = false;
};

class RaceDetector {
public:
  explicit RaceDetector(int cores);

  /// Only a memory's own core reads it.
  std::optional<Conflict> read(Actor actor, Space space, RangeSpan ranges);
  std::optional<Conflict> write(Actor actor, int owner, Space space, RangeSpan ranges);
  void sync(int core, UnitSet units);
  void barrier(CoreSet members);

  /// Calls `visit` with the bytes and the last writer of each written part of `ranges`, in SRAM.
  void forEachWriter(int core, Space space, RangeSpan ranges,
                     const std::function<void(Range, const Actor&)>& visit);

private:
  static constexpr size_t kAgents = kScalarAgent + 1;
  static constexpr size_t kSpaces = kSramSpaces.size() + 1;
  using Epoch = uint32_t;
  /// Rounded up, so that pooling runs in SIMD lanes.
  using Epochs = std::array<Epoch, 8>;

  struct Read {
    Epoch epoch = 0;
    uint32_t site = 0;
  };
  /// The history of the bytes from its key up to the next key. Epoch 0 means never.
  struct History {
    Epoch writeEpoch = 0;
    Actor writer;
    /// Bit `i` is set if `reads[i]` is in use.
    uint8_t readers = 0;
    std::array<Read, kAgents> reads = {};
  };
  using Shadow = SortedMap<History>;

  Shadow& shadowOf(int core, Space space);
  /// Makes a segment start at `address`, and returns it. `hint` must not lie past it.
  static Shadow::Cursor splitAt(Shadow& shadow, Shadow::Cursor hint, int64_t address);
  Epochs& known(int core, int about) { return known_[core * cores_ + about]; }
  bool ordered(Actor earlier, Epoch epoch, Actor later);
  Epoch begin(Actor actor, Space space);
  void endEpoch(int core, Agent agent);

  int cores_;
  std::vector<Epochs> known_;
  std::vector<Shadow> shadows_;
  /// For each core, the units with an unfinished access to its DRAM.
  std::vector<UnitSet> usingDram_;
};

} // namespace ptoc::sim
