// Derives a schedule's stages, slots and cost from its order.
#include "passes/scheduling/evaluator.h"

namespace ptoc::passes {

using Edge = LoopGraph::Edge;

namespace {

/// A position that no wait reaches.
constexpr int kNever = 1 << 20;
constexpr int kMostFreeStages = 8;

} // namespace

std::optional<int> Schedule::soleStage(const LoopGraph& graph, size_t tile) const {
  if (slots[tile] > 1)
    return std::nullopt;
  uint64_t users = graph.tiles[tile].users;
  const int stage = stages[std::countr_zero(users)];
  for (; users != 0; users &= users - 1)
    if (stages[std::countr_zero(users)] != stage)
      return std::nullopt;
  return stage;
}

Evaluator::Evaluator(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal)
    : graph_(graph), target_(target), goal_(goal), count_(static_cast<int>(graph.nodes.size())),
      lags_(graph.edges.size()) {
  std::array<int64_t, kUnits.size()> engines{};
  for (const LoopGraph::Node& node : graph.nodes) {
    leastPeriod_ += node.timing.core;
    for (const auto& [unit, cycles] : node.timing.leaves)
      engines[static_cast<size_t>(target.engineOf(unit))] += cycles;
    for (size_t space = 0; space < scratch_.size(); ++space)
      scratch_[space] += node.scratch[space];
  }
  leastPeriod_ = std::max(leastPeriod_, *std::max_element(engines.begin(), engines.end()));
}

void Evaluator::indexWaits(const Order& order) {
  waitsAt_ = {};
  for (int position = 0; position < count_; ++position) {
    positions_[order.steps[position].node] = position;
    for (unsigned waits = order.steps[position].waits; waits != 0; waits &= waits - 1)
      waitsAt_[std::countr_zero(waits)] |= uint64_t{1} << position;
  }
}

/// The first position at which the edge is satisfied, counting on into later laps.
int Evaluator::readyAt(const Edge& edge) const {
  const auto next = [&](int wait, int from) {
    const uint64_t positions = waitsAt_[wait];
    const int lap = from >= count_ ? from / count_ * count_ : 0;
    const uint64_t ahead = positions >> (from - lap);
    return positions == 0 ? kNever
           : ahead != 0   ? from + std::countr_zero(ahead)
                          : lap + count_ + std::countr_zero(positions);
  };
  const int after = positions_[edge.from] + 1;
  int ready = after;
  for (unsigned units = edge.units; units != 0; units &= units - 1)
    ready = std::max(ready, next(std::countr_zero(units), after));
  return edge.barrier && ready < kNever ? next(std::countr_zero(kBarrierBit), ready) : ready;
}

int Evaluator::lapsBetween(const Edge& edge) const {
  const int late = readyAt(edge) - positions_[edge.to];
  return late <= 0 ? 0 : late <= count_ ? 1 : (late + count_ - 1) / count_;
}

bool Evaluator::assignStages(Schedule& schedule) {
  const int mostStages = goal_.pinnedDepth != 0 ? goal_.pinnedDepth : kMostFreeStages;
  const std::vector<Edge>& edges = graph_.edges;
  for (size_t i = 0; i < edges.size(); ++i)
    lags_[i] = lapsBetween(edges[i]) - edges[i].distance;
  auto& stages = schedule.stages;
  std::fill_n(stages.begin(), count_, 0);
  for (bool again = true; again;) {
    again = false;
    for (size_t i = 0; i < edges.size(); ++i) {
      const int least = stages[edges[i].from] + lags_[i];
      if (least <= stages[edges[i].to])
        continue;
      if (least >= mostStages)
        return false;
      stages[edges[i].to] = least;
      again = again || edges[i].to <= edges[i].from;
    }
  }
  schedule.depth = 1 + *std::max_element(stages.begin(), stages.begin() + count_);

  // A node that fills a tile then moves as close to its users as it can.
  for (size_t end = edges.size(); end > 0;) {
    const int node = edges[end - 1].from;
    int latest = schedule.depth - 1;
    bool hasUsers = false;
    for (; end > 0 && edges[end - 1].from == node; --end)
      if (const Edge& edge = edges[end - 1]; edge.to != node) {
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
  auto stages = schedule.stages;
  for (int& stage : stages)
    stage += stage > 0 ? extra : 0;
  for (size_t i = 0; i < lags_.size(); ++i)
    if (stages[graph_.edges[i].to] < stages[graph_.edges[i].from] + lags_[i])
      return;
  schedule.stages = stages;
  schedule.depth = goal_.pinnedDepth;
}

bool Evaluator::assignSlots(Schedule& schedule) const {
  schedule.slots.resize(graph_.tiles.size());
  schedule.bytes = scratch_;
  for (size_t i = 0; i < graph_.tiles.size(); ++i) {
    const LoopGraph::Tile& tile = graph_.tiles[i];
    int slots = 1;
    for (const Edge& edge : tile.reuse)
      slots = std::max(slots, schedule.stages[edge.from] + lapsBetween(edge) - schedule.stages[edge.to]);
    if (slots > ScheduleGoal::kMostStages + 2)
      return false;
    schedule.slots[i] = static_cast<int>(std::min<int64_t>(slots, goal_.mostTrips));
    schedule.bytes[static_cast<size_t>(tile.space)] += schedule.slots[i] * tile.bytes;
  }
  for (size_t space = 0; space < schedule.bytes.size(); ++space)
    if (schedule.bytes[space] > goal_.budget[space])
      shareShortLives(schedule, space);
  return true;
}

/// Counts again, letting tiles share bytes where they are born, used and waited for within one trip.
void Evaluator::shareShortLives(Schedule& schedule, size_t space) const {
  std::array<int64_t, LoopGraph::kMostNodes + 1> change{};
  int64_t& bytes = schedule.bytes[space];
  for (size_t i = 0; i < graph_.tiles.size(); ++i) {
    const LoopGraph::Tile& tile = graph_.tiles[i];
    if (static_cast<size_t>(tile.space) != space || tile.receivesMulticast || !schedule.soleStage(graph_, i))
      continue;
    int first = count_;
    int end = 0;
    for (const Edge& edge : tile.reuse) {
      first = std::min(first, positions_[edge.to]);
      end = std::max(end, readyAt(edge));
    }
    if (end > count_)
      continue;
    bytes -= tile.bytes;
    change[first] += tile.bytes;
    change[end] -= tile.bytes;
  }
  int64_t live = 0;
  int64_t most = 0;
  for (int position = 0; position < count_; ++position) {
    live += change[position];
    most = std::max(most, live + graph_.nodes[schedule.order.steps[position].node].scratch[space]);
  }
  bytes += most - scratch_[space];
}

/// Runs laps until their length is known, or known to be past `bound`.
int64_t Evaluator::periodOf(const Order& order, double bound) const {
  constexpr int kMostLaps = 4;
  Clock clock(target_);
  for (int lap = 1;; ++lap) {
    const Clock before = clock;
    for (const auto [node, waits] : order.steps) {
      if ((waits & kAllUnits) != 0)
        clock.sync(waits & kAllUnits);
      if ((waits & kBarrierBit) != 0)
        clock.barrier();
      clock.run(graph_.nodes[node].timing);
    }
    clock.now += kLoopInstructions * target_.scalarCycles;
    if (const auto [least, most] = clock.gainSince(before);
        least == most || lap == kMostLaps || static_cast<double>(least) > bound)
      return std::max(most, leastPeriod_);
  }
}

/// Runs the ramp up, one full trip, and the ramp down.
void Evaluator::time(Schedule& schedule) const {
  const auto trips = static_cast<int>(std::min<int64_t>(goal_.trips, schedule.depth));
  Clock clock(target_);
  bool anyWork = false;
  for (int trip = 0; trip < trips + schedule.depth - 1; ++trip) {
    for (const auto [node, waits] : schedule.order.steps) {
      if ((waits & kAllUnits) != 0)
        clock.sync(waits & kAllUnits);
      if ((waits & kBarrierBit) != 0 && anyWork) {
        clock.barrier();
        anyWork = false;
      }
      if (static_cast<unsigned>(trip - schedule.stages[node]) < static_cast<unsigned>(trips)) {
        clock.run(graph_.nodes[node].timing);
        anyWork = true;
      }
    }
    clock.now += kLoopInstructions * target_.scalarCycles;
  }
  clock.drain(kAllUnits);
  schedule.cycles = clock.now + (goal_.trips - trips) * schedule.period;
}

void Evaluator::addSequentialWaits(Order& order) {
  std::vector<Edge> edges = graph_.edges;
  for (const LoopGraph::Tile& tile : graph_.tiles)
    for (Edge edge : tile.reuse) {
      edge.distance = 1;
      edges.push_back(edge);
    }
  std::stable_sort(edges.begin(), edges.end(), [](const Edge& a, const Edge& b) {
    return std::pair(a.distance, a.to) < std::pair(b.distance, b.to);
  });
  indexWaits(order);
  for (const Edge& edge : edges)
    if (lapsBetween(edge) > edge.distance) {
      order.steps[positions_[edge.to]].waits |= edge.waits();
      indexWaits(order);
    }
}

bool Evaluator::evaluate(Schedule& schedule, double bound) {
  // The period needs only the order, and most changes already fail on it.
  const double longest = bound / static_cast<double>(goal_.trips);
  schedule.period = periodOf(schedule.order, longest);
  if (static_cast<double>(schedule.period) > longest)
    return false;
  indexWaits(schedule.order);
  if (!assignStages(schedule))
    return false;
  deepen(schedule);
  if (!assignSlots(schedule))
    return false;
  time(schedule);

  // Memory breaks ties. Going over the budget costs in proportion, so that the search can find its way back.
  constexpr double kPerMemory = 0.002;
  constexpr double kPerStage = 0.001;
  constexpr double kOverBudget = 0.03;
  double penalty = 1 + kPerStage * schedule.depth + (schedule.depth < goal_.pinnedDepth ? 1 : 0);
  schedule.fits = true;
  for (size_t space = 0; space < schedule.bytes.size(); ++space) {
    const auto capacity = static_cast<double>(target_.memories[space].bytes);
    const int64_t excess = schedule.bytes[space] - goal_.budget[space];
    penalty += kPerMemory * static_cast<double>(schedule.bytes[space]) / capacity;
    penalty += excess > 0 ? kOverBudget + static_cast<double>(excess) / capacity : 0;
    schedule.fits = schedule.fits && excess <= 0;
  }
  // An outer loop can hide only the part of the start and the end that stands outside this one.
  constexpr double kNeverHidden = 0.4;
  const double exposed = goal_.nested ? std::max(1.0 / schedule.depth, kNeverHidden) : 1;
  const int64_t steady = goal_.trips * schedule.period;
  schedule.cost = (static_cast<double>(steady) +
                   exposed * static_cast<double>(std::max<int64_t>(schedule.cycles - steady, 0))) *
                  penalty;
  return true;
}

} // namespace ptoc::passes
