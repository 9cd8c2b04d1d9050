// The longest vector op, or else copy, picks an axis, and each op passes it on through the tiles that it
// touches. The strips are independent if every buffer that they write is cut in one way by all its users.
#include "passes/merging/strips.h"

#include "passes/merging/growth.h"
#include "ptoc/analysis/access.h"
#include "ptoc/analysis/runs.h"
#include "ptoc/analysis/vector_loop.h"

#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

/// Visits the accesses of an op or of a `fused`, each with the op that makes it.
template <class Visit>
void forEachUse(const Module& module, OpId unit, Visit&& visit) {
  walk(module, Block(&unit, 1), [&](OpId id) {
    forEachAccess(module, module[id], [&](const Access& access) { visit(module[id], access); });
  });
}

} // namespace

bool suitsStrips(const Module& module, OpId statement) {
  bool suits = true;
  walk(module, Block(&statement, 1), [&](OpId id) {
    const Op& op = module[id];
    suits = suits && (isVectorOp(op.kind) || op.buffer || op.kind == OpKind::If || op.kind == OpKind::Load ||
                      op.kind == OpKind::Copy || op.kind == OpKind::Transpose);
  });
  return suits;
}

class Strips::Writer {
public:
  Writer(const Strips& plan, ExprId offset, int64_t width)
      : plan_(plan), module_(*plan.module_), exprs_(module_.exprs), builder_(module_), offset_(offset),
        length_(exprs_.max(exprs_.min(exprs_.sub(plan.length_, offset), exprs_.integer(width)),
                           exprs_.integer(0))),
        width_(width) {}

  Block run() {
    for (const OpId id : plan_.stretch_) {
      const Op op = rewritten(id, id, true);
      builder_.append(module_.ops.add(op));
    }
    return builder_.finish();
  }

private:
  Op rewritten(OpId id, OpId unit, bool isCertain) {
    Op op = module_[id];
    if (op.buffer)
      op.buffer = standInFor(op.buffer);
    for (Block* inner : {&op.body, &op.orElse}) {
      std::vector<OpId> ops;
      for (const OpId member : *inner)
        ops.push_back(module_.ops.add(op.kind == OpKind::If ? rewritten(member, member, false)
                                                            : rewritten(member, unit, isCertain)));
      *inner = module_.keep(ops);
    }
    const auto axis = plan_.axes_.find(unit);
    if (op.kind == OpKind::Iota && axis != plan_.axes_.end() &&
        analysis::loopAxis(module_, op) == static_cast<int>(axis->second))
      op.inputs = module_.keep(std::array{Operand(exprs_.add(op.inputs[0].scalar, offset_))});
    rewriteRefs(module_, op,
                [&](const Access& access) { return partOf(module_[id], unit, access, isCertain); });
    return op;
  }

  Ref partOf(const Op& op, OpId unit, const Access& access, bool isCertain) {
    const BufferId buffer = access.ref.buffer;
    // What takes the place of an earlier statement's value need not go back into its tile.
    const bool isReplaced = isCertain && access.role == Role::Write && plan_.scope_.ending.contains(buffer) &&
                            analysis::coversTile(module_, access.ref);
    if (!standIns_.contains(buffer) && (isReplaced || plan_.scope_.own.contains(buffer)))
      builder_.declare(standInFor(buffer));
    const auto standIn = standIns_.find(buffer);
    const bool isOwn = standIn != standIns_.end();
    InlineVector<Sub, kMaxAxes> subs(access.ref.subs);
    if (const std::optional<Cut> cut = plan_.cutOf(unit, op, access)) {
      int axis = 0;
      for (Sub& sub : subs)
        if (sub.kind != Sub::Kind::New && axis++ == cut->axis)
          sub = {sub.kind, isOwn && shrinks(buffer) ? sub.start : exprs_.add(sub.start, offset_), length_};
    }
    return {isOwn ? standIn->second : buffer, module_.keep(subs)};
  }

  bool shrinks(BufferId tile) const {
    const auto cut = plan_.cuts_.find(tile);
    return cut != plan_.cuts_.end() && exprs_.is(cut->second.start, 0);
  }

  BufferId standInFor(BufferId id) {
    Buffer tile = module_[id];
    if (shrinks(id)) {
      Sizes shape(tile.shape);
      int64_t& size = shape[plan_.cuts_.at(id).axis];
      size = std::min(size, width_);
      tile.shape = module_.keep(shape);
    }
    return standIns_[id] = module_.buffers.add(tile);
  }

  const Strips& plan_;
  Module& module_;
  Exprs& exprs_;
  Builder builder_;
  const ExprId offset_, length_;
  const int64_t width_;
  std::unordered_map<BufferId, BufferId> standIns_;
};

Strips::Strips(const analysis::Machine& machine, Block stretch, Scope scope)
    : module_(&machine.module), stretch_(stretch), scope_(std::move(scope)) {
  collect(stretch);
  walk(*module_, stretch, [&](OpId id) {
    if (const BufferId tile = machine.module[id].buffer)
      scope_.own.insert(tile);
  });
}

void Strips::collect(Block block) {
  for (const OpId id : block) {
    const Op& op = (*module_)[id];
    collect(op.kind == OpKind::If ? op.body : Block());
    collect(op.orElse);
    if (op.kind != OpKind::If && !op.buffer)
      units_.push_back(id);
  }
}

