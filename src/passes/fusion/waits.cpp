// Cuts vector loops at their waits, by running a clock over the groups in their order.
#include "passes/fusion/waits.h"

#include "passes/places.h"
#include "passes/retreat.h"
#include "passes/scheduling/timing.h"
#include "ptoc/analysis/access.h"

#include <fmt/format.h>
#include <unordered_set>
#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

/// Looking for a recurrence is quadratic, so a longer pipeline counts as having none.
constexpr size_t kMostGroupsInRecurrence = 256;
/// The accesses of one unit's commands that are remembered. Older ones count as done.
constexpr size_t kRememberedAccesses = 128;

/// The boxes that some ops touch, and whether they write them.
class Touched {
public:
  void add(Ref box, bool writes) { boxes_.emplace_back(box, writes); }
  void keepNewest(size_t count) {
    boxes_.erase(boxes_.begin(), boxes_.end() - std::min(count, boxes_.size()));
  }
  bool has(BufferId buffer) const {
    return std::ranges::any_of(boxes_, [&](const auto& other) { return other.first.buffer == buffer; });
  }
  bool conflictsWith(const Exprs& exprs, Ref box, bool writes) const {
    return std::ranges::any_of(boxes_, [&](const auto& other) {
      return other.first.buffer == box.buffer && (writes || other.second) &&
             analysis::mayOverlap(exprs, box, other.first);
    });
  }

private:
  std::vector<std::pair<Ref, bool>> boxes_;
};

class Cutter {
public:
  Cutter(const analysis::Machine& machine, const Context& context, std::span<const Group> groups,
         const std::function<bool(BufferId)>& isCarried)
      : machine_(machine), module_(machine.module), unit_(machine.target.vector), context_(context),
        groups_(groups), isCarried_(isCarried), clock_(machine.target) {}

  /// Runs a group, and returns its two parts if it is cut.
  std::optional<std::pair<Group, Group>> run(size_t index) {
    const Group& group = groups_[index];
    if (!group.isLoop) {
      walk(module_, group.ops, [&](OpId id) { issue(id, index); });
      return std::nullopt;
    }
    UnitSet awaited = 0;
    for (const Group::Touch& touch : group.touches)
      awaited |= unitsBefore(touch.walk.ref, touch.writes);
    std::optional<std::pair<Group, Group>> parts;
    if (awaited != 0 && group.ops.size() > 1)
      parts = cut(index, latestOf(awaited));
    drain(awaited);
    clock_.now += cyclesOf(parts ? parts->second : group, arithmeticOf(parts ? parts->second : group));
    return parts;
  }

private:
  /// What a unit has been given since it was last waited for.
  struct Queue {
    Touched buffers;
    OpId lastOp;
    size_t lastGroup = 0;
  };

  UnitSet unitsBefore(Ref box, bool writes) const {
    UnitSet units = 0;
    for (const Unit unit : kUnits)
      if (queues_[static_cast<size_t>(unit)].buffers.conflictsWith(module_.exprs, box, writes))
        units |= bitOf(unit);
    return units;
  }

  Unit latestOf(UnitSet units) const {
    const auto doneAt = [&](Unit unit) { return (units & bitOf(unit)) != 0 ? clock_.doneAt(unit) : -1; };
    return *std::max_element(kUnits.begin(), kUnits.end(),
                             [&](Unit a, Unit b) { return doneAt(a) < doneAt(b); });
  }

  void drain(UnitSet units) {
    clock_.drain(units);
    for (const Unit unit : kUnits)
      if ((units & bitOf(unit)) != 0)
        queues_[static_cast<size_t>(unit)].buffers.keepNewest(0);
  }

  void issue(OpId id, size_t group) {
    const Op& op = module_[id];
    forEachAccess(module_, op,
                  [&](const Access& access) { drain(unitsBefore(access.ref, access.isResult())); });
    const std::optional<Unit> unit = isVectorOp(op.kind) ? std::nullopt : machine_.unitOf(op);
    if (!unit)
      return;
    Timing timing;
    timing.leaves.push_back({*unit, machine_.busyCycles(op)});
    clock_.run(timing);
    Queue& queue = queues_[static_cast<size_t>(*unit)];
    forEachAccess(module_, op,
                  [&](const Access& access) { queue.buffers.add(access.ref, access.isResult()); });
    queue.buffers.keepNewest(kRememberedAccesses);
    queue.lastOp = id;
    queue.lastGroup = group;
  }

  int64_t arithmeticOf(const Group& group) const {
    int64_t weight = 0;
    for (const OpId id : group.ops)
      weight += machine_.arithmeticWeight(module_[id]);
    return weight;
  }

  /// Of a loop over the group's shape with one load, one store, and this much more.
  int64_t cyclesOf(const Group& group, int64_t weight) const {
    return unit_.cycles(group.elements(module_.exprs),
                        unit_.weight(VectorWork::FirstLoad) + unit_.weight(VectorWork::Store) + weight);
  }

