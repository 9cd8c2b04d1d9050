// Pipelines loops from the inside out. An inner pipeline's prologue and epilogue become ordinary statements
// of the loop round it. Then the code outside the pipelines is reordered.
#include "passes/memory/overflow.h"
#include "passes/retreat.h"
#include "passes/scheduling/budgets.h"
#include "passes/scheduling/collapse.h"
#include "passes/scheduling/halve.h"
#include "passes/scheduling/part_slots.h"
#include "passes/scheduling/pipeline_writer.h"
#include "passes/scheduling/predicate.h"
#include "passes/scheduling/reorder.h"
#include "passes/scheduling/search.h"
#include "ptoc/support/cancellation.h"

#include <fmt/format.h>
#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

/// The prologue and epilogue repeat the body, so a larger one is left as it is.
constexpr int kMostOps = 1000;
/// An inner loop counts as this many, since what is gained round several levels of them is slight.
constexpr int kOpsPerLoop = 150;
/// So many inside a vector loop count as one, since they are scheduled as one.
constexpr int kFusedOpsPerOp = 8;
/// Orders tried for each node of a loop, and at least and at most for one loop.
constexpr int64_t kEffortPerNode = 900;
constexpr int64_t kLeastEffort = 60;
constexpr int64_t kMostEffort = 14'000;
/// A try takes time in proportion to the nodes, so a loop with more than this many gets fewer.
constexpr int64_t kMostNodesAtFullEffort = 64;
constexpr SpaceBytes kAllBytes{INT64_MAX, INT64_MAX, INT64_MAX};

class Scheduler {
public:
  Scheduler(Module& module, const Context& context)
      : module_(module), context_(context), machine_(module, context.target), builder_(module),
        estimator_(machine_), searches_(context.target) {}

  void run() {
    bool hasLoop = false;
    walk(module_, module_.body, [&](OpId id) { hasLoop = hasLoop || module_[id].kind == OpKind::For; });
    if (!hasLoop)
      return;
    budgets_ = loopBudgets(machine_);
    module_.body = scheduleBlock(module_.body, 1, kAllBytes);
    for (Remark& remark : remarks_)
      context_.remark(remark.kind, remark.loc, [&] { return std::move(remark.text); });
  }

private:
  struct Remark {
    Diag kind;
    SourceLoc loc;
    std::string text;
  };

  /// One way to run a loop, whose inner loops are written already.
  struct Plan {
    /// With its body as written, and with the one that `graph` describes.
    Op written, loop;
    /// Why it is not pipelined; empty if it is.
    std::string obstacle;
    std::optional<LoopGraph> graph;
    ScheduleGoal goal;
    int effort = 0;
    Schedule schedule;
    int64_t cycles = 0;
    BufferId halved;
    bool isParted = false;
  };

  /// Remarks wait until the end, since a plan may yet be dropped.
  template <class MakeText>
  void remark(Diag kind, SourceLoc loc, MakeText makeText) {
    if (context_.isHeard())
      remarks_.push_back({kind, loc, makeText()});
  }

  /// `repeats` estimates how often the block runs. No loop in it takes more than `most`. The original stays
  /// as it is.
  Block scheduleBlock(Block block, int64_t repeats, const SpaceBytes& most) {
    if (std::ranges::none_of(block, [&](OpId id) {
          return module_[id].kind == OpKind::For || module_[id].kind == OpKind::If;
        }))
      return block;
    return builder_.nested([&] {
      for (const OpId id : block) {
        if (module_[id].kind == OpKind::For) {
          write(id, planNest(id, repeats, most));
        } else if (module_[id].kind == OpKind::If) {
          Op branch = module_[id];
          branch.body = scheduleBlock(branch.body, repeats, most);
          branch.orElse = scheduleBlock(branch.orElse, repeats, most);
          append(id, branch);
        } else {
          builder_.append(id);
        }
      }
    });
  }

  void append(OpId original, const Op& op) {
    const bool isSame = std::ranges::equal(op.body, module_[original].body) &&
                        std::ranges::equal(op.orElse, module_[original].orElse);
    builder_.append(isSame ? original : module_.ops.add(op));
  }

  /// The loop doubles the slots of those inside it. Where that does not fit, they may do better with fewer.
  Plan planNest(OpId id, int64_t repeats, const SpaceBytes& most) {
    const size_t earlier = remarks_.size();
    Plan greedy = planLoop(id, repeats, most, most);
    const SpaceBytes fewer = leanerBudget(greedy, most);
    if (fewer == most)
      return greedy;
    const size_t first = remarks_.size();
    Plan lean = planLoop(id, repeats, most, fewer);
    if (!lean.obstacle.empty() || !isFaster(lean.cycles, greedy.cycles)) {
      remarks_.resize(first);
      return greedy;
    }
    remarks_.erase(remarks_.begin() + earlier, remarks_.begin() + first);
    remark(Diag::Pipelined, lean.loop.loc, [&] {
      return fmt::format(
          "its inner loops give up slots, so that the nest takes about {} cycles instead of {}", lean.cycles,
          greedy.cycles);
    });
    return lean;
  }

