// A wait drains a whole unit, so a command that is issued early also delays the users of the commands before
// it. A step may therefore wait for its own unit first:
//
//   copy %X -> %x;  sync odma0;  copy %W -> %w;  exp %x;  sync odma0;  mma ..., %w
#include "passes/scheduling/block_order.h"

#include <tuple>
#include <utility>

namespace ptoc::passes {

namespace {

/// The furthest that a node moves at once.
constexpr int kReach = 128;
/// The steps after a change that are timed to judge it.
constexpr int kHorizon = 24;
constexpr int kMostSweeps = 3;

using Steps = std::vector<Order::Step>;

/// Which of the nodes that are ready goes next.
enum class Priority : uint8_t {
  /// The one that can start soonest.
  Soonest,
  /// The same, but a command does not wait for the more urgent ones on its unit.
  Eager,
  /// The one with the longest path to the end, after whatever fits in the time that it must wait.
  Urgent
};

class BlockScheduler {
public:
  BlockScheduler(const BlockGraph& graph, const Target& target, int64_t& effort)
      : graph_(graph), target_(target), timeline_(graph, target),
        count_(static_cast<int>(graph.nodes.size())), effort_(effort), tails_(count_), heights_(count_),
        moments_(count_ + 1, Moment(target)) {
    for (int node = count_; node-- > 0;) {
      const Timing& timing = graph.nodes[node].timing;
      int64_t longest = 0;
      for (const auto& [unit, cycles] : timing.leaves)
        longest = std::max(longest, cycles);
      heights_[node] = timing.core + longest + tails_[node];
      for (const Dependence& edge : graph.nodes[node].needs)
        tails_[edge.from] =
            std::max(tails_[edge.from], heights_[node] + (edge.barrier ? target.barrierCycles : 0));
    }
  }

  BlockOrder run() {
    const int64_t written = timeline_.writtenCycles();
    if (isNearLeast(written))
      return {{}, written, written};
    // Each start leads to a local optimum of its own.
    for (const auto& [cost, steps] : findStarts())
      if (best_.empty() || (cost != INT64_MAX && mayGain()))
        polish(steps);
    // A row of loads gains only if all of them wait for their unit first, which no single move finds.
    if (mayGain()) {
      Steps patient = best_;
      for (Order::Step& step : patient)
        step.waits |= isCommand(step.node) ? graph_.nodes[step.node].issues : 0;
      polish(patient);
    }
    adopt(best_);
    for (int position = 0; position < count_; ++position)
      steps_[position].waits = waitsOf(moments_[position], steps_[position]);
    return {steps_, moments_.back().end(), written};
  }

private:
  struct Choice {
    Order::Step step;
    int64_t start = 0;
  };

  /// With their costs, the best first.
  std::vector<std::pair<int64_t, Steps>> findStarts() {
    Steps written;
    for (NodeId node = 0; node < graph_.nodes.size(); ++node)
      written.push_back({node, static_cast<WaitBits>(graph_.nodes[node].hinted & kAllUnits)});
    std::vector starts{std::pair(adopt(written), written)};
    for (const Priority priority : {Priority::Soonest, Priority::Eager, Priority::Urgent})
      if (Steps steps = listSchedule(priority);
          std::ranges::count(starts, adopt(steps), &std::pair<int64_t, Steps>::first) == 0)
        starts.emplace_back(cost_, std::move(steps));
    std::ranges::stable_sort(starts, {}, &std::pair<int64_t, Steps>::first);
    return starts;
  }

  /// Keeps the result if it is the best so far.
  void polish(const Steps& start) {
    adopt(start);
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      const int64_t before = moments_.back().end();
      for (NodeId node = 0; node < graph_.nodes.size() && effort_ > 0; ++node)
        improve(node);
      if (moments_.back().end() == before)
        break;
    }
    if (best_.empty() || (cost_ != INT64_MAX && moments_.back().end() < bestCycles_)) {
      best_ = steps_;
      bestCycles_ = moments_.back().end();
    }
  }

  bool mayGain() const { return effort_ > 0 && !isNearLeast(bestCycles_); }

  bool isNearLeast(int64_t cycles) const {
    return static_cast<double>(cycles) <= (1 + kEstimateError / 2) * static_cast<double>(leastCycles());
  }

