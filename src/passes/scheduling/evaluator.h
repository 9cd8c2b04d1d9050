// A schedule is a cyclic order of a loop's nodes with waits between them. Everything else follows from that:
// a node's stage is the first in which the waits order it after all it depends on, and a tile has as many
// slots as it takes for the waits to free one before it is written again.
#pragma once

#include "passes/scheduling/banked_clock.h"
#include "passes/scheduling/loop_graph.h"

namespace ptoc::passes {

/// Estimates are not trusted to this share of a loop's cycles. A schedule must gain more, and ties are broken
/// within it.
inline constexpr double kEstimateError = 0.01;

struct Order {
  struct Step {
    NodeId node = 0;
    /// What comes before the node.
    WaitBits waits = 0;
  };
  /// Where an operand that is not mirrored yet goes. `plan-memory` finds the fixed banks again for itself.
  struct Banking {
    /// 0 or 1. If it alternates, the bank that its last user works on in the even trips of the pipeline.
    int bank = 0;
    /// Whether its slots take turns in the two banks.
    bool alternates = false;
  };
  std::vector<Step> steps;
  /// By operand.
  std::vector<Banking> banks;
};

struct Schedule {
  Order order;
  /// By node. In trip `t` of the pipeline a node works on trip `t - stage` of the loop.
  std::vector<int> stages;
  int depth = 1;
  /// By tile.
  std::vector<int> slots;
  /// Estimated cycles for one trip in the steady state, and for the whole loop.
  int64_t period = 0;
  int64_t cycles = 0;
  SpaceBytes bytes{};
  /// By how much the fuller bank of each space is too full.
  SpaceBytes pastBank{};
  bool fits = true;
  /// The cycles, with penalties; what the search minimises.
  double cost = 0;

  /// The stage of all the tile's users if they share one and a single slot, so that it need not outlive a
  /// trip.
  std::optional<int> soleStage(const LoopGraph& graph, size_t tile) const;
  bool alternates(const LoopGraph::Tile& tile) const {
    return tile.operand && order.banks[*tile.operand].alternates;
  }
  /// The slot of the loop's first trip.
  int firstSlot(const LoopGraph::Tile& tile) const {
    return alternates(tile) ? (order.banks[*tile.operand].bank + stages[tile.users.back()]) % 2 : 0;
  }
};

struct ScheduleGoal {
  static constexpr int kMostStages = 16;

  int64_t trips = 1;
  /// The most trips that the loop can have.
  int64_t mostTrips = 1;
  /// The depth that `stages` pins, or 0.
  int pinnedDepth = 0;
  SpaceBytes budget{};
  /// Whether a loop round this one may hide its prologue and epilogue.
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
  WaitBits wanted() const { return wanted_; }

private:
  enum class Banks : uint8_t { Ignore, Respect };
  /// A node's banks in one trip of the pipeline, and the cycles that it loses to them inside itself.
  struct Banked {
    BankBits bits;
    int64_t lost = 0;
  };

  void indexWaits(const Order& order);
  int readyAt(const Dependence& edge) const;
  int lapsBetween(const Dependence& edge) const;
  bool assignStages(Schedule& schedule);
  void deepen(Schedule& schedule) const;
  bool assignSlots(Schedule& schedule);
  template <class BytesOf>
  int64_t savedBySharing(const Schedule& schedule, BytesOf bytesOf, std::optional<size_t> scratchSpace);
  int64_t pastBank(const Schedule& schedule, Space space);
  void locateBanks(const Schedule& schedule);
  void run(BankedClock& clock, NodeId node, int lap, Banks banks) const;
  int64_t periodOf(const Order& order, double bound, Banks banks) const;
  void time(Schedule& schedule) const;
  double penaltyOf(Schedule& schedule) const;
  double exposedCycles(const Schedule& schedule) const;

  const LoopGraph& graph_;
  const Target& target_;
  const ScheduleGoal& goal_;
  int count_;
  int64_t leastPeriod_ = 0;
  SpaceBytes scratch_{};
  /// By node.
  std::vector<int> positions_;
  /// The waits that any edge asks for.
  WaitBits wanted_ = 0;
  /// For each of those bits and each position, the steps from there to the next such wait, round the cycle.
  std::array<std::vector<int>, 8> untilWait_;
  /// By edge: the least that the stage of `to` exceeds that of `from`.
  std::vector<int> lags_;
  /// By node, for the even trips and the odd ones.
  std::vector<std::array<Banked, 2>> banked_;
  /// 2 where those trips may differ in length.
  int lapsInRound_ = 1;
  /// Scratch for `savedBySharing`.
  std::vector<int64_t> change_;
};

} // namespace ptoc::passes
