// Undoes the double buffering that an author wrote by hand: each fetch ahead returns to the trip that uses
// it, and then a tile whose slots are only ever used one at a time loses them.
#include "passes/canonical/hand_pipelines.h"

#include "passes/canonical/matcher.h"
#include "passes/retreat.h"
#include "ptoc/analysis/access.h"
#include "ptoc/ir/builder.h"

#include <map>
#include <set>

namespace ptoc::passes {

using namespace ir;

namespace {

constexpr int64_t kMostSlots = 8;
/// A multiple of every number of slots.
constexpr int64_t kPeriod = 840;
/// How far before a loop its first fetch may stand, and how long a trip that is written out may be, in
/// statements.
constexpr size_t kLongestPrologue = 64;

/// Whether it depends on nothing but small remainders of one variable, which `var` is or becomes.
bool isPeriodic(const Exprs& exprs, ExprId id, VarId& var) {
  const Expr& expr = exprs[id];
  if (expr.kind == ExprKind::Int || expr.kind == ExprKind::Var || expr.treeSize > 32)
    return expr.kind == ExprKind::Int;
  if (expr.kind == ExprKind::Sum)
    return std::all_of(expr.terms.begin(), expr.terms.end(),
                       [&](const Term& term) { return isPeriodic(exprs, term.expr, var); });
  if (expr.kind == ExprKind::Float)
    return false;
  const int64_t by = exprs.constant(expr.rhs).value_or(0);
  const bool isRemainder = expr.kind == ExprKind::Mod || (expr.kind == ExprKind::BitAnd && by < kMostSlots);
  const Expr& whole = exprs[expr.lhs];
  const Expr& leaf = whole.terms.size() == 1 ? exprs[whole.terms[0].expr] : whole;
  if (!isRemainder || by < 1 || by > kMostSlots || leaf.kind != ExprKind::Var)
    return isPeriodic(exprs, expr.lhs, var) && isPeriodic(exprs, expr.rhs, var);
  var = var ? var : leaf.var;
  // Wrapping keeps only the remainders by powers of two.
  return var == leaf.var && (!whole.range.isFull() || expr.kind == ExprKind::BitAnd || (by & (by - 1)) == 0);
}

/// Whether two slot numbers are certain to be equal, or else certain to differ.
bool always(const Exprs& exprs, ExprId a, ExprId b, bool equal) {
  VarId var;
  if (a == b || !isPeriodic(exprs, a, var) || !isPeriodic(exprs, b, var))
    return a == b && equal;
  for (int64_t value = 0; value < (var ? kPeriod : 1); ++value) {
    const auto valueOf = [&](VarId) { return value; };
    if ((exprs.evaluate(a, valueOf) == exprs.evaluate(b, valueOf)) != equal)
      return false;
  }
  return true;
}

/// None unless the first axis is indexed.
ExprId slotOf(Ref ref) {
  return !ref.subs.empty() && ref.subs[0].kind == Sub::Kind::Index ? ref.subs[0].start : ExprId{};
}

/// Whether the scheduler will be free to pipeline it.
bool isSchedulable(const Module& module, const Op& loop) {
  bool waits = false;
  walk(module, loop.body, [&](OpId id) {
    waits = waits || module[id].kind == OpKind::Print || info(module[id].kind).opClass == OpClass::Wait;
  });
  return !waits && !loop.find(AttrKey::Stages) && policyAt(module, loop).optLevel >= 2;
}

/// Moves what a trip does for the next one to the start of that one.
class Fetches {
public:
  Fetches(Module& module, const Context& context)
      : module_(module), exprs_(module.exprs), context_(context) {}

  Block rewrite(Block block) {
    std::vector<OpId> ops;
    for (size_t i = 0; i < block.size(); ++i) {
      const OpId id = block[i];
      for (Block* nested : {&module_[id].body, &module_[id].orElse})
        if (!nested->empty())
          *nested = rewrite(*nested);
      if (module_[id].kind == OpKind::For) {
        i += takeEpilogue(id, ops, block.subspan(i + 1));
        while (delayOne(id, ops)) {
        }
      }
      ops.push_back(id);
    }
    return module_.keep(ops);
  }

private:
  bool conflict(Block a, Block b) const {
    bool found = false;
    forEachAccess(module_, a, [&](const Access& x) {
      forEachAccess(module_, b, [&](const Access& y) {
        found = found ||
                ((x.isResult() || y.isResult()) && analysis::mayOverlap(exprs_, x.ref, y.ref) &&
                 !(slotOf(x.ref) && slotOf(y.ref) && always(exprs_, slotOf(x.ref), slotOf(y.ref), false)));
      });
    });
    return found;
  }

