// Parameters, attributes and references.
#include "ptoc/ir/module.h"

#include "ptoc/support/limits.h"

namespace ptoc::ir {
namespace {

using Subs = InlineVector<Sub, kMaxAxes>;

/// The place in `subs` of the shape's `axis`, or the end.
size_t subOfAxis(std::span<const Sub> subs, size_t axis) {
  size_t place = 0;
  for (; place < subs.size(); ++place)
    if (subs[place].kind != Sub::Kind::Index && axis-- == 0)
      break;
  return place;
}

/// One of the parts of a range that starts at `start`.
struct Split {
  ExprId size;
  int64_t parts;
  ExprId position;
  ExprId start;

  ExprId extent(Exprs& exprs) const {
    const ExprId hasExtra = exprs.lt(position, exprs.mod(size, parts));
    return exprs.add(exprs.div(size, parts), hasExtra);
  }
  ExprId origin(Exprs& exprs) const {
    const ExprId extras = exprs.min(position, exprs.mod(size, parts));
    return exprs.add(start, exprs.add(exprs.mul(exprs.div(size, parts), position), extras));
  }
};

Split splitOf(Module& module, BufferId tensor, int axis) {
  Exprs& exprs = module.exprs;
  const Placement placement = module.signature.tensors[module[tensor].tensor].placement;
  const ExprId zero = exprs.integer(0);
  if (placement.isNested && axis == placement.rowAxis) {
    const Split ofRow{module[tensor].dims[axis], module.mesh.rows, exprs.coreRow(), zero};
    return {ofRow.extent(exprs), module.mesh.cols, exprs.coreCol(), ofRow.origin(exprs)};
  }
  const Direction along = placement.isLine()          ? Direction::All
                          : axis == placement.rowAxis ? Direction::Vertical
                                                      : Direction::Horizontal;
  const int64_t parts = placement.parts(module.mesh, axis);
  return {module[tensor].dims[axis], parts, parts == 1 ? zero : exprs.position(along), zero};
}

} // namespace

VarId Module::addScalarParam(const ScalarParam& param) {
  Var var{.kind = Var::Kind::Param, .name = param.name, .param = static_cast<int>(scalars.size())};
  if (param.kind == ScalarParam::Kind::Size)
    var.range = {0, limits::kSize};
  if (param.kind == ScalarParam::Kind::F32)
    var.floatType = DType::F32;
  signature.scalars.push_back(param);
  return scalars.emplace_back(exprs.newVar(var));
}

BufferId Module::addTensorParam(const TensorParam& param, SourceLoc loc) {
  Shape dims;
  for (const Dim& dim : param.dims) {
    const auto named =
        std::find_if(scalars.begin(), scalars.end(), [&](VarId var) { return exprs[var].name == dim.name; });
    dims.push_back(named == scalars.end() ? exprs.integer(dim.value) : exprs.read(*named));
  }
  signature.tensors.push_back(param);
  return tensors.emplace_back(buffers.add({.name = keepName(param.name),
                                           .dtype = param.dtype,
                                           .dims = keep(dims),
                                           .tensor = static_cast<int>(tensors.size()),
                                           .space = Space::Dram,
                                           .layout = storedLayout(param.dtype, Layout::Row),
                                           .loc = loc}));
}

BufferId Module::addCell(std::string_view name, CellKind cell, SourceLoc loc) {
  return buffers.add({.name = keepName(name),
                      .dtype = DType::I32,
                      .shape = keep(Sizes{1}),
                      .space = Space::Reg,
                      .layout = Layout::Row,
                      .loc = loc,
                      .cell = cell});
}

ExprId Module::extent(BufferId tensor, int axis) {
  return splitOf(*this, tensor, axis).extent(exprs);
}

ExprId Module::origin(BufferId tensor, int axis) {
  return splitOf(*this, tensor, axis).origin(exprs);
}

ExprId Module::capacity(BufferId tensor, int axis) {
  const int parts = signature.tensors[buffers[tensor].tensor].placement.parts(mesh, axis);
  return exprs.ceilDiv(buffers[tensor].dims[axis], exprs.integer(parts));
}

void Module::layOut(BufferId tensor, const TensorLayout& layout) {
  Buffer& buffer = buffers[tensor];
  signature.tensors[buffer.tensor].layout = layout;
  buffer.layout = storedLayout(buffer.dtype, layout.kind);
  buffer.blockAxes = layout.axes;
}

ExprId Module::storedSize(BufferId tensor, int axis, int64_t block) {
  const Buffer& buffer = buffers[tensor];
  const std::optional<TensorLayout>& layout = signature.tensors[buffer.tensor].layout;
  const int fromEnd = axis - static_cast<int>(buffer.rank());
  int64_t multiple = 1;
  if (buffer.layout != Layout::Row)
    multiple = fromEnd == buffer.blockAxes.rows || fromEnd == buffer.blockAxes.cols ? block : 1;
  else if (layout && !layout->padTo.empty())
    multiple = layout->padTo[axis];
  return exprs.scale(exprs.ceilDiv(capacity(tensor, axis), exprs.integer(multiple)), multiple);
}

bool Module::isWhile(const Op& op) const {
  const VarId bound = op.kind == OpKind::For ? exprs[op.inputs[1].scalar].var : VarId{};
  return bound && exprs[bound].tripsOf;
}

ExprId Module::tripCount(const Op& loop) {
  return exprs.tripCount(loop.inputs[0].scalar, loop.inputs[1].scalar, intAttr(loop, AttrKey::Step));
}

Retreat Module::retreatOf(const Op& op) const {
  // An `alloc` does no work, and the tiles that one was split into all have its place.
  const auto found = op.kind == OpKind::Alloc ? retreats.end() : retreats.find(op.loc);
  return found == retreats.end() ? Retreat::None : found->second;
}

int64_t Module::mostTrips(const Op& loop) {
  return std::min(exprs[tripCount(loop)].range.hi, limits::kTrips);
}

OpKind Module::writtenKind(const Op& op) const {
  const auto written = std::ranges::lower_bound(writtenOps, op.loc, {}, &std::pair<SourceLoc, OpKind>::first);
  return written != writtenOps.end() && written->first == op.loc ? written->second : op.kind;
}

std::string Module::describe(const Op& op) const {
  return "the " + std::string(info(writtenKind(op)).name) + " at " + frames.describe(op.loc);
}

ExprId Module::scalarAttr(const Op& op, AttrKey key) {
  const Attr* attr = op.find(key);
  return attr ? attr->value : exprs.integer(info(key).fallback);
}

int64_t Module::intAttr(const Op& op, AttrKey key) const {
  const Attr* attr = op.find(key);
  if (attr && !exprs.constant(attr->value))
    internalError("an attribute is not a compile-time integer", op.loc);
  return attr ? exprs[attr->value].value : info(key).fallback;
}

std::string_view Module::text(const Op& op, AttrKey key) const {
  return op.find(key) ? texts_[intAttr(op, key)] : std::string_view();
}

Attr Module::makeText(AttrKey key, std::string_view text) {
  texts_.push_back(keepName(text));
  return makeAttr(key, texts_.size() - 1);
}

void Module::setAttr(Op& op, Attr attr) {
  removeAttr(op, attr.key);
  InlineVector<Attr, kAttrs.size()> attrs(op.attrs);
  attrs.insert(
      std::count_if(attrs.begin(), attrs.end(), [&](const Attr& other) { return other.key < attr.key; }),
      attr);
  op.attrs = keep(attrs);
}

void Module::removeAttr(Op& op, AttrKey key) {
  if (const Attr* attr = op.find(key)) {
    InlineVector<Attr, kAttrs.size()> attrs(op.attrs);
    attrs.erase(attr - op.attrs.data());
    op.attrs = keep(attrs);
  }
}

Ref Module::whole(BufferId buffer) {
  Subs subs;
  const Buffer& described = buffers[buffer];
  const ExprId zero = exprs.integer(0);
  for (int axis = 0; axis < static_cast<int>(described.rank()); ++axis)
    subs.push_back({Sub::Kind::Range, zero,
                    described.isTensor() ? capacity(buffer, axis) : exprs.integer(described.shape[axis])});
  return {buffer, keep(subs)};
}

Ref Module::slice(Ref ref, size_t axis, ExprId start, ExprId length) {
  Subs subs(ref.subs);
  Sub& sub = subs[subOfAxis(ref.subs, axis)];
  if (sub.kind == Sub::Kind::New && !exprs.is(length, 1))
    internalError("a `new` axis cannot be sliced");
  if (sub.kind == Sub::Kind::Range)
    sub = {Sub::Kind::Range, exprs.add(sub.start, start), length};
  return {ref.buffer, keep(subs)};
}

Ref Module::index(Ref ref, size_t axis, ExprId position) {
  Subs subs(ref.subs);
  const size_t place = subOfAxis(ref.subs, axis);
  if (subs[place].kind == Sub::Kind::New)
    subs.erase(place);
  else
    subs[place] = {Sub::Kind::Index, exprs.add(subs[place].start, position), exprs.integer(1)};
  return {ref.buffer, keep(subs)};
}

Ref Module::newAxis(Ref ref, size_t axis) {
  Subs subs(ref.subs);
  const ExprId zero = exprs.integer(0);
  subs.insert(subOfAxis(ref.subs, axis), {Sub::Kind::New, zero, exprs.integer(1)});
  return {ref.buffer, keep(subs)};
}

Ref Module::squeeze(Ref ref) {
  Subs subs;
  for (const Sub& sub : ref.subs)
    if (sub.kind != Sub::Kind::New)
      subs.push_back({exprs.is(sub.length, 1) ? Sub::Kind::Index : Sub::Kind::Range, sub.start, sub.length});
  return subs == Subs(ref.subs) ? ref : Ref{ref.buffer, keep(subs)};
}

Shape Module::shapeOf(Ref ref) const {
  Shape shape;
  for (const Sub& sub : ref.subs)
    if (sub.kind != Sub::Kind::Index)
      shape.push_back(sub.length);
  return shape;
}

Sizes Module::capacityOf(Ref ref) const {
  const Buffer& buffer = buffers[ref.buffer];
  Sizes capacity;
  size_t axis = 0;
  for (const Sub& sub : ref.subs) {
    const bool boundedByTile =
        sub.kind == Sub::Kind::Range && !buffer.isTensor() && !exprs.constant(sub.length);
    if (sub.kind != Sub::Kind::Index)
      capacity.push_back(
          std::min(exprs[sub.length].range.hi, boundedByTile ? buffer.shape[axis] : INT64_MAX));
    axis += sub.kind == Sub::Kind::New ? 0 : 1;
  }
  return capacity;
}

} // namespace ptoc::ir
