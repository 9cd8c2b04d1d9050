// A vector op as a loop over elements.
#include "ptoc/analysis/vector_loop.h"

#include "ptoc/analysis/access.h"
#include "ptoc/target/riscv.h"

#include <utility>

namespace ptoc::analysis {

using namespace ir;

namespace {

using Axes = InlineVector<int8_t, kMaxAxes>;

/// For each axis of the reference's shape, the buffer's axis, or `kStays` where the length is 1.
Axes movingAxes(const Exprs& exprs, Ref ref) {
  Axes axes;
  int8_t axis = 0;
  for (const Sub& sub : ref.subs) {
    if (sub.kind != Sub::Kind::Index)
      axes.push_back(exprs.is(sub.length, 1) ? Walk::kStays : axis);
    if (sub.kind != Sub::Kind::New)
      ++axis;
  }
  return axes;
}

/// The subscripts that make an operand's address, by axis. Those that a blocked matrix takes as they are, its
/// row and its column, are left empty.
struct Address {
  BufferId tile;
  Shape starts;
};

/// Boxes at constant places in one slot share its register, and so do rows a constant apart.
bool shareRegister(const Module& module, const Address& a, const Address& b) {
  const Exprs& exprs = module.exprs;
  const bool isRow = module[a.tile].layout == Layout::Row;
  return a.tile == b.tile && std::ranges::equal(a.starts, b.starts, [&](ExprId x, ExprId y) {
           return x == y || (exprs[x].varBits == exprs[y].varBits &&
                             (exprs[x].varBits == 0 ||
                              (isRow && Linear{}.add(exprs, x).add(exprs, y, -1).terms.empty())));
         });
}

} // namespace

Ref loopRef(const Module& module, const Op& op) {
  for (const OpId id : op.body)
    if (module[id].dest)
      return loopRef(module, module[id]);
  return op.kind == OpKind::Reduce ? op.inputs[0].ref : op.dest;
}

Shape loopShape(const Module& module, const Op& op) {
  Shape shape;
  for (const Sub& sub : loopRef(module, op).subs)
    if (!module.exprs.is(sub.length, 1))
      shape.push_back(sub.length);
  return shape;
}

int loopAxis(const Module& module, const Op& op) {
  const Axes axes = movingAxes(module.exprs, loopRef(module, op));
  const int64_t dim = module.intAttr(op, AttrKey::Dim);
  if (dim < 0 || axes[dim] == Walk::kStays)
    return -1;
  return static_cast<int>(dim - std::count(axes.begin(), axes.begin() + dim, Walk::kStays));
}

bool Walk::stretches() const {
  return std::find(axes.begin(), axes.end(), kStays) != axes.end();
}

bool Walk::operator==(const Walk& other) const {
  return axes == other.axes && sameBox(ref, other.ref);
}

Walk walkOf(const Module& module, const Op& op, const Access& access) {
  return access.isResult() ? destWalk(module, op) : inputWalk(module, op, access.index);
}

Walk inputWalk(const Module& module, const Op& op, size_t input) {
  Walk walk{op.inputs[input].ref, {}};
  const Axes loop = movingAxes(module.exprs, loopRef(module, op));
  const Axes own = movingAxes(module.exprs, walk.ref);
  // Shapes line up at their last axes.
  for (size_t i = 0; i < loop.size(); ++i) {
    const size_t fromEnd = loop.size() - i;
    if (loop[i] != Walk::kStays)
      walk.axes.push_back(fromEnd <= own.size() ? own[own.size() - fromEnd] : Walk::kStays);
  }
  return walk;
}

Walk destWalk(const Module& module, const Op& op) {
  Walk walk{op.dest, {}};
  for (const int8_t axis : movingAxes(module.exprs, op.dest))
    if (axis != Walk::kStays)
      walk.axes.push_back(axis);
  if (const int reduced = op.kind == OpKind::Reduce ? loopAxis(module, op) : -1; reduced >= 0)
    walk.axes.insert(reduced, Walk::kStays);
  return walk;
}

bool fitsIntegerRegisters(const Module& module, Block ops, bool withSlots) {
  std::vector<ExprId> scalars;
  std::vector<Address> addresses;
  const auto isRunTime = [&](ExprId scalar) { return scalar && module.exprs[scalar].varBits != 0; };
  const auto note = [&](ExprId scalar) {
    if (isRunTime(scalar) && std::find(scalars.begin(), scalars.end(), scalar) == scalars.end())
      scalars.push_back(scalar);
  };
  for (const OpId id : ops) {
    for (const Operand& input : module[id].inputs)
      note(input.scalar);
    forEachRef(module[id], [&](Ref ref) {
      const Buffer& tile = module[ref.buffer];
      Address address{ref.buffer, {}};
      for (const Sub& sub : boxOf(ref)) {
        note(sub.length);
        address.starts.push_back(sub.start);
      }
      if (tile.space == Space::Reg)
        return;
      if (tile.layout.value_or(Layout::Row) != Layout::Row)
        for (const int fromEnd : {tile.blockAxes.rows, tile.blockAxes.cols})
          if (const int axis = static_cast<int>(tile.rank()) + fromEnd; axis >= tile.slotAxes)
            note(std::exchange(address.starts[axis], {}));
      if ((withSlots || std::ranges::any_of(address.starts, isRunTime)) &&
          std::ranges::none_of(addresses,
                               [&](const Address& other) { return shareRegister(module, address, other); }))
        addresses.push_back(address);
    });
  }
  return scalars.size() + addresses.size() <= kAllocatable;
}

} // namespace ptoc::analysis