  /// Takes from `before` the statements that are `fetch`, if they can all move to its end.
  Block takePrologue(std::vector<OpId>& before, Block fetch, Matcher matcher) {
    std::vector<OpId> taken, passed;
    size_t at = before.size();
    while (taken.size() < fetch.size()) {
      if (at == 0 || before.size() - at >= kLongestPrologue)
        return {};
      const OpId id = before[--at];
      const bool isNext = matcher.matches(id, fetch[fetch.size() - 1 - taken.size()]);
      if (isNext && conflict(Block(&id, 1), passed))
        return {};
      std::vector<OpId>& list = isNext ? taken : passed;
      list.insert(list.begin(), id);
    }
    if (!matcher.areClosed(taken))
      return {};
    before.resize(at);
    before.insert(before.end(), passed.begin(), passed.end());
    return module_.keep(taken);
  }

  /// A loop may stop a trip short, with that trip written out `after` it but for the fetch that each begins
  /// with. This takes the trip back in, if the fetch can then be delayed, and returns how many statements it
  /// had.
  size_t takeEpilogue(OpId id, std::vector<OpId>& before, Block after) {
    const Op loop = module_[id];
    const int64_t step = module_.intAttr(loop, AttrKey::Step);
    const ExprId lower = loop.inputs[0].scalar;
    const ExprId upper = loop.inputs[1].scalar;
    if (loop.body.size() > kLongestPrologue || !exprs_.provablyLe(lower, upper) ||
        exprs_[upper].range.hi == INT64_MAX ||
        (step != 1 && !exprs_.is(exprs_.mod(exprs_.sub(upper, lower), step), 0)))
      return 0;
    for (size_t split = 1; split < loop.body.size(); ++split) {
      const Block rest = loop.body.subspan(split);
      if (rest.size() > after.size())
        continue;
      Matcher matcher(module_, rest, loop.var, upper);
      if (!std::equal(rest.begin(), rest.end(), after.begin(),
                      [&](OpId pattern, OpId statement) { return matcher.matches(statement, pattern); }) ||
          !matcher.areClosed(after.first(rest.size())))
        continue;
      Builder builder(module_, loop.loc);
      const OpId longer =
          builder.forLoop(exprs_[loop.var].name, lower, exprs_.add(upper, 1), step, [&](ExprId var) {
            Cloner cloner(builder);
            cloner.scalars.bind(loop.var, var);
            builder.ifThen(exprs_.lt(var, upper), [&] { cloner.clone(loop.body.first(split)); });
            cloner.clone(rest);
          });
      if (!isSchedulable(module_, loop) || !delayOne(longer, before))
        return 0;
      module_[id] = module_[longer];
      return rest.size();
    }
    return 0;
  }

  bool delayOne(OpId id, std::vector<OpId>& before) {
    const Op loop = module_[id];
    const int64_t step = module_.intAttr(loop, AttrKey::Step);
    const ExprId lower = loop.inputs[0].scalar, upper = loop.inputs[1].scalar;
    const auto at = [&](ExprId value) {
      Substitution substitute(exprs_);
      substitute.bind(loop.var, value);
      return substitute;
    };
    for (size_t i = 0; i < loop.body.size(); ++i) {
      const Op branch = module_[loop.body[i]];
      if (branch.kind != OpKind::If || !branch.orElse.empty() || branch.body.empty())
        continue;
      // The last trip must fetch nothing, and the condition must not rest on a load of the loop's own.
      const ExprId condition = branch.inputs[0].scalar;
      const ExprId last =
          step == 1 ? exprs_.add(upper, -1)
                    : exprs_.add(lower, exprs_.scale(exprs_.add(module_.tripCount(loop), -1), step));
      if (!exprs_.is(at(last)(condition), 0) || isLoadedIn(loop.body, condition) ||
          !isSchedulable(module_, loop) || conflict(branch.body, loop.body.subspan(i + 1)))
        continue;
      Substitution beforeFirst = at(exprs_.add(lower, -step));
      const ExprId runs = exprs_.lt(lower, upper);
      const ExprId firstFetches = beforeFirst(condition);
      const ExprId isReplaced = firstFetches == runs ? runs : exprs_.logicalAnd(runs, firstFetches);
      if (exprs_.is(isReplaced, 0))
        continue;
      const Block prologue = takePrologue(before, branch.body,
                                          Matcher(module_, branch.body, loop.var, exprs_.add(lower, -step)));
      if (prologue.empty())
        continue;

      Builder builder(module_, branch.loc);
      builder.ifThen(exprs_.logicalNot(isReplaced), [&] { builder.append(prologue); });
      const Block left = builder.finish();
      before.insert(before.end(), left.begin(), left.end());

      Cloner cloner(builder);
      const ExprId var = exprs_.read(loop.var);
      cloner.scalars.bind(loop.var, exprs_.add(var, -step));
      if (cloner.scalars(condition) == exprs_.lt(var, upper))
        cloner.clone(branch.body);
      else
        cloner.clone(loop.body[i]);
      builder.append(loop.body.first(i));
      builder.append(loop.body.subspan(i + 1));
      const Block body = builder.finish();
      module_[id].body = body;
      context_.remark(Diag::Pipelined, branch.loc, [] {
        return std::string(
            "this fetch ahead is moved to the trip that uses it, and the loop is scheduled afresh");
      });
      return true;
    }
    return false;
  }

