// Unroll-and-jam, in which the copies of an op become one larger op wherever they can:
//
//   for %k = 0 to 1024 step 64 {           for %k = 0 to 1024 step 256 {
//     %w = copy %W[%k +: 64]                 %w = copy %W[%k +: 256]
//     mma %x[:, %k +: 64], %w -> %acc        mma %x[:, %k +: 256], %w -> %acc
//   }                                      }
//
// Each statement runs for all the trips before the next does. That is safe because each trip has its own part
// of every tile that it writes, and the statements that hand a value from trip to trip are repeated together.
#include "passes/merging/jam.h"

#include "passes/canonical/trips.h"
#include "passes/merging/growth.h"
#include "passes/merging/stretches.h"
#include "passes/merging/sweeps.h"
#include "ptoc/analysis/access.h"
#include "ptoc/analysis/vector_loop.h"

namespace ptoc::passes {

using namespace ir;

namespace {

/// Repeats up to this many ops in all stand in a row, where the scheduler can part them. More make a loop.
constexpr int64_t kMostUnrolled = 16;

TripFlow flowOf(const analysis::Machine& machine, const Op& loop) {
  TripFlow flow(machine.module, loop);
  flow.widenStretches(machine.target.vector.granule);
  return flow;
}

class Jammer {
public:
  /// It changes the loop, which must be a copy.
  Jammer(const analysis::Machine& machine, Op& loop, int64_t factor, bool deepens)
      : module_(machine.module), exprs_(module_.exprs), loop_(loop), factor_(factor),
        step_(module_.intAttr(loop, AttrKey::Step)), trips_(flowOf(machine, loop)),
        plan_(machine, loop, trips_, deepens), builder_(module_) {}

  bool run() {
    loop_.body = rewrite(loop_.body);
    module_.setAttr(loop_, module_.makeAttr(AttrKey::Step, step_ * factor_));
    for (const BufferId tile : grown_) {
      Sizes shape(module_[tile].shape);
      const int axis = *plan_.axisOf(tile);
      if (axis == kStacked)
        shape.insert(0, factor_);
      else
        shape[axis] *= factor_;
      module_[tile].shape = module_.keep(shape);
    }
    return plan_.isDeepened();
  }

private:
  Block rewrite(Block block) {
    return builder_.nested([&] {
      for (size_t i = 0, count = 1; i < block.size(); i += count) {
        const OpId id = block[i];
        Op& op = module_[id];
        const Block serial = trips_.serialFrom(id);
        count = std::max<size_t>(serial.size(), 1);
        if (const std::optional<Growth> growth = plan_.growthOf(id)) {
          grow(id, *growth);
        } else if (!serial.empty()) {
          repeat(serial);
        } else if (op.buffer) {
          declare(id);
        } else if (op.kind == OpKind::For || op.kind == OpKind::If) {
          op.body = rewrite(op.body);
          op.orElse = rewrite(op.orElse);
          builder_.append(id);
        } else if (trips_.isInvariant(id)) {
          builder_.append(id);
        } else {
          count = factor_ > kMostUnrolled ? countRepeated(block.subspan(i)) : 1;
          repeat(block.subspan(i, count));
        }
      }
    });
  }

  /// Neighbours that cannot grow share one loop, in which they can still fuse or overlap.
  size_t countRepeated(Block block) const {
    size_t count = 1;
    for (size_t i = 1; i < block.size() && trips_.serialFrom(block[i]).empty(); ++i) {
      const Op& op = module_[block[i]];
      if (op.buffer)
        continue;
      if (op.kind == OpKind::For || op.kind == OpKind::If || plan_.growthOf(block[i]) ||
          trips_.isInvariant(block[i]))
        break;
      count = i + 1;
    }
    return count;
  }

  void declare(OpId alloc) {
    if (plan_.axisOf(module_[alloc].buffer))
      grown_.push_back(module_[alloc].buffer);
    builder_.append(alloc);
  }

  void repeat(Block statements) {
    std::vector<OpId> repeated;
    int64_t ops = 0;
    for (const OpId id : statements) {
      // A tile that nothing here writes may be declared here and be written later.
      if (const BufferId tile = module_[id].buffer; tile && (plan_.axisOf(tile) || !trips_.varies(tile)))
        declare(id);
      else
        repeated.push_back(id);
      walk(module_, Block(&id, 1), [&](OpId inner) {
        ops += module_[inner].kind == OpKind::For ? kMostUnrolled : module_[inner].buffer ? 0 : 1;
      });
    }
    const auto emitTrip = [&](ExprId trip) {
      const Block copy = builder_.nested([&] {
        Cloner cloner(builder_);
        cloner.scalars.bind(loop_.var, exprs_.add(exprs_.read(loop_.var), exprs_.scale(trip, step_)));
        cloner.clone(repeated);
      });
      walk(module_, copy, [&](OpId id) {
        rewriteRefs(module_, module_[id], [&](const Access& access) { return tripPart(access.ref, trip); });
      });
      builder_.append(copy);
    };
    builder_.loc = loop_.loc;
    if (ops * factor_ > kMostUnrolled)
      builder_.forLoop(exprs_[loop_.var].name, exprs_.integer(0), exprs_.integer(factor_), 1, emitTrip);
    else
      for (int64_t trip = 0; trip < factor_; ++trip)
        emitTrip(exprs_.integer(trip));
  }

