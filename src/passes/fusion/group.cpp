// When two vector loops can be one.
#include "passes/fusion/group.h"

#include "ptoc/analysis/access.h"
#include "ptoc/support/integers.h"

namespace ptoc::passes {

using namespace ir;

namespace {

/// The back end's temporaries.
constexpr int64_t kSpareRegisters = 2;

bool clash(const Exprs& exprs, const Group::Touch& a, const Group::Touch& b) {
  return (a.writes || b.writes) && analysis::mayOverlap(exprs, a.walk.ref, b.walk.ref);
}

/// The most values that are live at once, each from its load or definition to its last use.
int64_t registersNeeded(const Group& earlier, const Group& later) {
  struct Value {
    const analysis::Walk* walk;
    size_t first, last;
  };
  std::vector<Value> values;
  size_t offset = 0;
  for (const Group* group : {&earlier, &later}) {
    for (const Group::Touch& touch : group->touches) {
      const auto known = touch.writes ? values.rend()
                                      : std::find_if(values.rbegin(), values.rend(), [&](const Value& value) {
                                          return value.walk->ref.buffer == touch.walk.ref.buffer &&
                                                 *value.walk == touch.walk;
                                        });
      if (known == values.rend())
        values.push_back({&touch.walk, offset + touch.op, offset + touch.op});
      else
        known->last = offset + touch.op;
    }
    offset += group->ops.size();
  }
  std::vector<int64_t> change(offset + 1);
  for (const Value& value : values) {
    ++change[value.first];
    --change[value.last + 1];
  }
  int64_t live = 0;
  int64_t most = 0;
  for (const int64_t step : change)
    most = std::max(most, live += step);
  return most + kSpareRegisters;
}

} // namespace

Group::Group(const Module& module, OpId id) : isLoop(isVectorOp(module[id].kind)) {
  touches.reserve(kMaxInputs + 1);
  walk(module, Block(&id, 1), [&](OpId inner) {
    add(module, module[inner]);
    if (isLoop && module[inner].dest)
      ops.push_back(inner);
  });
  if (isLoop)
    shape = analysis::loopShape(module, module[id]);
  else
    ops.push_back(id);
}

Group::Group(const Module& module, std::span<const OpId> vectorOps)
    : isLoop(true), shape(analysis::loopShape(module, module[vectorOps[0]])) {
  for (const OpId id : vectorOps) {
    add(module, module[id]);
    ops.push_back(id);
  }
}

void Group::add(const Module& module, const Op& op) {
  forEachAccess(module, op, [&](const Access& access) {
    const analysis::Walk walk =
        isLoop ? analysis::walkOf(module, op, access) : analysis::Walk{access.ref, {}};
    touches.push_back({walk, access.isResult(), access.isResult() && op.kind == OpKind::Reduce, ops.size()});
    touched |= uint64_t{1} << (access.ref.buffer.index % 64);
  });
  forEachScalar(op, [&](ExprId scalar) { hasRunTimeOperands |= module.exprs[scalar].varBits != 0; });
}

int64_t Group::elements(const Exprs& exprs) const {
  int64_t count = 1;
  for (const ExprId length : shape)
    count = saturatingProduct(count, std::max<int64_t>(exprs[length].range.hi, 0), INT32_MAX);
  return count;
}

void Group::append(const Group& later) {
  for (Touch touch : later.touches) {
    touch.op += ops.size();
    touches.push_back(touch);
  }
  ops.insert(ops.end(), later.ops.begin(), later.ops.end());
  nodes.insert(nodes.end(), later.nodes.begin(), later.nodes.end());
  hasRunTimeOperands = hasRunTimeOperands || later.hasRunTimeOperands;
  receives = receives || later.receives;
  sends = sends || later.sends;
  touched |= later.touched;
}

bool sharesData(const Group& a, const Group& b) {
  if ((a.touched & b.touched) == 0)
    return false;
  for (const Group::Touch& x : b.touches)
    for (const Group::Touch& y : a.touches)
      if (x.walk.ref.buffer == y.walk.ref.buffer && !x.walk.stretches() && x.walk == y.walk)
        return true;
  return false;
}

bool sharesTile(const Group& a, const Group& b) {
  const auto sameTile = [](const Group::Touch& x, const Group::Touch& y) {
    return x.walk.ref.buffer == y.walk.ref.buffer;
  };
  return (a.touched & b.touched) != 0 &&
         std::find_first_of(a.touches.begin(), a.touches.end(), b.touches.begin(), b.touches.end(),
                            sameTile) != a.touches.end();
}

std::optional<std::string_view> obstacle(const Module& module, const Target& target, const Group& earlier,
                                         const Group& later) {
  if (earlier.shape != later.shape)
    return "they run over different shapes";
  if (earlier.ops.size() + later.ops.size() > kMostFusedOps)
    return "the loop is long enough already";
  for (const Group::Touch& a : later.touches)
    for (const Group::Touch& b : earlier.touches) {
      if (a.walk.ref.buffer != b.walk.ref.buffer || !clash(module.exprs, a, b))
        continue;
      if (a.reduces || b.reduces)
        return "a reduction's result is not complete until its loop ends";
      if (a.walk != b.walk)
        return "they do not visit the same elements in step";
    }
  const auto values = static_cast<int64_t>(earlier.touches.size() + later.touches.size());
  if (values + kSpareRegisters > target.vector.registers &&
      registersNeeded(earlier, later) > target.vector.registers)
    return "one loop would need more vector registers than there are";
  if (earlier.hasRunTimeOperands || later.hasRunTimeOperands) {
    std::vector<OpId> ops = earlier.ops;
    ops.insert(ops.end(), later.ops.begin(), later.ops.end());
    if (!analysis::fitsIntegerRegisters(module, ops, false))
      return "one loop would need more integer registers than there are";
  }
  return std::nullopt;
}

} // namespace ptoc::passes