  bool isLoadedIn(Block block, ExprId scalar) const {
    return std::any_of(block.begin(), block.end(),
                       [&](OpId id) { return module_[id].var && exprs_.uses(scalar, module_[id].var); });
  }

  Module& module_;
  Exprs& exprs_;
  const Context& context_;
};

/// Finds the tiles of which each read follows an overwrite of its whole slot, with no other slot used
/// between.
class Slots {
public:
  explicit Slots(Module& module) : module_(module), exprs_(module.exprs) {}

  void drop() {
    std::map<BufferId, ExprId> written;
    survey(module_.body, written, nullptr);
    std::erase_if(slotted_, [&](BufferId tile) { return isNeeded_[tile] != 0; });
    if (slotted_.empty())
      return;
    walk(module_, module_.body, [&](OpId id) {
      rewriteRefs(module_, module_[id], [&](const Access& access) {
        return slotted_.contains(access.ref.buffer) ? Ref{access.ref.buffer, access.ref.subs.subspan(1)}
                                                    : access.ref;
      });
    });
    for (const BufferId tile : slotted_)
      module_[tile].shape = module_[tile].shape.subspan(1);
  }

private:
  /// `written` has the slot that each tile holds now.
  void survey(Block block, std::map<BufferId, ExprId>& written, const Op* loop) {
    for (const OpId id : block) {
      const Op& op = module_[id];
      if (op.body.empty() && op.orElse.empty()) {
        forEachAccess(module_, op, [&](const Access& access) { note(op, access, written, loop); });
        continue;
      }
      forEachAccess(module_, Block(&id, 1), [&](const Access& access) {
        if (!isHeld(access.ref, written))
          written.erase(access.ref.buffer);
      });
      for (const Block nested : {op.body, op.orElse}) {
        std::map<BufferId, ExprId> inside = written;
        survey(nested, inside, op.kind == OpKind::For ? &op : loop);
      }
    }
  }

  bool isHeld(Ref ref, const std::map<BufferId, ExprId>& written) const {
    const auto held = written.find(ref.buffer);
    return held != written.end() && slotOf(ref) && always(exprs_, held->second, slotOf(ref), true);
  }

  void note(const Op& op, const Access& access, std::map<BufferId, ExprId>& written, const Op* loop) {
    const BufferId id = access.ref.buffer;
    const Buffer& tile = module_[id];
    const ExprId slot = slotOf(access.ref);
    if (isNeeded_[id] != 0)
      return;
    if (!slot || tile.shape.size() < 2 || tile.shape[0] > kMostSlots || tile.slotAxes != 0 ||
        (tile.shape.size() == 2 && tile.layout.value_or(Layout::Row) != Layout::Row) ||
        (access.reads() && !isHeld(access.ref, written)) || (loop && !isSchedulable(module_, *loop))) {
      isNeeded_[id] = 1;
      return;
    }
    if (loop && exprs_.uses(slot, loop->var))
      slotted_.insert(id);
    if (isHeld(access.ref, written))
      return;
    written.erase(id);
    size_t axis = 1;
    const auto isWhole = [&](const Sub& sub) {
      return sub.kind == Sub::Kind::New ||
             (exprs_.is(sub.start, 0) && exprs_.is(sub.length, tile.shape[axis++]));
    };
    if (std::all_of(access.ref.subs.begin() + 1, access.ref.subs.end(), isWhole) &&
        analysis::overwrites(module_, op, access))
      written[id] = slot;
  }

  Module& module_;
  Exprs& exprs_;
  /// Those that a loop steps through, and whether each cannot lose the axis.
  std::set<BufferId> slotted_;
  SideTable<Buffer, uint8_t> isNeeded_;
};

} // namespace

void undoHandPipelines(Module& module, const Context& context) {
  module.body = Fetches(module, context).rewrite(module.body);
  Slots(module).drop();
}

} // namespace ptoc::passes
