// Copies and multicasts: clipping to the shard, and splitting a line that would read too many registers.
#include "backend/lines.h"
#include "ptoc/analysis/access.h"

namespace ptoc::backend {

using namespace ir;

namespace {

/// The part of an axis that lies inside the shard. A side that needs no check is absent.
struct Window {
  ExprId lo, hi;
};

struct Command {
  DType dtype = DType::F32;
  Shape shape;
  Box source, dest;
  InlineVector<Window, kMaxLineAxes> windows;
  /// Whether the tensor's axes that are not in `shape` are inside the shard.
  ExprId inside;
  /// Absent unless the source is a tensor.
  ExprId pad;
  /// Absent for a copy.
  ExprId mask;
  Direction dir = Direction::Horizontal;
};

class TransferLowering {
public:
  explicit TransferLowering(Lowering& lowering) : lowering_(lowering), exprs_(lowering.exprs) {}

  void lower(const Op& op) {
    Command command = describe(op);
    if (op.kind == OpKind::Copy)
      return issue(command);
    command.dir = lowering_.module.wordAttr<Direction>(op, AttrKey::Dir);
    command.mask =
        lowBits(lowering_.module.scalarAttr(op, AttrKey::Mask), lowering_.module.mesh.groupSize(command.dir));
    const ExprId sends = exprs_.logicalAnd(lowering_.module.scalarAttr(op, AttrKey::When), command.mask);
    lowering_.scalars.ifThen(sends, [&] { issue(command); });
  }

private:
  ExprId lowBits(ExprId mask, int count) {
    if (count < 63)
      return exprs_.mod(mask, int64_t{1} << count);
    return count == 64 ? mask : exprs_.add(mask, exprs_.scale(exprs_.lt(mask, exprs_.integer(0)), INT64_MIN));
  }

  /// The buffer's axes whose length is not 1.
  Axes longAxes(const analysis::Box& subs) const {
    Axes axes;
    for (size_t axis = 0; axis < subs.size(); ++axis)
      if (!exprs_.is(subs[axis].length, 1))
        axes.push_back(static_cast<int8_t>(axis));
    return axes;
  }

  Command describe(const Op& op) {
    Module& module = lowering_.module;
    const Ref source = op.inputs[0].ref;
    const analysis::Box destSubs = analysis::boxOf(op.dest);
    const Axes destAxes = longAxes(destSubs);
    Command command{.dtype = module.dtypeOf(source),
                    .source = lowering_.views.box(source, longAxes(analysis::boxOf(source))),
                    .dest = lowering_.views.box(op.dest, destAxes),
                    .inside = exprs_.integer(1)};
    for (const int8_t axis : destAxes) {
      command.shape.push_back(unclamped(exprs_, destSubs[axis].length));
      command.windows.push_back({});
    }
    if (module[source.buffer].isTensor()) {
      command.pad = module.scalarAttr(op, AttrKey::Pad);
      clip(command, source);
    } else if (module[op.dest.buffer].isTensor()) {
      clip(command, op.dest);
    }
    return command;
  }

  void clip(Command& command, Ref tensor) {
    const analysis::Box subs = analysis::boxOf(tensor);
    size_t next = 0;
    for (size_t axis = 0; axis < subs.size(); ++axis) {
      const auto [kind, start, length] = subs[axis];
      const ExprId extent = lowering_.views.extent(tensor.buffer, axis);
      const bool checksLow = exprs_[start].range.lo < 0;
      const bool checksHigh = !lowering_.scalars.provablyNotPositive(
          Linear{}.add(exprs_, start).add(exprs_, unclamped(exprs_, length)).add(exprs_, extent, -1));
      if (!exprs_.is(length, 1))
        command.windows[next++] = {checksLow ? exprs_.scale(start, -1) : ExprId{},
                                   checksHigh ? exprs_.sub(extent, start) : ExprId{}};
      else
        requireInside(command, start,
                      {checksLow ? exprs_.integer(0) : ExprId{}, checksHigh ? extent : ExprId{}});
    }
  }