  /// Parts the ops that need nothing of `last` from the others, if that ends sooner.
  std::optional<std::pair<Group, Group>> cut(size_t index, Unit last) {
    const Group& group = groups_[index];
    const Queue& queue = queues_[static_cast<size_t>(last)];
    std::vector<OpId> early, late;
    Touched byLate;
    int64_t start = clock_.now;
    for (auto first = group.touches.begin(); first != group.touches.end();) {
      const auto end = std::find_if(first, group.touches.end(),
                                    [&](const Group::Touch& touch) { return touch.op != first->op; });
      const bool isLate = std::any_of(first, end, [&](const Group::Touch& touch) {
        return queue.buffers.conflictsWith(module_.exprs, touch.walk.ref, touch.writes) ||
               byLate.conflictsWith(module_.exprs, touch.walk.ref, touch.writes);
      });
      (isLate ? late : early).push_back(group.ops[first->op]);
      for (; first != end; ++first) {
        if (isLate)
          byLate.add(first->walk.ref, first->writes);
        else if (const UnitSet units = unitsBefore(first->walk.ref, first->writes); units != 0)
          start = std::max(start, clock_.doneAt(latestOf(units)));
      }
    }
    if (early.empty() || policyAt(module_, module_[early[0]]).leastScratch)
      return std::nullopt;
    std::pair parts(Group(module_, early), Group(module_, late));
    if (!pays(parts.first, byLate, clock_.doneAt(last) - start) ||
        (isCarried_ && !isRecurrence(queue.lastGroup, index)))
      return std::nullopt;
    context_.remark(Diag::NotFused, module_[late[0]].loc, [&] {
      return fmt::format("not fused with {}, which can then run under {}",
                         lineBeside(module_, module_[early.back()].loc, module_[late[0]].loc),
                         module_.describe(module_[queue.lastOp]));
    });
    return parts;
  }

  /// The second loop is shorter by the first one's arithmetic, but loads what crosses the cut. It starts
  /// later if the first one, which stores that, takes more than the `slack`.
  bool pays(const Group& early, const Touched& byLate, int64_t slack) const {
    std::unordered_set<BufferId> crossing;
    for (const Group::Touch& touch : early.touches) {
      const BufferId tile = touch.walk.ref.buffer;
      if (touch.writes && byLate.has(tile) && module_[tile].space == Space::Reg)
        return false;
      if (touch.writes && byLate.has(tile))
        crossing.insert(tile);
    }
    const int64_t arithmetic = arithmeticOf(early), crossings = std::ssize(crossing);
    const int64_t saved =
        cyclesOf(early, arithmetic) - cyclesOf(early, crossings * unit_.weight(VectorWork::FurtherLoad));
    const int64_t own = cyclesOf(early, arithmetic + (crossings - 1) * unit_.weight(VectorWork::Store));
    // Less arithmetic than a store would be recomputed in the second loop anyway.
    return arithmetic >= unit_.weight(VectorWork::Store) &&
           saved - std::max<int64_t>(own - slack, 0) > unit_.latency;
  }

  /// Whether what the loop computes reaches the command of the next trip.
  bool isRecurrence(size_t command, size_t loop) const {
    if (groups_.size() > kMostGroupsInRecurrence)
      return false;
    std::unordered_set<BufferId> reached;
    const auto follow = [&](size_t index) {
      const std::span<const Group::Touch> touches = groups_[index].touches;
      const bool isReached =
          index == loop || std::any_of(touches.begin(), touches.end(), [&](const Group::Touch& touch) {
            return reached.contains(touch.walk.ref.buffer);
          });
      for (const Group::Touch& touch : touches)
        if (isReached && touch.writes)
          reached.insert(touch.walk.ref.buffer);
      return isReached;
    };
    for (size_t index = loop; index < groups_.size(); ++index)
      follow(index);
    std::erase_if(reached, [&](BufferId tile) { return !isCarried_(tile); });
    for (size_t index = 0; index < command; ++index)
      follow(index);
    return follow(command);
  }

  const analysis::Machine& machine_;
  Module& module_;
  const VectorUnit& unit_;
  const Context& context_;
  std::span<const Group> groups_;
  const std::function<bool(BufferId)>& isCarried_;
  Clock clock_;
  std::array<Queue, kUnits.size()> queues_;
};

} // namespace

void cutAtWaits(const analysis::Machine& machine, const Context& context, std::vector<Group>& groups,
                const std::function<bool(BufferId)>& isCarried) {
  Cutter cutter(machine, context, groups, isCarried);
  std::map<size_t, std::pair<Group, Group>> cuts;
  for (size_t index = 0; index < groups.size(); ++index)
    if (auto parts = cutter.run(index))
      cuts.emplace(index, std::move(*parts));
  if (cuts.empty())
    return;
  std::vector<Group> whole = std::exchange(groups, {});
  for (size_t index = 0; index < whole.size(); ++index) {
    const auto cut = cuts.find(index);
    if (cut != cuts.end())
      groups.push_back(std::move(cut->second.first));
    groups.push_back(std::move(cut != cuts.end() ? cut->second.second : whole[index]));
  }
}

} // namespace ptoc::passes
