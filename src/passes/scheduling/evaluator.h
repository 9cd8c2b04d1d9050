// A schedule is a cyclic order of a loop's nodes with waits between them. Everything else follows from that:
// a node's stage is the first in which the waits order it after all it depends on, and a tile has as many
// slots as it takes for the waits to free one before it is written again.
#pragma once

#include "passes/scheduling/loop_graph.h"

namespace ptoc::passes {

struct Order {
  struct Step {
    uint8_t node = 0;
    /// What comes before the node.
    WaitBits waits = 0;
  };
  InlineVector<Step, LoopGraph::kMostNodes> steps;
};

struct Schedule {
  Order order;
  /// By node. In trip `t` of the pipeline a node works on trip `t - stage` of the loop.
  std::array<int, LoopGraph::kMostNodes> stages{};
  int depth = 1;
  /// By tile.
  std::vector<int> slots;
  /// Estimated cycles for one trip in the steady state, and for the whole loop.
  int64_t period = 0;
  int64_t cycles = 0;
  SpaceBytes bytes{};
  bool fits = true;
  /// The cycles, with penalties; what the search minimises.
  double cost = 0;

  /// The stage of all the tile's users if they share one and a single slot, so that it need not outlive a
  /// trip.
  std::optional<int> soleStage(const LoopGraph& graph, size_t tile) const;
};

struct ScheduleGoal {
  static constexpr int kMostStages = 16;

  int64_t trips = 1;
  /// The most trips that the loop can have.
  int64_t mostTrips = 1;
  /// The depth that `stages` pins, or 0.
  int pinnedDepth = 0;
  SpaceBytes budget{};
  /// Whether a loop round this one may hide its ramps.
  bool nested = false;
};

class Evaluator {
public:
  Evaluator(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal);

  /// Fills in the rest of `schedule` from its order. Returns false if the order cannot work, or plainly costs
  /// more than `bound`.
  bool evaluate(Schedule& schedule, double bound);
  /// Adds the waits that let `order`, which keeps the program's, run in one stage with one slot for each
  /// tile.
  void addSequentialWaits(Order& order);
  /// No schedule has a shorter period.
  int64_t leastPeriod() const { return leastPeriod_; }

private:
  void indexWaits(const Order& order);
  int readyAt(const LoopGraph::Edge& edge) const;
  int lapsBetween(const LoopGraph::Edge& edge) const;
  bool assignStages(Schedule& schedule);
  void deepen(Schedule& schedule) const;
  bool assignSlots(Schedule& schedule) const;
  void shareShortLives(Schedule& schedule, size_t space) const;
  int64_t periodOf(const Order& order, double bound) const;
  void time(Schedule& schedule) const;

  const LoopGraph& graph_;
  const Target& target_;
  const ScheduleGoal& goal_;
  int count_;
  int64_t leastPeriod_ = 0;
  SpaceBytes scratch_{};
  std::array<int, LoopGraph::kMostNodes> positions_{};
  /// For each bit of `Step::waits`, the positions that have it.
  std::array<uint64_t, 8> waitsAt_{};
  /// By edge: the least that the stage of `to` exceeds that of `from`.
  std::vector<int> lags_;
};

} // namespace ptoc::passes