  /// Less than the inner loops took, in each space that is too short to have their tiles twice.
  SpaceBytes leanerBudget(const Plan& plan, SpaceBytes most) const {
    if (!plan.graph || plan.graph->hints.empty() || !hasRoomToGain(plan))
      return most;
    SpaceBytes slots{};
    for (const LoopGraph::Tile& tile : plan.graph->tiles)
      slots[static_cast<size_t>(tile.space)] += module_[tile.tile].slotAxes > 0 ? tile.bytes : 0;
    for (const Space space : kSramSpaces)
      if (const auto index = static_cast<size_t>(space);
          slots[index] != 0 && lacksSecondSlots(*plan.graph, plan.goal, space))
        most[index] = std::min(most[index], slots[index] - 1);
    return most;
  }

  /// Takes the block's ops from `allowance`, and stops counting when that is spent.
  void spend(Block block, int& allowance) const {
    for (const OpId id : block) {
      allowance -= module_[id].kind == OpKind::For ? kOpsPerLoop : 1;
      if (allowance < 0)
        return;
      if (module_[id].kind == OpKind::Fused)
        allowance -= static_cast<int>(module_[id].body.size()) / kFusedOpsPerOp;
      else
        spend(module_[id].body, allowance);
      spend(module_[id].orElse, allowance);
    }
  }

  bool testsPlace(ExprId condition) const {
    return module_.exprs.uses(condition, Exprs::kCoreRow) || module_.exprs.uses(condition, Exprs::kCoreCol);
  }

  /// Templates branch on the core's place. Source lines cannot tell, since printed IR has its own.
  bool hasAuthorsIf(const Op& loop) const {
    bool found = false;
    walk(module_, loop.body, [&](OpId id) {
      const Op& op = module_[id];
      found = found || (op.kind == OpKind::If && !testsPlace(op.inputs[0].scalar));
    });
    return found;
  }

  /// Empty if nothing plainly keeps the loop from being pipelined.
  std::string obstacleTo(const Op& loop) {
    if (module_.intAttr(loop, AttrKey::Stages) == 1)
      return module_.isWhile(loop) ? "a `while` cannot start a trip until the one before has decided on it"
                                   : "it has `stages 1`";
    if (policyAt(module_, loop).optLevel < 2)
      return "SRAM is short here";
    if (module_.exprs[module_.tripCount(loop)].range.hi < 2)
      return "it has at most one trip";
    int allowance = kMostOps;
    spend(loop.body, allowance);
    if (allowance < 0)
      return "its body is too large to repeat in a prologue and an epilogue";
    if (module_.settings.vendorSync && hasAuthorsIf(loop))
      return "the vendor's rules give up on a body with an `if`";
    return "";
  }

  Plan planLoop(OpId id, int64_t repeats, const SpaceBytes& most, const SpaceBytes& mostInside) {
    pollCancellation();
    Plan plan{module_[id]};
    const int64_t trips = likelyTrips(module_, plan.written);
    plan.written.body =
        scheduleBlock(plan.written.body, std::min<int64_t>(repeats * trips, INT32_MAX), mostInside);
    Op& loop = plan.loop = plan.written;
    if (plan.obstacle = obstacleTo(loop); !plan.obstacle.empty())
      return plan;
    if (!module_.settings.vendorSync)
      loop.body = predicateBranches(module_, loop.body, context_.target);
    auto built = buildLoopGraph(machine_, estimator_, loop);
    if (const auto* obstacle = std::get_if<std::string>(&built)) {
      plan.obstacle = *obstacle;
      return plan;
    }
    if (const auto& nodes = std::get<LoopGraph>(built).nodes;
        nodes.size() < 2 ||
        std::ranges::all_of(nodes, [](const auto& node) { return node.timing.leaves.empty(); })) {
      plan.obstacle = "it has no work that could overlap";
      return plan;
    }
    plan.graph.emplace(std::get<LoopGraph>(std::move(built)));
    const int64_t pinned = module_.intAttr(loop, AttrKey::Stages);
    plan.goal = {trips, module_.exprs[module_.tripCount(loop)].range.hi,
                 static_cast<int>(std::min<int64_t>(pinned, ScheduleGoal::kMostStages)), budgets_.at(id),
                 repeats > 1};
    for (size_t space = 0; space < most.size() && pinned == 0; ++space)
      plan.goal.budget[space] = std::min(plan.goal.budget[space], most[space]);
    search(plan, repeats);
    if (pinned == 0 && hasRoomToGain(plan))
      plan.graph->hints.empty() ? tryHalves(plan) : tryParts(plan);
    return plan;
  }

