// Decides which vector ops share a loop, by contracting nodes of the dependence graph.
#include "passes/fusion/grouping.h"

#include "passes/places.h"

#include <fmt/format.h>
#include <unordered_set>

namespace ptoc::passes {

using namespace ir;
using analysis::NodeId;

namespace {

/// How many groups back an op looks for a loop to join.
constexpr size_t kWindow = 24;
/// The accesses to one buffer that the graph tells apart: a few for each group of the window.
constexpr size_t kRememberedAccesses = 3 * kWindow;

bool feeds(const Group& earlier, const Group& later) {
  return std::any_of(earlier.touches.begin(), earlier.touches.end(), [&](const Group::Touch& write) {
    return write.writes &&
           std::any_of(later.touches.begin(), later.touches.end(), [&](const Group::Touch& read) {
             return !read.writes && read.walk.ref.buffer == write.walk.ref.buffer;
           });
  });
}

class Grouper {
public:
  Grouper(const analysis::Machine& machine, const Context& context, std::span<const Block> statements)
      : machine_(machine), module_(machine.module), context_(context), statements_(statements) {}

  std::vector<Group> run() {
    for (const Block statement : statements_)
      if (const Op& op = module_[statement[0]]; op.kind == OpKind::Mcast) {
        sent_.insert(op.inputs[0].ref.buffer);
        received_.insert(op.dest.buffer);
      }
    groups_.reserve(statements_.size());
    for (NodeId node = 0; node < statements_.size(); ++node) {
      size_t later = groups_.size();
      const size_t first = later - std::min(later, kWindow);
      groups_.emplace_back(module_, statements_[node][0]).nodes.push_back(node);
      if (!sent_.empty())
        noteMulticasts(groups_.back());
      for (size_t earlier = later; groups_[later].isLoop && earlier-- > first;)
        if (groups_[earlier].isLoop)
          later = join(earlier, later);
    }
    return std::move(groups_);
  }

private:
  void noteMulticasts(Group& group) const {
    for (const Group::Touch& touch : group.touches) {
      group.sends = group.sends || (touch.writes && sent_.contains(touch.walk.ref.buffer));
      group.receives = group.receives || (!touch.writes && received_.contains(touch.walk.ref.buffer));
    }
  }

  /// Joining two loops that share no data saves only a start. That matters to a short loop, and a longer one
  /// gives up its freedom to move for it only to join its neighbour in a tile, such as the next row's.
  bool joiningPays(const Group& first, const Group& second) const {
    constexpr int64_t kStartsInShortLoop = 8;
    const VectorUnit& unit = machine_.target.vector;
    const int64_t elements = second.elements(module_.exprs);
    const int64_t leastWeight = unit.weight(VectorWork::FirstLoad) + unit.weight(VectorWork::Store);
    if (sharesData(first, second))
      return true;
    // One multicast would have to wait for the other.
    if ((first.receives && second.sends && !second.receives) ||
        (second.receives && first.sends && !first.receives))
      return false;
    return elements <= unit.granule ||
           (unit.cycles(elements, leastWeight) <= kStartsInShortLoop * unit.latency &&
            sharesTile(first, second));
  }

  /// Returns where the later loop is afterwards.
  size_t join(size_t earlier, size_t later) {
    const Group& first = groups_[earlier];
    const Group& second = groups_[later];
    const bool explains = context_.isHeard() && second.ops.size() == 1 && feeds(first, second);
    const auto lineOf = [&](OpId op) {
      return lineBeside(module_, module_[op].loc, module_[second.ops[0]].loc);
    };
    const auto decline = [&](const auto& reason) {
      if (explains)
        context_.remark(Diag::NotFused, module_[second.ops[0]].loc, [&] {
          return fmt::format("not fused with {}: {}", lineOf(first.ops.back()), reason());
        });
      return later;
    };
    const bool pays = first.shape == second.shape && first.ops.size() + second.ops.size() <= kMostFusedOps &&
                      joiningPays(first, second);
    if (!pays && !explains)
      return later;
    if (const auto reason = obstacle(module_, machine_.target, first, second))
      return decline([&] { return *reason; });
    if (!pays)
      return later;

    // What stands between goes before the joint loop if the later half needs it, and after it otherwise.
    std::vector<size_t> needed;
    if (earlier + 1 < later)
      markNeeds(second, true);
    for (size_t i = later - 1; i > earlier; --i) {
      if (!isNeeded(groups_[i]))
        continue;
      if (dependsOn(groups_[i], first))
        return decline([&] { return fmt::format("{} must run between them", lineOf(groups_[i].ops[0])); });
      markNeeds(groups_[needed.emplace_back(i)], false);
    }
    groups_[earlier].append(second);
    groups_.erase(groups_.begin() + later);
    for (auto i = needed.rbegin(); i != needed.rend(); ++i)
      std::rotate(groups_.begin() + earlier++, groups_.begin() + *i, groups_.begin() + *i + 1);
    return earlier;
  }

  /// Most runs never move a statement, and need no graph.
  const analysis::DependenceGraph& graph() {
    if (!graph_) {
      graph_.emplace(machine_, statements_, nullptr, kRememberedAccesses);
      marks_.resize(statements_.size());
    }
    return *graph_;
  }

  void markNeeds(const Group& group, bool afresh) {
    mark_ += afresh ? 1 : 0;
    horizon_ = afresh ? 0 : horizon_;
    for (const NodeId node : group.nodes) {
      horizon_ = std::max(horizon_, graph().horizon(node));
      graph().forEachEdgeInto(node, [&](const analysis::Dependence& edge) { marks_[edge.from] = mark_; });
    }
  }

  bool isNeeded(const Group& group) const {
    return std::any_of(group.nodes.begin(), group.nodes.end(),
                       [&](NodeId node) { return node < horizon_ || marks_[node] == mark_; });
  }

  bool dependsOn(const Group& later, const Group& earlier) {
    const NodeId oldest = *std::min_element(earlier.nodes.begin(), earlier.nodes.end());
    bool depends = false;
    for (const NodeId node : later.nodes) {
      depends = depends || oldest < graph().horizon(node);
      graph().forEachEdgeInto(node, [&](const analysis::Dependence& edge) {
        depends = depends ||
                  std::find(earlier.nodes.begin(), earlier.nodes.end(), edge.from) != earlier.nodes.end();
      });
    }
    return depends;
  }

  const analysis::Machine& machine_;
  const Module& module_;
  const Context& context_;
  std::span<const Block> statements_;
  std::vector<Group> groups_;
  /// The sources and the destinations of multicasts.
  std::unordered_set<BufferId> sent_, received_;
  std::optional<analysis::DependenceGraph> graph_;
  /// The nodes that the join at hand needs are those below `horizon_`, and those whose mark is `mark_`.
  std::vector<uint32_t> marks_;
  uint32_t mark_ = 0;
  NodeId horizon_ = 0;
};

} // namespace

std::vector<Group> formGroups(const analysis::Machine& machine, const Context& context,
                              std::span<const Block> statements) {
  return Grouper(machine, context, statements).run();
}

} // namespace ptoc::passes
