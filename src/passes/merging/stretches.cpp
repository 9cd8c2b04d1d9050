// Reductions and transfers leave the stretches that only their neighbours belong in.
#include "passes/merging/stretches.h"

#include "passes/fusion/moves.h"
#include "passes/merging/carried.h"
#include "ptoc/analysis/access.h"
#include "ptoc/analysis/elements.h"
#include "ptoc/analysis/storage.h"

#include <fmt/format.h>

namespace ptoc::passes {

using namespace ir;

namespace {

/// A reduction into a running result need not wait for it: the old value joins last anyway.
///
///   mul %sum, %keep -> %sum                            reduce %s -> %sum.part
///   reduce %s -> %sum {clear = false}                  mul %sum, %keep -> %sum
///                                                      add %sum.part, %sum -> %sum
Block withReductionsApart(const analysis::Machine& machine, const Op& loop) {
  // The op that joins the two must cost little beside the reduction.
  constexpr int64_t kLeastShrinkage = 32;
  Module& module = machine.module;
  const TripFlow trips(module, loop);
  std::vector<OpId> ops;
  for (const OpId id : loop.body) {
    Op op = module[id];
    const Ref source = op.kind == OpKind::Reduce ? op.inputs[0].ref : Ref{};
    if (!source || !module.exprs.is(module.scalarAttr(op, AttrKey::Clear), 0) ||
        !trips.isCarried(op.dest.buffer) || !trips.isInner(source.buffer) ||
        bitWidth(module.dtypeOf(op.dest)) != bitWidth(DType::F32) ||
        analysis::elementsOf(module, source) / kLeastShrinkage < analysis::elementsOf(module, op.dest)) {
      ops.push_back(id);
      continue;
    }
    const auto producer = std::find_if(ops.rbegin(), ops.rend(), [&](OpId earlier) {
      bool writes = module[earlier].buffer == source.buffer;
      walk(module, Block(&earlier, 1), [&](OpId inner) {
        writes = writes || info(module[inner].kind).opClass == OpClass::Scalar;
        for (size_t i = 0; i < module[inner].resultCount(); ++i)
          writes = writes || module[inner].result(i).buffer == source.buffer;
      });
      return writes;
    });
    Builder builder(module, op.loc);
    const Ref total = op.dest;
    op.dest = builder.allocLike(fmt::format("{}.part", module[total.buffer].name), module.dtypeOf(total),
                                total, Space::Rsram, analysis::anyLayout(machine.target));
    module.setAttr(op, module.makeAttr(AttrKey::Clear, 1));
    builder.append(module.ops.add(op));
    const Block early = builder.finish();
    ops.insert(producer.base(), early.begin(), early.end());
    ops.push_back(builder.emit(analysis::combinerOf(module.wordAttr<Reducer>(op, AttrKey::Op)),
                               {op.dest, total}, total));
  }
  return module.keep(ops);
}

/// Puts a stretch's reads of tensors before it, and its stores after it:
///
///   mul %h, 0.9 -> %h                  %x = copy %X[%t]
///   %x = copy %X[%t]                   mul %h, 0.9 -> %h
///   add %h, %x -> %h                   add %h, %x -> %h
///   copy %h -> %Y[%t]                  %h.kept = move %h
///                                      copy %h.kept -> %Y[%t]
class TransferMover {
public:
  TransferMover(const analysis::Machine& machine, const Op& loop)
      : machine_(machine), module_(machine.module), loop_(loop), trips_(module_, loop) {}