  void search(Plan& plan, int64_t repeats) {
    const LoopGraph& graph = *plan.graph;
    // The graph knows no way to enter an inner pipeline with work in flight, so it would overstate such a
    // body.
    plan.cycles = graph.hints.empty() ? writtenCycles(graph, context_.target, plan.goal)
                                      : estimator_.loopCycles(plan.loop, plan.goal.trips) +
                                            plan.goal.trips * graph.leastClashes();
    plan.effort = effortFor(graph, plan.cycles, repeats);
    const std::optional<Schedule>& schedule = searches_.find(graph, plan.goal, plan.effort);
    const bool isPinned = plan.goal.pinnedDepth != 0;
    if (!schedule) {
      plan.obstacle = "SRAM is too short for more slots";
    } else if (!isPinned && !isFaster(schedule->cycles, plan.cycles)) {
      plan.obstacle = "no order that fits in SRAM is faster than the written one";
    } else if (!isPinned && suitsListScheduler(graph, *schedule)) {
      plan.obstacle = "its long trips gain nothing by overlapping, so each is only reordered";
    } else {
      plan.schedule = *schedule;
      plan.cycles = schedule->cycles;
    }
  }

  /// The search gives a long body few tries. If those only reorder it, the list scheduler does that better.
  static bool suitsListScheduler(const LoopGraph& graph, const Schedule& schedule) {
    return schedule.depth == 1 && std::ssize(graph.nodes) >= kMostNodesAtFullEffort;
  }

  void write(OpId original, Plan plan) {
    const SourceLoc loc = plan.loop.loc;
    if (plan.halved)
      remark(Diag::OperandSplit, module_[plan.halved].loc, [&] {
        return fmt::format("{} has no room for two slots of %{}, so it is cut in two halves that take turns",
                           capitals(*module_[plan.halved].space), module_[plan.halved].name);
      });
    if (plan.obstacle.empty()) {
      writePipeline(builder_, plan.loop, *plan.graph, plan.schedule, plan.goal.nested);
      remark(Diag::Pipelined, loc, [&] {
        return describe(*plan.graph, plan.schedule, module_.intAttr(plan.loop, AttrKey::Stages)) +
               (plan.isParted ? "; each large inner slot is a tile of its own" : "");
      });
    } else {
      append(original, plan.written);
    }
    if (context_.isHeard() && plan.graph && !plan.halved)
      explainBanks(plan.loop, std::move(*plan.graph), plan.goal, plan.effort, plan.cycles);
    if (!plan.obstacle.empty())
      remark(Diag::NotPipelined, loc, [&] { return "not pipelined: " + plan.obstacle; });
  }

  static bool lacksSecondSlots(const LoopGraph& graph, const ScheduleGoal& goal, Space space) {
    int64_t bytes = 0;
    for (const LoopGraph::Tile& tile : graph.tiles)
      bytes += tile.space == space ? tile.bytes : 0;
    return 2 * bytes > goal.budget[static_cast<size_t>(space)];
  }

  /// The largest tile of a space that cannot give two slots to each. Operands come first, since their
  /// multiplies lead to the rest.
  static BufferId tileToHalve(const LoopGraph& graph, const ScheduleGoal& goal) {
    for (const Space space : kSramSpaces)
      if (lacksSecondSlots(graph, goal, space))
        return std::ranges::max(
                   graph.tiles, {},
                   [&](const LoopGraph::Tile& tile) { return tile.space == space ? tile.bytes : 0; })
            .tile;
    return {};
  }

  void tryHalves(Plan& plan) {
    if (const BufferId tile = tileToHalve(*plan.graph, plan.goal);
        tile && adopt(plan, halveTile(machine_, plan.loop.body, tile)))
      plan.halved = tile;
  }

  /// Inner slots that are tiles of their own come free one by one, so the next trip needs no second set.
  void tryParts(Plan& plan) {
    std::vector<BufferId> tiles;
    for (const LoopGraph::Tile& tile : plan.graph->tiles)
      if (lacksSecondSlots(*plan.graph, plan.goal, tile.space) && module_[tile.tile].slotAxes > 0)
        tiles.push_back(tile.tile);
    plan.isParted = adopt(plan, partSlots(machine_, plan.loop.body, tiles));
  }

