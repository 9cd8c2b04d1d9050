// Forms vector loops, one run at a time. A run is the statements of a block between two that nothing may
// cross, or a stretch of them if they are very many.
#include "passes/fusion/grouping.h"
#include "passes/fusion/registers.h"
#include "passes/fusion/respell.h"
#include "passes/fusion/rims.h"
#include "passes/fusion/storage.h"
#include "passes/fusion/unroll.h"
#include "passes/fusion/waits.h"
#include "passes/places.h"
#include "passes/reinterprets.h"
#include "passes/retreat.h"
#include "ptoc/ir/builder.h"

#include <fmt/format.h>
#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

/// An `if` with more ops than this is not looked into, and nothing moves across it.
constexpr int kMostOpsCrossed = 16;
/// A run is swept many times, which is twice as fast while it stays in the host's cache.
constexpr uint32_t kMostOpsInRun = 2048;

class Fuser {
public:
  Fuser(Module& module, const Context& context)
      : module_(module), context_(context), machine_(module, context.target), builder_(module) {}

  void run() {
    survey(module_.body, {});
    values_.emplace(module_, positions_);
    module_.body = fuseBlock(module_.body, {});
  }

private:
  struct TileFacts {
    /// Its `alloc`, if it has one yet, and the innermost loop round that.
    OpId alloc, loop;
    uint32_t lastUse = 0;
    /// The depth of its block, while its `alloc` has been seen but not yet emitted.
    int undeclaredAt = 0;
  };
  struct OpFacts {
    /// The number of the last op inside it.
    uint32_t last = 0;
    /// The ops inside it and itself; huge if nothing may move across one of them.
    int size = 0;
  };

  /// Returns the block's size.
  int survey(Block block, OpId loop) {
    int size = 0;
    uint32_t run = ++runCount_, runStart = count_;
    for (const OpId id : block) {
      const Op& op = module_[id];
      const uint32_t number = ++count_;
      if (op.buffer)
        tiles_[op.buffer] = {id, loop};
      forEachRef(op, [&](Ref ref) { tiles_[ref.buffer].lastUse = number; });
      int inside = survey(op.body, op.kind == OpKind::For ? id : loop);
      inside += survey(op.orElse, loop);
      const bool fixed = op.kind == OpKind::For || op.kind == OpKind::Print ||
                         info(op.kind).opClass == OpClass::Wait ||
                         (isVectorOp(op.kind) && policyAt(module_, op).optLevel < 1);
      ops_[id] = {count_, fixed ? kMostOpsCrossed + 1 : 1 + (op.kind == OpKind::If ? inside : 0)};
      size += ops_[id].size;
      const bool endsRun = ops_[id].size > kMostOpsCrossed;
      positions_[id] = {number, endsRun ? 0 : run};
      if (op.kind == OpKind::Fused)
        for (const OpId member : op.body)
          positions_[member] = Position(positions_[id]);
      if (endsRun || count_ - runStart >= kMostOpsInRun) {
        run = ++runCount_;
        runStart = count_;
      }
    }
    return size;
  }

  Block fuseBlock(Block block, OpId loop) {
    if (block.empty())
      return block;
    ++depth_;
    const Block fused = builder_.nested([&] {
      std::vector<Block> run;
      std::vector<BufferId> declared;
      for (const OpId& id : block) {
        Op& op = module_[id];
        if (op.kind == OpKind::Alloc) {
          tiles_[declared.emplace_back(op.buffer)].undeclaredAt = depth_;
          continue;
        }
        const Position position = positions_[id];
        if (position.run == 0 || (!run.empty() && positions_[run[0][0]].run != position.run))
          fuseRun(std::exchange(run, {}), loop, position.number - 1);
        if (op.kind == OpKind::For || op.kind == OpKind::If) {
          op.body = fuseBlock(op.body, op.kind == OpKind::For ? id : loop);
          op.orElse = fuseBlock(op.orElse, loop);
        }
        if (position.run != 0) {
          run.emplace_back(&id, 1);
          continue;
        }
        for (const BufferId tile : std::exchange(declared, {}))
          if (tiles_[tile].lastUse >= position.number)
            declare(tile);
        builder_.append(id);
      }
      fuseRun(run, loop, ops_[block.back()].last);
    });
    --depth_;
    return fused;
  }

  bool mayBePipelined(const Op& loop) const {
    return policyAt(module_, loop).optLevel >= 2 && module_.intAttr(loop, AttrKey::Stages) != 1;
  }