  Block run() {
    for (size_t i = 0; i < loop_.body.size();) {
      const Block stretch = trips_.serialFrom(loop_.body[i]);
      const Block statements = stretch.empty() ? loop_.body.subspan(i, 1) : stretch;
      if (!stretch.empty() && onlyStreams(module_, stretch))
        emit(stretch);
      else
        ops_.insert(ops_.end(), statements.begin(), statements.end());
      i += statements.size();
    }
    return module_.keep(ops_);
  }

private:
  void emit(Block stretch) {
    std::vector<OpId> inside, after;
    for (size_t i = 0; i < stretch.size(); ++i) {
      const OpId id = stretch[i];
      const Op& op = module_[id];
      const Block later = stretch.subspan(i + 1);
      const bool mayLeave = steps(op) && !usesLoad(op);
      if (mayLeave && mayRise(op, inside)) {
        const auto alloc =
            std::ranges::find(inside, op.dest.buffer, [&](OpId each) { return module_[each].buffer; });
        if (alloc != inside.end()) {
          ops_.push_back(*alloc);
          inside.erase(alloc);
        }
        ops_.push_back(id);
      } else if (const OpId store = mayLeave && maySink(op, later) ? sunk(id, later, inside) : OpId{}) {
        after.push_back(store);
      } else {
        inside.push_back(id);
      }
    }
    ops_.insert(ops_.end(), inside.begin(), inside.end());
    ops_.insert(ops_.end(), after.begin(), after.end());
  }

  /// Whether it is a copy whose boxes in a tensor lie side by side, so that those of several trips are one.
  bool steps(const Op& op) const {
    if (op.kind != OpKind::Copy)
      return false;
    const Ref source = op.inputs[0].ref;
    const bool reads = module_[source.buffer].isTensor();
    return reads != module_[op.dest.buffer].isTensor() &&
           std::ranges::any_of((reads ? source : op.dest).subs, [&](const Sub& sub) {
             return module_.exprs.is(sub.length, trips_.strideOf(sub.start).value_or(-1));
           });
  }

  bool usesLoad(const Op& op) const {
    bool uses = false;
    forEachScalar(op, [&](ExprId scalar) { uses = uses || trips_.usesInnerVar(scalar); });
    return uses;
  }

  bool touches(Block statements, BufferId buffer, bool onlyWrites = false) const {
    bool found = false;
    forEachAccess(module_, statements, [&](const Access& access) {
      found = found || (access.ref.buffer == buffer && (access.isResult() || !onlyWrites));
    });
    return found;
  }

  /// An `assert` may be what keeps its subscripts in range.
  bool mayRise(const Op& copy, Block earlier) const {
    const BufferId source = copy.inputs[0].ref.buffer;
    return module_[source].isTensor() && !trips_.varies(source) && trips_.isInner(copy.dest.buffer) &&
           !touches(earlier, copy.dest.buffer) &&
           std::ranges::none_of(earlier, [&](OpId id) { return module_[id].kind == OpKind::Assert; });
  }

  bool maySink(const Op& copy, Block later) const {
    const BufferId dest = copy.dest.buffer;
    return module_[dest].isTensor() && !trips_.isCarried(dest) && !touches(later, dest);
  }

  /// The store as it stands after the stretch, if it can. A source that changes meanwhile is saved `inside`.
  OpId sunk(OpId id, Block later, std::vector<OpId>& inside) {
    Op store = module_[id];
    const Ref source = store.inputs[0].ref;
    if (trips_.isInner(source.buffer) && !touches(later, source.buffer, true))
      return id;
    const Target& target = machine_.target;
    Builder builder(module_, store.loc);
    const Ref kept =
        builder.allocLike(fmt::format("{}.kept", module_[source.buffer].name), module_.dtypeOf(source),
                          source, Space::Rsram, analysis::anyLayout(target));
    const std::optional<Op> move =
        asMove(machine_, {.kind = OpKind::Copy, .loc = store.loc, .inputs = store.inputs, .dest = kept});
    // The move must take less than the start of a command, which is all that merging saves.
    if (!move || machine_.busyCycles(*move) >= machine_.routeOf(store)->cost.cycles(1))
      return {};
    builder.append(module_.ops.add(*move));
    const Block saving = builder.finish();
    inside.insert(inside.end(), saving.begin(), saving.end());
    store.inputs = module_.keep(std::array{Operand(kept)});
    return module_.ops.add(store);
  }

  const analysis::Machine& machine_;
  Module& module_;
  const Op& loop_;
  const TripFlow trips_;
  std::vector<OpId> ops_;
};

} // namespace

Block withShortStretches(const analysis::Machine& machine, Op loop) {
  loop.body = withReductionsApart(machine, loop);
  return TransferMover(machine, loop).run();
}

} // namespace ptoc::passes
