// A loop's body as the scheduler sees it: statements, the dependences between them, and the tiles of one
// trip.
#pragma once

#include "passes/scheduling/timing.h"

#include <variant>

namespace ptoc::passes {

using SpaceBytes = std::array<int64_t, kSramSpaces.size()>;

/// The units of a `sync`, and `kBarrierBit` if a barrier follows it.
using WaitBits = uint8_t;
inline constexpr WaitBits kBarrierBit = 0x80;

struct LoopGraph {
  /// Sets of nodes are 64-bit masks.
  static constexpr size_t kMostNodes = 64;

  /// One statement; a whole `if` or inner loop counts as one.
  struct Node {
    /// The `load`s whose values it uses. Each stage repeats them, so no scalar is carried between trips.
    std::vector<ir::OpId> loads;
    /// Whether the loop changes none of the tiles that they read.
    bool loadsAreSafe = true;
    std::vector<ir::OpId> ops;
    Timing timing;
    /// The tiles declared inside it.
    SpaceBytes scratch{};
    /// Whether running it late saves more SRAM than it costs.
    bool prefersLate = false;
    /// Whether it is the steady state of an inner pipeline.
    bool isPipeline = false;
    /// How many of `hints` stand before it.
    size_t hintsBefore = 0;
  };

  /// `to`, `distance` trips later, must follow `from`, a `sync` of `units`, and perhaps a barrier.
  struct Edge {
    uint8_t from = 0;
    uint8_t to = 0;
    uint8_t distance = 0;
    UnitSet units = 0;
    bool barrier = false;

    WaitBits waits() const { return units | (barrier ? kBarrierBit : 0); }
  };

  /// A tile that is new on each trip, and so may have several slots.
  struct Tile {
    ir::BufferId buffer;
    Space space = Space::Rsram;
    int64_t bytes = 0;
    uint64_t users = 0;
    bool receivesMulticast = false;
    /// From its last uses to the first uses of the next trip that shares the slot.
    std::vector<Edge> reuse;
  };

  /// In program order, which every edge of distance 0 follows.
  std::vector<Node> nodes;
  /// Sorted by `from`.
  std::vector<Edge> edges;
  std::vector<Tile> tiles;
  /// The waits in the ramps of inner pipelines, in order.
  std::vector<WaitBits> hints;
  /// One barrier of this kind serves every multicast of the body.
  Direction barrierDir = Direction::All;
  CoreSet barrierCores = 0;
};

/// The graph, or why the loop cannot have one.
std::variant<LoopGraph, std::string> buildLoopGraph(ir::Module& module, const Target& target,
                                                    Estimator& estimator, const ir::Op& loop);

} // namespace ptoc::passes
