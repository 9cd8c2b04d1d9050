// Brings the program to the form that later passes expect.
#include "passes/canonical/alternate.h"
#include "passes/canonical/bounds.h"
#include "passes/canonical/hand_pipelines.h"
#include "passes/canonical/reshapes.h"
#include "passes/canonical/split_tiles.h"
#include "passes/canonical/unflatten.h"
#include "passes/canonical/unroll.h"
#include "passes/canonical/zero_starts.h"
#include "passes/retreat.h"
#include "ptoc/analysis/access.h"
#include "ptoc/ir/builder.h"
#include "ptoc/passes/passes.h"

#include <unordered_set>

namespace ptoc::passes {

using namespace ir;

namespace {

/// Removes checks that are known to hold, and loops that do not repeat.
class Folder {
public:
  explicit Folder(Module& module) : module_(module), builder_(module) {}

  Block fold(Block block) {
    const size_t mark = learned_.size();
    const Block folded = builder_.nested([&] { append(block); });
    for (; learned_.size() > mark; learned_.pop_back())
      known_.erase(learned_.back());
    return folded;
  }

private:
  void append(Block block) {
    for (const OpId id : block) {
      Op& op = module_[id];
      if (op.kind == OpKind::Assert && !learn(op.inputs[0].scalar))
        continue;
      if (op.kind == OpKind::For) {
        const ExprId trips = module_.tripCount(op);
        if (module_.exprs.is(trips, 0))
          continue;
        if (module_.exprs.is(trips, 1) && module_.exprs.constant(module_.exprs.read(op.var))) {
          append(op.body);
          continue;
        }
      }
      for (Block* nested : {&op.body, &op.orElse})
        if (!nested->empty())
          *nested = fold(*nested);
      builder_.append(id);
    }
  }

  /// Returns whether the condition is news.
  bool learn(ExprId condition) {
    if (module_.exprs.constant(condition).value_or(0) != 0 || !known_.insert(condition).second)
      return false;
    learned_.push_back(condition);
    return true;
  }

  Module& module_;
  Builder builder_;
  std::unordered_set<ExprId> known_;
  std::vector<ExprId> learned_;
};

/// Removes what no output, check or other core depends on.
class DeadCode {
public:
  explicit DeadCode(Module& module) : module_(module) {
    walk(module, module.body, [&](OpId id) { count(module[id], 1); });
  }

  Block sweep(Block block) {
    std::vector<OpId> kept;
    for (auto id = block.rbegin(); id != block.rend(); ++id) {
      Op& op = module_[*id];
      op.orElse = sweep(op.orElse);
      op.body = sweep(op.body);
      if (isDead(op)) {
        count(op, -1);
        continue;
      }
      kept.push_back(*id);
      // It may read its own destination, even if that tile's last other reader dies after all.
      for (size_t i = 0; i < op.resultCount(); ++i)
        ++tiles_[op.result(i).buffer].reads;
    }
    std::reverse(kept.begin(), kept.end());
    return module_.keep(kept);
  }

private:
  struct Uses {
    int all = 0;
    /// Reads that feed something other than the tile itself.
    int reads = 0;
  };

  void count(const Op& op, int change) {
    forEachRef(op, [&](Ref ref) {
      const bool onlyFeedsItself = op.resultCount() == 1 && ref.buffer == op.dest.buffer && !isCollective(op);
      tiles_[ref.buffer].all += change;
      tiles_[ref.buffer].reads += onlyFeedsItself ? 0 : change;
    });
    forEachScalar(op, [&](ExprId scalar) {
      if (module_.exprs[scalar].varBits != 0)
        module_.exprs.forEachVar(scalar, [&](VarId var) { vars_[var] += change; });
    });
  }

  static bool isCollective(const Op& op) {
    return info(op.kind).opClass == OpClass::Collective || op.kind == OpKind::Mcast;
  }

  /// An author's choice of memory must be judged against every use, even one whose result nobody reads.
  bool usesPinnedTile(const Op& op) const {
    bool found = false;
    forEachRef(op, [&](Ref ref) {
      const Buffer& tile = module_[ref.buffer];
      found = found || tile.space == Space::Asram || tile.space == Space::Wsram;
    });
    return found;
  }

