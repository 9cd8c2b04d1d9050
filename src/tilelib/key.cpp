// Describes an op as a key.
#include "ptoc/tilelib/key.h"

#include "builtin.h"

namespace ptoc::tilelib {

using namespace ir;

namespace {

class Describer {
public:
  explicit Describer(const Module& module) : module_(module) {}

  KeyScalar scalar(ExprId id) {
    const Expr& node = module_.exprs[id];
    if (node.kind == ExprKind::Int || node.kind == ExprKind::Float)
      return {node.kind == ExprKind::Int ? KeyScalar::Kind::Int : KeyScalar::Kind::Float, node.value};
    const int64_t number = std::find(runTime_.begin(), runTime_.end(), id) - runTime_.begin();
    if (number == std::ssize(runTime_))
      runTime_.push_back(id);
    return {module_.exprs.isFloat(id) ? KeyScalar::Kind::RunTimeFloat : KeyScalar::Kind::RunTimeInt, number};
  }

  void describe(const Operand& operand, KeyOperand& into) {
    if (!operand.ref) {
      into.kind = KeyOperand::Kind::Scalar;
      into.scalar = scalar(operand.scalar);
      return;
    }
    const Buffer& buffer = module_[operand.ref.buffer];
    if (!buffer.space)
      reject(Diag::PassOrder, buffer.loc, "this tile has no space yet; run infer-placement first");
    into.kind = KeyOperand::Kind::Box;
    into.dtype = buffer.dtype;
    into.space = *buffer.space;
    into.layout = buffer.layout.value_or(Layout::Row);
    const Sizes capacity = module_.capacityOf(operand.ref);
    for (const Sub& sub : operand.ref.subs)
      if (sub.kind != Sub::Kind::Index)
        into.axes.push_back({scalar(sub.length), capacity[into.axes.size()]});
  }

private:
  const Module& module_;
  std::vector<ExprId> runTime_;
};

uint64_t mixOperand(uint64_t hash, const KeyOperand& operand) {
  hash = mixHash(hash, operand.scalar.value, operand.dtype, operand.space, operand.layout);
  for (const KeyAxis& axis : operand.axes)
    hash = mixHash(hash, axis.length.value, axis.room);
  return hash;
}

} // namespace

int64_t KeyOperand::elements() const {
  int64_t count = 1;
  for (const KeyAxis& axis : axes)
    count = saturatingProduct(count, axis.room);
  return count;
}

bool KeyOperand::suitsVectorUnit() const {
  return kind != Kind::Box || (!isMx(dtype) && analysis::suitsVectorUnit({space, layout}));
}

const KeyAttr* Key::find(AttrKey key) const {
  for (const KeyAttr& attr : attrs)
    if (attr.key == key)
      return &attr;
  return nullptr;
}

size_t Key::hash() const {
  uint64_t hash = mixHash(1, op, target->mesh.rows, target->mesh.cols);
  for (const KeyOperand& input : inputs)
    hash = mixOperand(hash, input);
  for (const KeyAttr& attr : attrs)
    hash = mixHash(hash, attr.key, attr.value.value, attr.second.value);
  return mixOperand(hash, dest);
}

bool Key::operator==(const Key& other) const {
  return op == other.op && overlaps == other.overlaps && isInPlace == other.isInPlace &&
         inputs == other.inputs && dest == other.dest && moreDests == other.moreDests &&
         attrs == other.attrs && *target == *other.target;
}

Key keyOf(const Module& module, const Op& op, const Target& target, bool overlaps) {
  Key key{.target = &target, .op = op.kind, .overlaps = overlaps};
  key.isInPlace = (op.kind == OpKind::Put || op.kind == OpKind::Broadcast) && op.inputs[0].ref == op.dest;
  Describer describer(module);
  for (const Operand& input : op.inputs) {
    key.inputs.push_back({});
    describer.describe(input, key.inputs[key.inputs.size() - 1]);
  }
  if (op.dest)
    describer.describe(op.dest, key.dest);
  for (const Ref result : op.moreDests)
    describer.describe(result, key.moreDests.emplace_back());
  for (const Attr& attr : op.attrs)
    if (info(attr.key).type != AttrType::Text)
      key.attrs.push_back({attr.key, describer.scalar(attr.value),
                           attr.second ? describer.scalar(attr.second) : KeyScalar{}});
  return key;
}

} // namespace ptoc::tilelib