  int64_t leastCycles() const {
    std::array<int64_t, kUnits.size()> engines{};
    int64_t core = 0;
    for (const BlockGraph::Node& node : graph_.nodes) {
      core += node.timing.core;
      for (const auto& [unit, cycles] : node.timing.leaves)
        engines[static_cast<size_t>(target_.engineOf(unit))] += cycles;
    }
    return std::max(core, *std::ranges::max_element(engines));
  }

  bool isCommand(NodeId node) const {
    return !graph_.nodes[node].timing.leaves.empty() && graph_.nodes[node].timing.drains == 0;
  }

  WaitBits waitsOf(const Moment& moment, Order::Step step) const {
    return (step.waits == 0 ? 0 : step.waits & moment.inFlight()) | timeline_.waitsFor(moment, step.node);
  }

  /// The units of a command on which more urgent ones are in flight.
  UnitSet yieldsTo(const Moment& moment, const Steps& steps, NodeId node) const {
    UnitSet units = 0;
    for (unsigned left = isCommand(node) ? graph_.nodes[node].issues : 0; left != 0; left &= left - 1)
      for (int position = moment.unsynced[std::countr_zero(left)]; position < moment.position; ++position)
        if (const NodeId other = steps[position].node; tails_[other] > tails_[node])
          units |= graph_.nodes[other].issues & left & -left;
    return units;
  }

  Choice choiceOf(const Moment& moment, const Steps& steps, NodeId node, Priority priority) const {
    const Order::Step step{node, priority == Priority::Eager ? WaitBits{0} : yieldsTo(moment, steps, node)};
    const WaitBits waits = waitsOf(moment, step);
    return {step,
            moment.clock.doneAt(static_cast<UnitSet>((waits & kAllUnits) | graph_.nodes[node].queuesBehind)) +
                ((waits & kBarrierBit) != 0 ? target_.barrierCycles : 0)};
  }

  Steps listSchedule(Priority priority) {
    std::vector<int>& positions = timeline_.positions;
    std::ranges::fill(positions, Moment::kNone);
    std::vector<size_t> missing(count_);
    for (int node = 0; node < count_; ++node)
      missing[node] = graph_.nodes[node].needs.size();
    Steps steps;
    Moment moment(target_);
    std::vector<Choice> choices;
    for (int first = 0; first < count_;) {
      choices.clear();
      for (int node = first; node < std::min(first + kReach, count_); ++node)
        if (missing[node] == 0 && positions[node] == Moment::kNone)
          choices.push_back(choiceOf(moment, steps, node, priority));
      effort_ -= std::ssize(choices);
      auto next = pick(choices, priority);
      // The first that is left always fits, since each node that passed it left room.
      while (next->step.node != static_cast<NodeId>(first) &&
             !timeline_.leavesRoom(moment, next->step.node, first)) {
        choices.erase(next);
        next = pick(choices, priority);
      }
      const Order::Step step = steps.emplace_back(next->step);
      const WaitBits waits = waitsOf(moment, step);
      positions[step.node] = moment.position;
      timeline_.advance(moment, step.node, waits);
      for (const NodeId successor : graph_.nodes[step.node].successors)
        --missing[successor];
      while (first < count_ && positions[first] != Moment::kNone)
        ++first;
    }
    return steps;
  }

  std::vector<Choice>::const_iterator pick(const std::vector<Choice>& choices, Priority priority) const {
    const auto urgent = std::ranges::max_element(
        choices, {}, [&](const Choice& choice) { return heights_[choice.step.node]; });
    return std::ranges::min_element(choices, {}, [&](const Choice& choice) {
      const NodeId node = choice.step.node;
      const int64_t end = choice.start + (isCommand(node) ? 0 : graph_.nodes[node].timing.core);
      const bool delays = priority == Priority::Urgent && node != urgent->step.node && end > urgent->start;
      return std::tuple(delays, choice.start, !isCommand(node), -heights_[node]);
    });
  }

  /// The end counts most. The other ends lead the search over its plateaus.
  int64_t costOf(int64_t end, int64_t flow) const { return 4 * end * count_ + flow; }

  /// Makes `steps` the current order, and returns its cost.
  int64_t adopt(const Steps& steps) {
    steps_ = steps;
    for (int position = 0; position < count_; ++position)
      timeline_.positions[steps_[position].node] = position;
    return retime(0);
  }