std::optional<Strips> Strips::plan(const analysis::Machine& machine, Block stretch, const Scope& scope,
                                   int64_t count) {
  const Module& module = machine.module;
  Strips blank(machine, stretch, scope);
  if (count == 1) {
    blank.length_ = machine.module.exprs.integer(blank.capacity_ = blank.width_ = 1);
    return blank;
  }
  const OpId seed = std::ranges::max(blank.units_, {}, [&](OpId unit) {
    return std::pair(isVectorOp(module[unit].kind), machine.busyCycles(module[unit]));
  });
  Shape shape = isVectorOp(module[seed].kind) ? analysis::loopShape(module, module[seed]) : Shape();
  if (module[seed].kind == OpKind::Copy)
    for (const int8_t axis : analysis::longAxes(module.exprs, module[seed].dest))
      shape.push_back(analysis::boxOf(module[seed].dest)[axis].length);
  std::optional<Strips> best;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Strips strips = blank;
    strips.length_ = shape[axis];
    strips.spreadFrom(seed, axis);
    if (!strips.axes_.contains(seed) || !strips.keepsMeaning())
      continue;
    strips.width_ = roundUp(ceilDiv(strips.capacity_, count), strips.leastWidth(machine.target));
    // A ragged last strip has a run-time length, which a transpose cannot take.
    const std::optional<int64_t> length = module.exprs.constant(strips.length_);
    if ((!length || *length % strips.width_ != 0) && std::ranges::any_of(strips.axes_, [&](const auto& cut) {
          return module[cut.first].kind == OpKind::Transpose;
        }))
      continue;
    if (strips.count() > 1 && (!best || strips.width_ * best->capacity_ < best->width_ * strips.capacity_))
      best = std::move(strips);
    if (best && best->width_ * count == best->capacity_)
      break;
  }
  return best;
}

void Strips::spreadFrom(OpId seed, size_t axis) {
  // Tiles that are only read lead too, but bind nobody.
  std::unordered_map<BufferId, int> leads;
  const auto lead = [&](OpId unit, size_t along) {
    if (take(unit, along))
      forEachUse(*module_, unit, [&](const Op& op, const Access& access) {
        if (const std::optional<Cut> cut = cutOf(unit, op, access))
          leads.try_emplace(access.ref.buffer, cut->axis);
      });
  };
  lead(seed, axis);
  for (size_t known = 0; known != axes_.size();) {
    known = axes_.size();
    for (const OpId unit : units_)
      forEachUse(*module_, unit, [&](const Op& op, const Access& access) {
        const auto found = leads.find(access.ref.buffer);
        if (found == leads.end() || axes_.contains(unit) || op.kind == OpKind::Load)
          return;
        const analysis::Axes axes = iterationAxes(*module_, op, access);
        if (const auto* place = std::ranges::find(axes, found->second); place != axes.end())
          lead(unit, place - axes.begin());
      });
  }
}

/// Cuts the op along that axis, if it is as long as the others and each strip has results of its own.
bool Strips::take(OpId unit, size_t axis) {
  const Exprs& exprs = module_->exprs;
  bool fits = true;
  int64_t capacity = exprs[length_].range.hi;
  forEachUse(*module_, unit, [&](const Op& op, const Access& access) {
    const analysis::Axes axes = iterationAxes(*module_, op, access);
    if (axis >= axes.size() || axes[axis] < 0) {
      fits = fits && axis < axes.size() && !access.isResult();
      return;
    }
    const Sub sub = analysis::boxOf(access.ref)[axes[axis]];
    fits = fits && sub.length == length_ && !exprs[sub.start].range.isFull();
    if (const Buffer& buffer = (*module_)[access.ref.buffer]; !buffer.isTensor())
      capacity = std::min(capacity, buffer.shape[axes[axis]]);
  });
  if (!fits || capacity < 2)
    return false;
  capacity_ = std::max(capacity_, capacity);
  axes_[unit] = axis;
  forEachUse(*module_, unit, [&](const Op& op, const Access& access) {
    if (access.isResult())
      cuts_.try_emplace(access.ref.buffer, *cutOf(unit, op, access));
  });
  return true;
}

std::optional<Strips::Cut> Strips::cutOf(OpId unit, const Op& op, const Access& access) const {
  const auto found = axes_.find(unit);
  const int axis = found == axes_.end() ? -1 : iterationAxes(*module_, op, access)[found->second];
  return axis < 0 ? std::nullopt : std::optional(Cut{axis, analysis::boxOf(access.ref)[axis].start});
}

/// An op that is repeated may write only tiles that each strip has anew.
bool Strips::keepsMeaning() const {
  bool keeps = true;
  for (const OpId unit : units_)
    forEachUse(*module_, unit, [&](const Op& op, const Access& access) {
      const auto cut = cuts_.find(access.ref.buffer);
      keeps = keeps && (cut != cuts_.end() ? cutOf(unit, op, access) == cut->second
                                           : !access.isResult() || scope_.own.contains(access.ref.buffer));
    });
  return keeps;
}

/// What keeps the transfers of matrices in whole runs, and transposes and MX in whole blocks.
int64_t Strips::leastWidth(const Target& target) const {
  int64_t width = 1;
  for (const auto& [unit, axis] : axes_) {
    const Op& op = (*module_)[unit];
    const size_t rank = analysis::longAxes(module_->exprs, analysis::loopRef(*module_, op)).size();
    if (op.kind == OpKind::Copy && isMx(module_->dtypeOf(op.dest)) && axis + 2 >= rank)
      width = target.block;
    if (!target.rules.keepLayout || isVectorOp(op.kind) || axis + 2 < rank)
      continue;
    const int64_t rowBytes = packedBytes(module_->dtypeOf(op.dest), target.block);
    width = std::max(width, axis + 2 == rank && op.kind == OpKind::Copy
                                ? ceilDiv(analysis::runBytes(target), rowBytes)
                                : target.block);
  }
  return width;
}

Block Strips::part(ExprId offset, int64_t width) const {
  return Writer(*this, offset, width).run();
}

} // namespace ptoc::passes