  /// `end` is the number of the run's last op.
  void fuseRun(std::span<const Block> run, OpId loop, uint32_t end) {
    std::vector<Group> groups = formGroups(machine_, context_, run);
    std::function<bool(BufferId)> isCarried;
    if (loop && mayBePipelined(module_[loop]))
      isCarried = [&](BufferId tile) {
        return !values_->contains(tile) && std::as_const(tiles_)[tile].loop != loop;
      };
    cutAtWaits(machine_, context_, groups, isCarried);
    keepInRegisters(module_, context_, groups, [&](BufferId tile) {
      const TileFacts& facts = std::as_const(tiles_)[tile];
      return values_->contains(tile) || (facts.loop == loop && facts.lastUse <= end);
    });
    for (const BufferId tile : values_->chooseStorage(groups))
      tiles_[tile].undeclaredAt = depth_;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (groups[i].ops.empty())
        continue;
      if (i + 1 < groups.size() && joinArms(module_[groups[i].ops[0]], groups[i + 1]))
        groups[i + 1].ops.clear();
      emit(formLoop(groups[i]));
    }
  }

  /// Copies the loop that follows an `if` into both arms, if it can join the loop that ends one of them.
  bool joinArms(Op& branch, const Group& next) {
    if (branch.kind != OpKind::If || !next.isLoop || next.ops.empty())
      return false;
    const Group following(module_, next.ops);
    const auto joins = [&](Block arm) {
      if (arm.empty() || !isVectorOp(module_[arm.back()].kind))
        return false;
      const Group last(module_, arm.back());
      return sharesData(last, following) && !obstacle(module_, context_.target, last, following);
    };
    if (!joins(branch.body) && !joins(branch.orElse))
      return false;
    const OpId loop = formLoop(following);
    for (Block* arm : {&branch.body, &branch.orElse}) {
      Builder copier(module_);
      Cloner(copier).clone(loop);
      std::vector<OpId> ops(arm->begin(), arm->end());
      ops.push_back(copier.finish()[0]);
      if (joins(*arm)) {
        Group joint(module_, arm->back());
        joint.append(Group(module_, ops.back()));
        ops.pop_back();
        ops.back() = formLoop(joint);
      }
      *arm = module_.keep(ops);
    }
    return true;
  }

  OpId formLoop(const Group& group) {
    if (group.ops.size() == 1)
      return group.ops[0];
    const Block body = builder_.nested([&] {
      std::vector<BufferId> declared;
      for (const OpId id : group.ops) {
        const BufferId tile = module_[id].dest.buffer;
        if (module_[tile].space == Space::Reg &&
            std::find(declared.begin(), declared.end(), tile) == declared.end())
          builder_.declare(declared.emplace_back(tile));
        builder_.append(id);
      }
    });
    const Op fused{.kind = OpKind::Fused, .loc = module_[group.ops[0]].loc, .body = body};
    context_.remark(Diag::Fused, fused.loc, [&] {
      return fmt::format("fused {} ops, up to {}, into one loop of weight {}", group.ops.size(),
                         lineBeside(module_, module_[group.ops.back()].loc, fused.loc),
                         machine_.loopWeight(fused));
    });
    return module_.ops.add(fused);
  }

  void declare(BufferId tile) {
    TileFacts& facts = tiles_[tile];
    if (facts.undeclaredAt != depth_)
      return;
    facts.undeclaredAt = 0;
    if (facts.alloc)
      builder_.append(facts.alloc);
    else
      builder_.declare(tile);
  }

  /// Each tile is declared just before the first statement of its block that still uses it.
  void emit(OpId id) {
    forEachAccess(module_, Block(&id, 1), [&](const Access& access) { declare(access.ref.buffer); });
    builder_.append(id);
  }

  Module& module_;
  const Context& context_;
  analysis::Machine machine_;
  Builder builder_;
  uint32_t count_ = 0;
  uint32_t runCount_ = 0;
  int depth_ = 0;
  SideTable<Buffer, TileFacts> tiles_;
  SideTable<Op, OpFacts> ops_;
  SideTable<Op, Position> positions_;
  std::optional<ValueTiles> values_;
};

} // namespace

void fuse(Module& module, const Context& context) {
  if (module.settings.optLevel < 1)
    return;
  const analysis::Machine machine(module, context.target);
  Trials trials(machine);
  unrollVectorLoops(machine, context, trials);
  respell(machine, context, trials);
  Fuser(module, context).run();
  splitRims(machine, context);
  keepReinterpretsContiguous(module);
}

} // namespace ptoc::passes