  bool isDead(const Op& op) {
    if (op.kind == OpKind::Alloc)
      return tiles_[op.buffer].all == 0;
    if (op.kind == OpKind::Load)
      return vars_[op.var] == 0;
    if (info(op.kind).opClass == OpClass::Structure)
      return op.body.empty() && op.orElse.empty();
    for (size_t i = 0; i < op.resultCount(); ++i)
      if (const BufferId result = op.result(i).buffer;
          module_[result].isTensor() || tiles_[result].reads != 0)
        return false;
    return op.resultCount() != 0 && !usesPinnedTile(op);
  }

  Module& module_;
  SideTable<Buffer, Uses> tiles_;
  SideTable<Var, int> vars_;
};

/// Lets the first `mma` after a `fill 0.0` overwrite its accumulator instead.
class ZeroFills {
public:
  explicit ZeroFills(Module& module) : module_(module), exprs_(module.exprs) {}

  Block fold(Block block) {
    std::vector<OpId> ops;
    std::unordered_map<BufferId, size_t> fills;
    for (const OpId id : block) {
      Op& op = module_[id];
      if (!fills.empty())
        forEachTile(id, [&](BufferId tile) {
          const auto fill = fills.extract(tile);
          if (const std::optional<OpId> rest = fill ? absorb(ops[fill.mapped()], id) : std::nullopt) {
            ops[fill.mapped()] = {};
            ops.push_back(*rest);
          }
        });
      if (isZeroFill(op) && policyAt(module_, op).optLevel >= 1)
        fills[op.dest.buffer] = ops.size();
      ops.push_back(id);
      op.body = fold(op.body);
      op.orElse = fold(op.orElse);
    }
    std::erase(ops, OpId{});
    return module_.keep(ops);
  }

private:
  template <class Visit>
  void forEachTile(OpId id, Visit&& visit) {
    forEachAccess(module_, Block(&id, 1), [&](const Access& access) { visit(access.ref.buffer); });
  }

  bool isZeroFill(const Op& op) const {
    return op.kind == OpKind::Fill && exprs_[op.inputs[0].scalar].varBits == 0 &&
           exprs_[op.inputs[0].scalar].value == 0;
  }

  OpId firstUser(Block block, BufferId tile) {
    for (const OpId id : block) {
      bool uses = false;
      forEachTile(id, [&](BufferId used) { uses = uses || used == tile; });
      if (uses)
        return id;
    }
    return {};
  }

  /// If it can, returns what is left of the fill. That goes just before `user`, where a loaded bound is
  /// known.
  std::optional<OpId> absorb(OpId fill, OpId user) {
    const Ref zeroed = module_[fill].dest;
    ExprId firstTrip = exprs_.integer(1);
    ExprId skipped = exprs_.integer(0);
    for (bool outermost = true; module_[user].kind == OpKind::For; outermost = false) {
      const Op& loop = module_[user];
      const ExprId isEmpty = exprs_.le(loop.inputs[1].scalar, loop.inputs[0].scalar);
      if (!exprs_.is(isEmpty, 0) && !outermost)
        return std::nullopt;
      skipped = exprs_.logicalOr(skipped, isEmpty);
      firstTrip = exprs_.logicalAnd(firstTrip, exprs_.eq(exprs_.read(loop.var), loop.inputs[0].scalar));
      user = firstUser(loop.body, zeroed.buffer);
    }
    Op& mma = module_[user];
    if (mma.kind != OpKind::Mma || !analysis::sameBox(mma.dest, zeroed) ||
        !exprs_.is(module_.scalarAttr(mma, AttrKey::Clear), 0))
      return std::nullopt;
    module_.setAttr(mma, {AttrKey::Clear, firstTrip, {}});
    Builder builder(module_, module_[fill].loc);
    builder.ifThen(skipped, [&] { builder.append(fill); });
    const Block left = builder.finish();
    return left.empty() ? OpId{} : left[0];
  }

  Module& module_;
  Exprs& exprs_;
};

} // namespace

void canonicalize(Module& module, const Context& context) {
  module.body = Folder(module).fold(module.body);
  narrowLoops(module, context);
  undoHandPipelines(module, context);
  unflattenLoops(module, context);
  hoistFirstFills(module);
  unrollPuts(module, context);
  alternateTiles(module, context);
  splitTiles(module);
  hoistReshapes(module, context);
  module.body = DeadCode(module).sweep(module.body);
  module.body = ZeroFills(module).fold(module.body);
  foldZeroStarts(module);
}

} // namespace ptoc::passes
