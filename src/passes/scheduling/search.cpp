// Threshold accepting over orders: make a small random change, and keep it unless it is much worse. The
// random numbers have a fixed seed and the effort is counted in tries, so the result is the same on every
// machine.
#include "passes/scheduling/search.h"

#include <limits>
#include <numeric>
#include <utility>

namespace ptoc::passes {

using Edge = LoopGraph::Edge;

namespace {

class Search {
public:
  Search(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal)
      : graph_(graph), goal_(goal), evaluator_(graph, target, goal), count_(graph.nodes.size()),
        needs_(count_) {
    for (const Edge& edge : graph.edges)
      needs_[edge.to] |= edge.waits();
    for (const LoopGraph::Tile& tile : graph.tiles)
      for (const Edge& edge : tile.reuse)
        needs_[edge.to] |= edge.waits();
    for (const WaitBits needs : needs_)
      allWaits_ |= needs;
  }

  /// Several short runs from different starts, then longer ones from the best that they found.
  std::optional<Schedule> run(int effort) {
    constexpr int kRuns = 4;
    constexpr double kHot = 0.3;
    constexpr double kWarm = 0.2;
    const std::array starts{graph_.hints.empty() ? commandsFirst() : rampsMerged(), programOrder()};
    for (int run = 0; run < kRuns; ++run)
      anneal(starts[run % starts.size()], effort / 2 / kRuns, kHot);
    for (int run = 0; run < 2 && best_; ++run)
      anneal(best_->order, effort / 4, kWarm);
    return std::move(best_);
  }

  int64_t writtenCycles() {
    Schedule written{programOrder()};
    return evaluator_.evaluate(written, std::numeric_limits<double>::infinity()) ? written.cycles : INT32_MAX;
  }

private:
  /// The loop as written, waiting just before each use.
  Order programOrder() {
    Order order;
    size_t hint = 0;
    for (size_t node = 0; node < count_; ++node) {
      order.steps.push_back({static_cast<uint8_t>(node), 0});
      for (; hint < graph_.nodes[node].hintsBefore; ++hint)
        order.steps[node].waits |= graph_.hints[hint];
    }
    evaluator_.addSequentialWaits(order);
    return order;
  }

  /// An inner pipeline's two ramps have the same waits, and between them each stage once. Laid over one
  /// another they continue its steady state into the next trip of this loop.
  Order rampsMerged() const {
    const auto steady = static_cast<size_t>(std::find_if(graph_.nodes.begin(), graph_.nodes.end(),
                                                         [](const auto& node) { return node.isPipeline; }) -
                                            graph_.nodes.begin());
    if (steady == count_)
      return commandsFirst();
    const size_t rampHints = graph_.nodes[steady].hintsBefore;
    const auto phase = [&](size_t node) {
      return graph_.nodes[node].hintsBefore - (node > steady ? rampHints : 0);
    };
    std::vector<size_t> nodes(count_);
    std::iota(nodes.begin(), nodes.end(), 0);
    nodes.erase(nodes.begin() + steady);
    std::stable_sort(nodes.begin(), nodes.end(), [&](size_t a, size_t b) { return phase(a) < phase(b); });
    Order order;
    size_t hint = 0;
    for (const size_t node : nodes) {
      order.steps.push_back({static_cast<uint8_t>(node), 0});
      for (; hint < phase(node); ++hint)
        order.steps[order.steps.size() - 1].waits |= graph_.hints[hint];
    }
    order.steps.push_back({static_cast<uint8_t>(steady), allWaits_});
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

    std::vector<WaitBits> waits(count_);
    for (const Edge& edge : graph_.edges)
      if (edge.from != edge.to && (reaches[edge.to] >> edge.from & 1) != 0)
        waits[edge.to] |= edge.waits();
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

  WaitBits oneOf(WaitBits waits) {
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
      WaitBits& waits = order.steps[position].waits;
      const WaitBits taken = below(3) == 0 ? waits : oneOf(waits);
      waits &= ~taken;
      if (kind < 14)
        order.steps[near(position)].waits |= taken;
    }
  }

  void consider(const Schedule& schedule) {
    if (schedule.fits && (!best_ || schedule.cost < best_->cost))
      best_ = schedule;
  }

  bool isGoodEnough() const {
    constexpr double kSlack = 1.005;
    return best_ && best_->depth >= goal_.pinnedDepth &&
           static_cast<double>(best_->cycles) <=
               kSlack * static_cast<double>(evaluator_.leastPeriod()) * static_cast<double>(goal_.trips);
  }

  /// What one misplaced wait typically costs the whole loop.
  double typicalLoss() const {
    int64_t cycles = 0;
    int64_t commands = 0;
    for (const LoopGraph::Node& node : graph_.nodes)
      for (const auto& [unit, busy] : node.timing.leaves) {
        cycles += busy;
        ++commands;
      }
    return static_cast<double>(cycles) / static_cast<double>(std::max<int64_t>(commands, 1)) *
           static_cast<double>(goal_.trips);
  }

  void anneal(const Order& start, int tries, double heat) {
    Schedule current{start};
    if (!evaluator_.evaluate(current, std::numeric_limits<double>::infinity()))
      return;
    consider(current);
    Schedule next = current;
    const double slack = heat * typicalLoss();
    constexpr size_t kGrain = 1024;
    for (int left = tries; left > 0 && !isGoodEnough(); --left) {
      next.order = current.order;
      change(next.order);
      if (below(4) == 0)
        change(next.order);
      const double warmth = static_cast<double>(left) / tries * static_cast<double>(below(kGrain)) / kGrain;
      const double bound = current.cost + slack * warmth * warmth;
      if (evaluator_.evaluate(next, bound) && next.cost <= bound) {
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
  std::vector<WaitBits> needs_;
  WaitBits allWaits_ = 0;
  uint64_t random_ = 1;
  std::optional<Schedule> best_;
};

} // namespace

int64_t writtenCycles(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal) {
  return Search(graph, target, goal).writtenCycles();
}

std::optional<Schedule> searchSchedule(const LoopGraph& graph, const Target& target, const ScheduleGoal& goal,
                                       int effort) {
  return Search(graph, target, goal).run(effort);
}

} // namespace ptoc::passes