  /// Gives the loop this body instead, if there is one and it is clearly faster.
  bool adopt(Plan& plan, Block body) {
    if (body.empty())
      return false;
    Op loop = plan.loop;
    loop.body = body;
    auto built = buildLoopGraph(machine_, estimator_, loop);
    auto* graph = std::get_if<LoopGraph>(&built);
    if (!graph)
      return false;
    const std::optional<Schedule>& schedule = searches_.find(*graph, plan.goal, plan.effort);
    if (!schedule || !isFaster(schedule->cycles, plan.cycles, 2) || suitsListScheduler(*graph, *schedule))
      return false;
    plan.loop = loop;
    plan.obstacle.clear();
    plan.graph.emplace(std::move(*graph));
    plan.schedule = *schedule;
    plan.cycles = schedule->cycles;
    return true;
  }

  bool hasRoomToGain(const Plan& plan) const {
    return isFaster(Evaluator(*plan.graph, context_.target, plan.goal).leastPeriod() * plan.goal.trips,
                    plan.cycles, 4);
  }

  /// By so many times the error of an estimate.
  static bool isFaster(int64_t cycles, int64_t than, int errors = 1) {
    return static_cast<double>(cycles) <= (1 - errors * kEstimateError) * static_cast<double>(than);
  }

  /// Where the operands of a space are too large to alternate, compares `cycles` with those of a machine
  /// without banks.
  void explainBanks(const Op& loop, LoopGraph graph, const ScheduleGoal& goal, int effort, int64_t cycles) {
    std::string remedy;
    for (const Space space : kSramSpaces) {
      int64_t excess = -context_.target.bankBytes(space);
      const LoopGraph::Operand* largest = nullptr;
      for (const LoopGraph::Operand& operand : graph.operands)
        if (operand.space == space) {
          excess += operand.bytes;
          largest = largest && largest->bytes >= operand.bytes ? largest : &operand;
        }
      if (largest && excess > 0 && excess < largest->bytes)
        remedy =
            fmt::format("its operands in {} could alternate if {}", capitals(space),
                        describeSmaller(module_[largest->tile], context_.target, largest->bytes - excess));
    }
    if (remedy.empty())
      return;
    graph.forgetBanks();
    if (const std::optional<Schedule>& ideal = searches_.find(graph, goal, effort);
        ideal && isFaster(ideal->cycles, cycles))
      remark(Diag::BankConflict, loop.loc, [&] {
        return fmt::format("banks cost this loop about {} cycles a trip; {}",
                           (cycles - ideal->cycles) / goal.trips, remedy);
      });
  }

  /// It depends on nothing but the loop, so that no other part of the kernel can slow it. A loop that takes
  /// few cycles in all gets few tries.
  static int effortFor(const LoopGraph& graph, int64_t cycles, int64_t repeats) {
    constexpr int64_t kCyclesPerTry = 2;
    const int64_t atStake = std::min<int64_t>(cycles, INT32_MAX) * repeats / kCyclesPerTry;
    const int64_t nodes = std::ssize(graph.nodes);
    const int64_t most = kMostEffort * kMostNodesAtFullEffort / std::max(nodes, kMostNodesAtFullEffort);
    return static_cast<int>(std::max(std::min({kEffortPerNode * nodes, atStake, most}), kLeastEffort));
  }

  std::string describe(const LoopGraph& graph, const Schedule& schedule, int64_t pinned) const {
    std::string text =
        schedule.depth == 1 ? "reordered in 1 stage" : fmt::format("pipelined in {} stages", schedule.depth);
    if (pinned != 0 && pinned != schedule.depth)
      text += fmt::format(" (not the {} asked for: its dependences or the SRAM allow no more)", pinned);
    text += fmt::format(", about {} cycles a trip", schedule.period);
    const char* separator = "; slots: ";
    for (size_t tile = 0; tile < graph.tiles.size(); ++tile)
      if (schedule.slots[tile] > 1)
        text += fmt::format("{}%{} x {}{}", std::exchange(separator, ", "),
                            module_[graph.tiles[tile].tile].name, schedule.slots[tile],
                            schedule.alternates(graph.tiles[tile]) ? " in alternate banks" : "");
    return text;
  }

  Module& module_;
  const Context& context_;
  analysis::Machine machine_;
  Builder builder_;
  Estimator estimator_;
  Searches searches_;
  std::unordered_map<OpId, SpaceBytes> budgets_;
  std::vector<Remark> remarks_;
};

} // namespace

void schedule(Module& module, const Context& context) {
  if (module.settings.optLevel < 2)
    return;
  if (!module.settings.vendorSync)
    collapseNests(module, context);
  Scheduler(module, context).run();
  if (!module.settings.vendorSync)
    reorderBlocks(module, context);
}

} // namespace ptoc::passes
