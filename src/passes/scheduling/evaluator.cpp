// Derives a schedule's stages, slots and cost from its order.
#include "passes/scheduling/evaluator.h"

namespace ptoc::passes {

namespace {

/// A position that no wait reaches.
constexpr int kNever = 1 << 20;
constexpr int kMostFreeStages = 8;

} // namespace

std::optional<int> Schedule::soleStage(const LoopGraph& graph, size_t tile) const {
  if (slots[tile] > 1)
    return std::nullopt;
  const std::vector<NodeId>& users = graph.tiles[tile].users;
  const int stage = stages[users.front()];
  const bool shared =
      std::all_of(users.begin(), users.end(), [&](NodeId user) { return stages[user] == stage; });
  return shared ? std::optional(stage) : std::nullopt;
}

Evaluator::Evaluator(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal)
    : graph_(graph), target_(target), goal_(goal), count_(static_cast<int>(graph.nodes.size())),
      positions_(count_), lags_(graph.edges().size()) {
  std::array<int64_t, kUnits.size()> engines{};
  for (const LoopGraph::Node& node : graph.nodes) {
    leastPeriod_ += node.timing.core;
    for (const auto& [unit, cycles] : node.timing.leaves)
      engines[static_cast<size_t>(target.engineOf(unit))] += cycles;
    for (size_t space = 0; space < scratch_.size(); ++space)
      scratch_[space] += node.scratch[space];
  }
  leastPeriod_ = std::max(leastPeriod_, *std::max_element(engines.begin(), engines.end()));
  for (const Dependence& edge : graph.edges())
    wanted_ |= waitsOf(edge);
  for (const LoopGraph::Tile& tile : graph.tiles)
    for (const Dependence& edge : tile.reuses)
      wanted_ |= waitsOf(edge);
}

void Evaluator::indexWaits(const Order& order) {
  for (int position = 0; position < count_; ++position)
    positions_[order.steps[position].node] = position;
  for (unsigned left = wanted_; left != 0; left &= left - 1) {
    const unsigned wait = left & -left;
    const auto first = std::find_if(order.steps.begin(), order.steps.end(), [&](const Order::Step& step) {
      return (graph_.barrier.inFull(step.waits) & wait) != 0;
    });
    std::vector<int>& until = untilWait_[std::countr_zero(wait)];
    until.resize(count_);
    int steps = first == order.steps.end() ? kNever : static_cast<int>(first - order.steps.begin());
    for (int position = count_; position-- > 0;)
      until[position] = steps =
          (graph_.barrier.inFull(order.steps[position].waits) & wait) != 0 ? 0 : steps + 1;
  }
}

/// The first position at which the edge is satisfied, counting on into later laps.
inline int Evaluator::readyAt(const Dependence& edge) const {
  const auto next = [&](int wait, int from) {
    return from + untilWait_[wait][from < count_ ? from : from % count_];
  };
  const int after = positions_[edge.from] + 1;
  int ready = after;
  for (unsigned units = edge.units; units != 0; units &= units - 1)
    ready = std::max(ready, next(std::countr_zero(units), after));
  return edge.barrier && ready < kNever ? next(std::countr_zero(kBarrierBit), ready) : ready;
}

inline int Evaluator::lapsBetween(const Dependence& edge) const {
  const int late = readyAt(edge) - positions_[edge.to];
  return late <= 0 ? 0 : late <= count_ ? 1 : (late + count_ - 1) / count_;
}

bool Evaluator::assignStages(Schedule& schedule) {
  const int mostStages = goal_.pinnedDepth != 0 ? goal_.pinnedDepth : kMostFreeStages;
  const std::span<const Dependence> edges = graph_.edges();
  for (size_t i = 0; i < edges.size(); ++i) {
    lags_[i] = lapsBetween(edges[i]) - edges[i].distance;
    if (lags_[i] >= mostStages)
      return false;
  }
  std::vector<int>& stages = schedule.stages;
  stages.resize(count_);
  if (!graph_.dependences->longestPaths(lags_, mostStages, stages))
    return false;
  schedule.depth = 1 + *std::max_element(stages.begin(), stages.end());

  // A node that fills a tile then moves as close to its users as it can.
  for (size_t end = edges.size(); end > 0;) {
    const NodeId node = edges[end - 1].from;
    int latest = schedule.depth - 1;
    bool hasUsers = false;
    for (; end > 0 && edges[end - 1].from == node; --end)
      if (const Dependence& edge = edges[end - 1]; edge.to != node) {
        latest = std::min(latest, stages[edge.to] - lags_[end - 1]);
        hasUsers = hasUsers || edge.distance == 0;
      }
    if (hasUsers && graph_.nodes[node].prefersLate)
      stages[node] = latest;
  }
  return true;
}

/// Reaches a pinned depth by running the first stage further ahead.
void Evaluator::deepen(Schedule& schedule) const {
  const int extra = goal_.pinnedDepth - schedule.depth;
  if (extra <= 0 || schedule.depth == 1)
    return;
  std::vector<int> stages = schedule.stages;
  for (int& stage : stages)
    stage += stage > 0 ? extra : 0;
  for (size_t i = 0; i < lags_.size(); ++i)
    if (stages[graph_.edges()[i].to] < stages[graph_.edges()[i].from] + lags_[i])
      return;
  schedule.stages = stages;
  schedule.depth = goal_.pinnedDepth;
}

bool Evaluator::assignSlots(Schedule& schedule) {
  schedule.slots.resize(graph_.tiles.size());
  schedule.bytes = scratch_;
  for (size_t i = 0; i < graph_.tiles.size(); ++i) {
    const LoopGraph::Tile& tile = graph_.tiles[i];
    int slots = 1;
    for (const Dependence& edge : tile.reuses)
      slots = std::max(slots, schedule.stages[edge.from] + lapsBetween(edge) - schedule.stages[edge.to]);
    if (slots > ScheduleGoal::kMostStages + 2)
      return false;
    schedule.slots[i] = static_cast<int>(std::min<int64_t>(slots, goal_.mostTrips));
    schedule.slots[i] += schedule.alternates(tile) ? schedule.slots[i] % 2 : 0;
    schedule.bytes[static_cast<size_t>(tile.space)] += schedule.slots[i] * tile.bytes;
  }
  for (const Space space : kSramSpaces) {
    const auto index = static_cast<size_t>(space);
    if (schedule.bytes[index] > goal_.budget[index])
      schedule.bytes[index] -= savedBySharing(
          schedule, [&](const LoopGraph::Tile& tile) { return tile.space == space ? tile.bytes : 0; }, index);
    schedule.pastBank[index] =
        graph_.operands.empty() || target_.bankBytes(space) == 0 ? 0 : pastBank(schedule, space);
  }
  return true;
}

/// The scratch of the nodes must find a place in the emptier bank. Tiles that the loop does not use count
/// only against the budget for the whole space.
int64_t Evaluator::pastBank(const Schedule& schedule, Space space) {
  const int64_t capacity = target_.bankBytes(space);
  std::array<int64_t, 2> bytes{};
  int64_t scratch = 0;
  for (int bank = 0; bank < 2; ++bank) {
    const auto bytesHere = [&](size_t index) -> int64_t {
      const LoopGraph::Operand& operand = graph_.operands[index];
      const Order::Banking banking = schedule.order.banks[index];
      if (operand.space != space || operand.isScratch ||
          !(operand.isMirrored || banking.alternates || banking.bank == bank))
        return 0;
      return operand.bytes * (operand.tripTile ? schedule.slots[*operand.tripTile] : 1) /
             (banking.alternates ? 2 : 1);
    };
    for (size_t operand = 0; operand < graph_.operands.size(); ++operand)
      bytes[bank] += bytesHere(operand);
    if (bytes[bank] > capacity)
      bytes[bank] -= savedBySharing(
          schedule, [&](const LoopGraph::Tile& tile) { return tile.operand ? bytesHere(*tile.operand) : 0; },
          std::nullopt);
  }
  for (const LoopGraph::Operand& operand : graph_.operands)
    scratch = std::max(scratch, operand.space == space && operand.isScratch ? operand.bytes : 0);
  const auto [emptier, fuller] = std::minmax(bytes[0], bytes[1]);
  return std::max(std::max(fuller, emptier + scratch) - capacity, int64_t{0});
}

/// Tiles can share bytes where they are born, used and waited for within one trip. So can the scratch of the
/// nodes in `scratchSpace`.
template <class BytesOf>
int64_t Evaluator::savedBySharing(const Schedule& schedule, BytesOf bytesOf,
                                  std::optional<size_t> scratchSpace) {
  change_.assign(count_ + 1, 0);
  int64_t apart = scratchSpace ? scratch_[*scratchSpace] : 0;
  for (size_t i = 0; i < graph_.tiles.size(); ++i) {
    const LoopGraph::Tile& tile = graph_.tiles[i];
    const int64_t bytes = bytesOf(tile);
    if (bytes == 0 || tile.receivesMulticast || !schedule.soleStage(graph_, i))
      continue;
    int first = count_;
    int end = 0;
    for (const Dependence& edge : tile.reuses) {
      first = std::min(first, positions_[edge.to]);
      end = std::max(end, readyAt(edge));
    }
    if (end > count_)
      continue;
    apart += bytes;
    change_[first] += bytes;
    change_[end] -= bytes;
  }
  int64_t live = 0;
  int64_t most = 0;
  for (int position = 0; position < count_; ++position) {
    live += change_[position];
    const LoopGraph::Node& node = graph_.nodes[schedule.order.steps[position].node];
    most = std::max(most, live + (scratchSpace ? node.scratch[*scratchSpace] : 0));
  }
  return apart - most;
}

void Evaluator::locateBanks(const Schedule& schedule) {
  banked_.assign(count_, {});
  // By space: whether some use stays in one bank, and whether some takes turns.
  std::array<std::array<bool, 2>, kSramSpaces.size()> kinds{};
  for (int id = 0; id < count_; ++id) {
    const LoopGraph::Node& node = graph_.nodes[id];
    const auto bankOf = [&](size_t index, int lap) {
      const Order::Banking banking = schedule.order.banks[index];
      if (!banking.alternates)
        return banking.bank;
      const LoopGraph::Tile& tile = graph_.tiles[*graph_.operands[index].tripTile];
      return (lap + schedule.stages[id] + schedule.firstSlot(tile)) % 2;
    };
    for (const LoopGraph::Hold& hold : node.holds) {
      const LoopGraph::Operand& operand = graph_.operands[hold.operand];
      const auto space = static_cast<size_t>(operand.space);
      std::array<int, 2> banks{};
      for (int lap = 0; lap < 2; ++lap) {
        banks[lap] =
            operand.isMirrored ? hold.banks[(lap + schedule.stages[id]) % 2] : bankOf(hold.operand, lap);
        BankBits& bits = banked_[id][lap].bits;
        bits.hasTwoPasses = bits.hasTwoPasses || (hold.leaf && hold.isRead && operand.isStriped);
        uint8_t& whileHeld = hold.isRead ? bits.read : bits.written;
        (hold.leaf ? bits.leaves[*hold.leaf] : whileHeld) |= 1U << (2 * space + banks[lap]);
      }
      kinds[space][banks[0] ^ banks[1]] = true;
    }
    for (const auto [first, second, cycles] : node.clashes)
      for (int lap = 0; lap < 2; ++lap)
        banked_[id][lap].lost += bankOf(first, lap) == bankOf(second, lap) ? cycles : 0;
  }
  lapsInRound_ =
      std::any_of(kinds.begin(), kinds.end(), [](auto kind) { return kind[0] && kind[1]; }) ? 2 : 1;
}

inline void Evaluator::run(BankedClock& clock, NodeId node, int lap, Banks banks) const {
  if (banks == Banks::Ignore || graph_.nodes[node].holds.empty())
    return clock.run(graph_.nodes[node].timing);
  const Banked& banked = banked_[node][lap % 2];
  clock.now += banked.lost;
  clock.run(graph_.nodes[node].timing, banked.bits);
}

/// Runs laps until their length is known, or known to be past `bound`.
[[gnu::flatten]] int64_t Evaluator::periodOf(const Order& order, double bound, Banks banks) const {
  constexpr int kMostLaps = 4;
  const int laps = banks == Banks::Respect ? lapsInRound_ : 1;
  BankedClock clock(target_);
  for (int lap = 0;;) {
    const Clock::Times before = clock.times();
    for (const int end = lap + laps; lap < end; ++lap) {
      for (const auto [node, waits] : order.steps) {
        if (const UnitSet units = graph_.barrier.inFull(waits) & kAllUnits; units != 0)
          clock.sync(units);
        if ((waits & kBarrierBit) != 0)
          clock.barrier();
        run(clock, node, lap, banks);
      }
      clock.now += kLoopInstructions * target_.scalarCycles;
    }
    if (const auto [least, most] = clock.gainSince(before);
        least == most || lap == kMostLaps || static_cast<double>(least) > bound * laps)
      return std::max(most / laps, leastPeriod_);
  }
}

/// Runs the prologue, one full trip, and the epilogue.
[[gnu::flatten]] void Evaluator::time(Schedule& schedule) const {
  const auto trips = static_cast<int>(std::min<int64_t>(goal_.trips, schedule.depth));
  BankedClock clock(target_);
  bool anyWork = false;
  for (int trip = 0; trip < trips + schedule.depth - 1; ++trip) {
    for (const auto [node, waits] : schedule.order.steps) {
      if (const UnitSet units = graph_.barrier.inFull(waits) & kAllUnits; units != 0)
        clock.sync(units);
      if ((waits & kBarrierBit) != 0 && anyWork) {
        clock.barrier();
        anyWork = false;
      }
      if (static_cast<unsigned>(trip - schedule.stages[node]) < static_cast<unsigned>(trips)) {
        run(clock, node, trip, Banks::Respect);
        anyWork = true;
      }
    }
    clock.now += kLoopInstructions * target_.scalarCycles;
  }
  clock.drain(kAllUnits);
  schedule.cycles = clock.now + (goal_.trips - trips) * schedule.period;
}

void Evaluator::addSequentialWaits(Order& order) {
  std::vector<Dependence> edges(graph_.edges().begin(), graph_.edges().end());
  for (const LoopGraph::Tile& tile : graph_.tiles)
    for (Dependence edge : tile.reuses) {
      edge.distance = 1;
      edges.push_back(edge);
    }
  std::stable_sort(edges.begin(), edges.end(), [](const Dependence& a, const Dependence& b) {
    return std::pair(a.distance, a.to) < std::pair(b.distance, b.to);
  });
  indexWaits(order);
  for (const Dependence& edge : edges)
    if (lapsBetween(edge) > edge.distance) {
      order.steps[positions_[edge.to]].waits |= waitsOf(edge);
      indexWaits(order);
    }
}

bool Evaluator::evaluate(Schedule& schedule, double bound) {
  // The period needs only the order, and most changes already fail on it.
  const double longest = bound / static_cast<double>(goal_.trips);
  schedule.period = periodOf(schedule.order, longest, Banks::Ignore);
  if (static_cast<double>(schedule.period) > longest)
    return false;
  indexWaits(schedule.order);
  if (!assignStages(schedule))
    return false;
  deepen(schedule);
  if (!assignSlots(schedule))
    return false;
  const double penalty = penaltyOf(schedule);
  if (static_cast<double>(schedule.period) * penalty > longest)
    return false;
  if (!graph_.operands.empty()) {
    locateBanks(schedule);
    schedule.period = periodOf(schedule.order, longest / penalty, Banks::Respect);
    if (static_cast<double>(schedule.period) * penalty > longest)
      return false;
  }
  time(schedule);
  schedule.cost = exposedCycles(schedule) * penalty;
  return true;
}

/// A factor on the cycles. It also sets `fits`.
double Evaluator::penaltyOf(Schedule& schedule) const {
  // Ties go to less memory, then to fewer stages. Three full memories and four stages come to the error of an
  // estimate, so neither outweighs a real gain.
  constexpr double kPerMemory = kEstimateError / 5;
  constexpr double kPerStage = kEstimateError / 10;
  // Passing the budget costs more than any tie, and then in proportion, so that the search can find its way
  // back.
  constexpr double kOverBudget = 3 * kEstimateError;
  double penalty = 1 + kPerStage * schedule.depth + (schedule.depth < goal_.pinnedDepth ? 1 : 0);
  schedule.fits = true;
  for (size_t space = 0; space < schedule.bytes.size(); ++space) {
    const auto capacity = static_cast<double>(target_.memories[space].bytes);
    const int64_t excess = std::max(schedule.bytes[space] - goal_.budget[space], schedule.pastBank[space]);
    penalty += kPerMemory * static_cast<double>(schedule.bytes[space]) / capacity;
    penalty += excess > 0 ? kOverBudget + static_cast<double>(excess) / capacity : 0;
    schedule.fits = schedule.fits && excess <= 0;
  }
  return penalty;
}

double Evaluator::exposedCycles(const Schedule& schedule) const {
  // Filling and draining take `depth` trips, of which all but one stand outside this loop, where an outer
  // loop can hide them. Trusting that fully buys stages whose slots the outer loop then lacks, so a share
  // never counts as hidden. It is fitted: on nested GEMMs and attention, both 0 and 0.5 cost 2 to 4%.
  constexpr double kNeverHidden = 0.4;
  const double exposed = goal_.nested ? std::max(1.0 / schedule.depth, kNeverHidden) : 1;
  const int64_t steady = goal_.trips * schedule.period;
  return static_cast<double>(steady) +
         exposed * static_cast<double>(std::max<int64_t>(schedule.cycles - steady, 0));
}

} // namespace ptoc::passes
