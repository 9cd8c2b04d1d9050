// Threshold accepting over orders: make a small random change, and keep it unless it is much worse. The
// random numbers have a fixed seed and the effort is counted in tries, so the result is the same on every
// machine.
#include "passes/scheduling/search.h"

#include <utility>

namespace ptoc::passes {

using Edge = LoopGraph::Edge;

namespace {

uint8_t waitsOf(const Edge& edge) {
  return edge.units | (edge.barrier ? Order::kBarrier : 0);
}

class Search {
public:
  Search(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal)
      : graph_(graph), goal_(goal), evaluator_(graph, target, goal), count_(graph.nodes.size()),
        needs_(count_) {
    for (const Edge& edge : graph.edges)
      needs_[edge.to] |= waitsOf(edge);
    for (const LoopGraph::Tile& tile : graph.tiles)
      for (const Edge& edge : tile.reuse)
        needs_[edge.to] |= waitsOf(edge);
    for (const uint8_t needs : needs_)
      allWaits_ |= needs;
  }

  std::optional<Schedule> run(int effort) {
    constexpr double kHot = 0.03;
    constexpr double kWarm = 0.008;
    anneal(commandsFirst(), effort / 3, kHot);
    anneal(programOrder(), effort / 3, kHot);
    if (best_)
      anneal(best_->order, effort / 3, kWarm);
    return std::move(best_);
  }

private:
  /// The loop as written, waiting just before each use.
  Order programOrder() const {
    Order order;
    for (size_t node = 0; node < count_; ++node)
      order.steps.push_back({static_cast<uint8_t>(node), needs_[node]});
    return order;
  }

  /// Waits once for everything, issues every command, and then does the work that holds the core. Only the
  /// nodes of a recurrence keep their order and their own waits.
  Order commandsFirst() const {
    std::array<uint64_t, LoopGraph::kMostNodes> reaches{};
    for (const Edge& edge : graph_.edges)
      reaches[edge.from] |= edge.from != edge.to ? uint64_t{1} << edge.to : 0;
    for (size_t via = 0; via < count_; ++via)
      for (size_t node = 0; node < count_; ++node)
        reaches[node] |= (reaches[node] >> via & 1) != 0 ? reaches[via] : 0;

    std::vector<uint8_t> waits(count_);
    for (const Edge& edge : graph_.edges)
      if (edge.from != edge.to && (reaches[edge.to] >> edge.from & 1) != 0)
        waits[edge.to] |= waitsOf(edge);
    Order order;
    for (const bool early : {true, false})
      for (size_t node = 0; node < count_; ++node) {
        const Timing& timing = graph_.nodes[node].timing;
        const bool isCommand =
            !timing.leaves.empty() && timing.drains == 0 && (reaches[node] >> node & 1) == 0;
        if (isCommand == early)
          order.steps.push_back({static_cast<uint8_t>(node), waits[node]});
      }
    order.steps[0].waits = allWaits_;
    return order;
  }

  size_t below(size_t bound) {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    return ((random_ >> 32) * bound) >> 32;
  }

  uint8_t oneOf(uint8_t waits) {
    for (size_t skip = below(std::popcount(waits)); skip > 0; --skip)
      waits &= waits - 1;
    return waits & -waits;
  }

  /// Usually a neighbour.
  size_t near(size_t position) {
    return below(2) == 0 ? below(count_) : (position + (below(2) == 0 ? 1 : count_ - 1)) % count_;
  }

  void moveNode(Order& order, size_t from) {
    Order::Step step = order.steps[from];
    const size_t to = near(from);
    const size_t manner = below(4);
    if (manner != 0)
      order.steps[(from + 1) % count_].waits |= std::exchange(step.waits, 0);
    order.steps.erase(from);
    order.steps.insert(to, step);
    if (manner == 1)
      std::swap(order.steps[to].waits, order.steps[(to + 1) % count_].waits);
    if (manner == 2)
      order.steps[to].waits |= needs_[step.node];
  }

  void change(Order& order) {
    size_t position = below(count_);
    const size_t kind = below(16);
    if (kind < 8) {
      moveNode(order, position);
    } else if (kind == 8) {
      std::rotate(order.steps.begin(), order.steps.begin() + position, order.steps.end());
    } else if (kind < 11) {
      order.steps[position].waits |= oneOf(allWaits_);
    } else {
      for (size_t tries = 0; tries < count_ && order.steps[position].waits == 0; ++tries)
        position = (position + 1) % count_;
      uint8_t& waits = order.steps[position].waits;
      const uint8_t taken = below(3) == 0 ? waits : oneOf(waits);
      waits &= ~taken;
      if (kind < 14)
        order.steps[near(position)].waits |= taken;
    }
  }

  void consider(const Schedule& schedule) {
    if (schedule.fits && (!best_ || schedule.cost < best_->cost))
      best_ = schedule;
  }

  void anneal(const Order& start, int tries, double heat) {
    Schedule current{start};
    if (!evaluator_.evaluate(current))
      return;
    consider(current);
    Schedule next = current;
    constexpr size_t kGrain = 1024;
    for (int left = tries; left > 0; --left) {
      next.order = current.order;
      change(next.order);
      if (below(4) == 0)
        change(next.order);
      if (!evaluator_.evaluate(next))
        continue;
      const double cooling = static_cast<double>(left) / tries;
      const double chance = static_cast<double>(below(kGrain)) / kGrain;
      if (next.cost <= current.cost * (1 + heat * cooling * cooling * chance * chance)) {
        std::swap(current, next);
        consider(current);
      }
    }
  }

  const LoopGraph& graph_;
  const ScheduleGoal& goal_;
  Evaluator evaluator_;
  size_t count_;
  /// By node: every wait that one of its edges asks for.
  std::vector<uint8_t> needs_;
  uint8_t allWaits_ = 0;
  uint64_t random_ = 1;
  std::optional<Schedule> best_;
};

} // namespace

std::optional<Schedule> searchSchedule(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal,
                                       int effort) {
  return Search(graph, target, goal).run(effort);
}

} // namespace ptoc::passes