  void requireInside(Command& command, ExprId index, Window window) {
    if (!window.lo && !window.hi)
      return;
    const ExprId above = window.lo ? exprs_.le(window.lo, index) : exprs_.integer(1);
    const ExprId below = window.hi ? exprs_.lt(index, window.hi) : exprs_.integer(1);
    command.inside = exprs_.logicalAnd(command.inside, exprs_.logicalAnd(above, below));
  }

  bool isClipped(const Command& command) const {
    return !exprs_.is(command.inside, 1) ||
           std::any_of(command.windows.begin(), command.windows.end(),
                       [](const Window& window) { return window.lo || window.hi; });
  }

  /// At least as many as the line will read.
  int64_t countRegisters(const Command& command) const {
    InlineVector<ExprId, 6 * kMaxLineAxes> seen;
    const auto count = [&](ExprId value) {
      if (value && exprs_[value].varBits != 0 && std::find(seen.begin(), seen.end(), value) == seen.end())
        seen.push_back(value);
    };
    for (const ExprId value : {command.inside, command.mask, isClipped(command) ? command.pad : ExprId{},
                               command.source.row, command.source.col, command.dest.row, command.dest.col})
      count(value);
    for (size_t axis = 0; axis < command.shape.size(); ++axis)
      for (const ExprId value :
           {command.shape[axis], command.windows[axis].lo, command.windows[axis].hi,
            command.source.steps[axis].runTimeBytes, command.dest.steps[axis].runTimeBytes})
        count(value);
    return std::ssize(seen) + (command.source.address.terms.empty() ? 0 : 1) +
           (command.dest.address.terms.empty() ? 0 : 1);
  }

  void issue(Command& command) {
    if (std::any_of(command.shape.begin(), command.shape.end(),
                    [&](ExprId length) { return exprs_.is(length, 0); }))
      return;
    if (command.shape.empty() || countRegisters(command) <= lowering_.target.registersPerLine)
      write(command);
    else
      issueInParts(command);
  }

  /// Runs over the shortest axis in a scalar loop.
  void issueInParts(Command& command) {
    const auto isShorter = [&](ExprId a, ExprId b) { return exprs_[a].range.hi < exprs_[b].range.hi; };
    const size_t axis =
        std::min_element(command.shape.begin(), command.shape.end(), isShorter) - command.shape.begin();
    const ExprId zero = exprs_.integer(0);
    const ExprId length = command.shape[axis];
    const VarId var = exprs_.newLoopVar("part", zero, length, 1);
    lowering_.scalars.loop(var, zero, length, 1, [&] {
      const ExprId index = exprs_.read(var);
      requireInside(command, index, command.windows[axis]);
      lowering_.views.advance(command.source, axis, index);
      lowering_.views.advance(command.dest, axis, index);
      command.shape.erase(axis);
      command.windows.erase(axis);
      issue(command);
    });
  }

  void write(Command& command) {
    const ExprId zero = exprs_.integer(0);
    // An axis of one element, whose window holds that element or nothing.
    if (!exprs_.is(command.inside, 1)) {
      command.shape.insert(0, exprs_.integer(1));
      command.windows.insert(0, {{}, command.inside});
      command.source.steps.insert(0, {});
      command.dest.steps.insert(0, {});
    }
    Lines line(lowering_);
    if (command.mask)
      line << (command.dir == Direction::Horizontal ? "su.mcast row, " : "su.mcast col, ") << command.mask
           << ", ";
    else
      line << "su.copy ";
    line << nameOf(command.dtype) << command.shape << ", " << command.source << ", " << command.dest;
    if (isClipped(command)) {
      for (size_t axis = 0; axis < command.shape.size(); ++axis) {
        const auto [lo, hi] = command.windows[axis];
        line << (axis == 0 ? ", window[" : ", ");
        if (lo || hi)
          line << (lo ? lo : zero) << ":" << (hi ? hi : command.shape[axis]);
        else
          line << ":";
      }
      line << "]";
      if (command.pad)
        line << ", pad " << Element{command.dtype, command.pad};
    }
    line.finish();
  }

  Lowering& lowering_;
  Exprs& exprs_;
};

} // namespace

void lowerTransfer(Lowering& lowering, const Op& op) {
  TransferLowering(lowering).lower(op);
}

} // namespace ptoc::backend