  /// One trip's part of a tile that has grown.
  Ref tripPart(Ref ref, ExprId trip) {
    const std::optional<int> axis = plan_.axisOf(ref.buffer);
    return !axis ? ref
                 : partOf(module_, ref, *axis,
                          *axis == kStacked ? trip : exprs_.scale(trip, module_[ref.buffer].shape[*axis]));
  }

  void grow(OpId id, Growth growth) {
    for (const OpId member : module_[id].body) {
      if (const BufferId tile = module_[member].buffer)
        grown_.push_back(tile);
      else
        growOperands(module_[member], growth);
    }
    growOperands(module_[id], growth);
    builder_.append(id);
  }

  void growOperands(Op& op, Growth growth) {
    const Op original = op;
    if (op.kind == OpKind::Iota || op.kind == OpKind::Reduce) {
      const auto along = static_cast<size_t>(analysis::loopAxis(module_, op));
      module_.setAttr(op,
                      module_.makeAttr(AttrKey::Dim, along + (growth.isNew && growth.axis <= along ? 1 : 0)));
    }
    rewriteRefs(module_, op, [&](const Access& access) { return grown(original, access, growth); });
  }

  /// The box of all the trips, with an axis for each of the op's.
  Ref grown(const Op& op, const Access& access, Growth growth) {
    analysis::Axes axes = iterationAxes(module_, op, access);
    analysis::Box box = analysis::boxOf(access.ref);
    int axis = -1;
    if (const std::optional<int> along = plan_.axisOf(access.ref); along == kStacked) {
      box.insert(axis = 0, {Sub::Kind::Range, exprs_.integer(0), exprs_.integer(factor_)});
      for (int8_t& moving : axes)
        moving = static_cast<int8_t>(moving < 0 ? moving : moving + 1);
    } else if (along) {
      axis = *along;
      box[axis].length = exprs_.scale(box[axis].length, factor_);
    }
    if (growth.isNew)
      axes.insert(growth.axis, static_cast<int8_t>(axis));

    for (size_t i = 0; i < box.size(); ++i)
      box[i].kind = std::ranges::find(axes, i) == axes.end() ? Sub::Kind::Index : Sub::Kind::Range;
    if (info(op.kind).opClass != OpClass::Elementwise)
      return {access.ref.buffer, module_.keep(box)};
    Ref ref{access.ref.buffer, module_.keep(box)};
    for (size_t i = 0; i < axes.size(); ++i)
      if (axes[i] < 0)
        ref = module_.newAxis(ref, i);
    return ref;
  }

  Module& module_;
  Exprs& exprs_;
  Op& loop_;
  const int64_t factor_, step_;
  const TripFlow trips_;
  const GrowthPlan plan_;
  Builder builder_;
  std::vector<BufferId> grown_;
};

/// Emits the rounds of `factor` trips, and then what is left over. `merge` turns a copy of the loop into one
/// that does so many trips at a time.
void emitMerged(Builder& builder, OpId loop, int64_t factor, const std::function<void(Op&, int64_t)>& merge) {
  Module& module = builder.module;
  const auto emitPart = [&](ExprId lower, ExprId upper, int64_t together) {
    Op part = module[loop];
    part.inputs = module.keep(std::array<Operand, 2>{lower, upper});
    const bool isOneRound = module.exprs.is(module.tripCount(part), together);
    const Block copy = builder.nested([&] { Cloner(builder).clone(module.ops.add(part)); });
    if (copy.empty())
      return;
    if (together > 1)
      merge(module[copy[0]], together);
    // A further copy knows that the variable now takes fewer values.
    isOneRound ? Trips(builder, module[copy[0]]).emit(lower, 1) : Cloner(builder).clone(copy);
  };
  const Op& op = module[loop];
  const Trips trips(builder, op);
  const ExprId rest = trips.afterRounds(factor);
  emitPart(op.inputs[0].scalar, rest, factor);
  if (const std::optional<int64_t> count = module.exprs.constant(module.tripCount(op)); !count)
    trips.emitRest(rest);
  else if (*count % factor != 0)
    emitPart(rest, trips.after(rest, *count % factor), *count % factor);
}

} // namespace

bool jam(const analysis::Machine& machine, Builder& builder, OpId loop, int64_t factor, bool deepens) {
  bool isDeepened = false;
  emitMerged(builder, loop, factor, [&](Op& copy, int64_t together) {
    copy.body = withShortStretches(machine, copy);
    isDeepened = Jammer(machine, copy, together, deepens).run() || isDeepened;
  });
  return isDeepened;
}

void emitInRounds(const analysis::Machine& machine, Builder& builder, OpId loop, int64_t factor) {
  Module& module = machine.module;
  Exprs& exprs = module.exprs;
  emitMerged(builder, loop, factor, [&](Op& copy, int64_t together) {
    const int64_t step = module.intAttr(copy, AttrKey::Step);
    const Block round = builder.nested([&] {
      builder.loc = copy.loc;
      builder.forLoop(exprs[copy.var].name, exprs.integer(0), exprs.integer(together), 1, [&](ExprId trip) {
        Cloner cloner(builder);
        cloner.scalars.bind(copy.var, exprs.add(exprs.read(copy.var), exprs.scale(trip, step)));
        cloner.clone(copy.body);
      });
    });
    copy.body = builder.nested([&] { emitThroughTables(machine, builder, module[round[0]]); });
    module.setAttr(copy, module.makeAttr(AttrKey::Step, step * together));
  });
}

} // namespace ptoc::passes