  int64_t retime(int from) {
    bool fits = true;
    for (int position = from; position < count_; ++position) {
      Moment& moment = moments_[position + 1] = moments_[position];
      fits = timeline_.advance(moment, steps_[position].node, waitsOf(moment, steps_[position])) && fits;
    }
    effort_ -= count_ - from;
    return cost_ = fits ? costOf(moments_.back().end(), moments_.back().flow) : INT64_MAX;
  }

  /// The likely cost of `steps_`, which differ from those that were last timed only from `first` to `last`.
  /// Once the two keep pace, the rest is taken to shift as a whole.
  int64_t forecast(int first, int last) {
    Moment moment = moments_[first];
    for (int position = first; position < count_; ++position, --effort_) {
      if (position > last) {
        const Moment& old = moments_[position];
        const int64_t lag = moment.clock.now - old.clock.now;
        const bool keepsPace =
            moment.inFlight() == old.inFlight() && std::ranges::all_of(kUnits, [&](Unit unit) {
              return moment.clock.doneAt(bitOf(unit)) - old.clock.doneAt(bitOf(unit)) == lag;
            });
        if (keepsPace || position > last + kHorizon)
          return cost_ + costOf(lag, moment.flow - old.flow + lag * (count_ - position));
      }
      if (!timeline_.advance(moment, steps_[position].node, waitsOf(moment, steps_[position])))
        return INT64_MAX;
    }
    return costOf(moment.end(), moment.flow);
  }

  void move(int from, int to) {
    for (const int way = to < from ? -1 : 1; from != to; from += way) {
      std::swap(steps_[from], steps_[from + way]);
      timeline_.positions[steps_[from].node] = from;
    }
    timeline_.positions[steps_[to].node] = to;
  }

  /// Moves the node to the best place that its dependences allow.
  void improve(NodeId node) {
    const BlockGraph::Node& facts = graph_.nodes[node];
    const int home = timeline_.positions[node];
    const WaitBits waits = steps_[home].waits;
    int earliest = std::max(home - kReach, 0);
    int latest = std::min(home + kHorizon, count_ - 1);
    for (const Dependence& edge : facts.needs)
      earliest = std::max(earliest, timeline_.positions[edge.from] + 1);
    for (const NodeId successor : facts.successors)
      latest = std::min(latest, timeline_.positions[successor] - 1);

    std::tuple best(cost_, home, waits);
    for (const int way : {-1, 1}) {
      int at = home;
      for (int to = way < 0 ? home : home + 1; to >= earliest && to <= latest; to += way) {
        move(std::exchange(at, to), to);
        int64_t cost = 0;
        for (const WaitBits first : {WaitBits{0}, facts.issues}) {
          steps_[to].waits = first;
          cost = forecast(std::min(home, to), std::max(home, to));
          if (cost < std::get<0>(best))
            best = {cost, to, first};
          if (!isCommand(node) || (moments_[std::min(to, count_)].inFlight() & facts.issues) == 0)
            break;
        }
        // Its tiles would only live longer yet.
        if (cost == INT64_MAX)
          break;
      }
      move(at, home);
    }
    const auto settle = [&](int from, int to, WaitBits first) {
      move(from, to);
      steps_[to].waits = first;
      return retime(std::min(from, to));
    };
    steps_[home].waits = waits;
    const auto [cost, to, first] = best;
    if (const int64_t before = cost_; cost < before && settle(home, to, first) >= before)
      settle(to, home, waits);
  }

  const BlockGraph& graph_;
  const Target& target_;
  Timeline timeline_;
  int count_;
  int64_t& effort_;
  /// By node: the longest path to the end, from when it is done and from when it starts.
  std::vector<int64_t> tails_, heights_;
  /// The current order. Its waits are those that no dependence asks for.
  Steps steps_;
  /// Before each of its steps, and after the last.
  std::vector<Moment> moments_;
  int64_t cost_ = 0;
  Steps best_;
  int64_t bestCycles_ = 0;
};

} // namespace

BlockOrder orderBlock(const BlockGraph& graph, const Target& target, int64_t& effort) {
  return BlockScheduler(graph, target, effort).run();
}

} // namespace ptoc::passes
