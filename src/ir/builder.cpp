// Builds blocks of ops, and copies them.
#include "ptoc/ir/builder.h"

#include "ptoc/support/limits.h"

namespace ptoc::ir {

OpId Builder::emit(OpKind kind, std::span<const Operand> inputs, Ref dest, std::span<const Attr> attrs) {
  InlineVector<Attr, kAttrs.size()> sorted(attrs);
  std::sort(sorted.begin(), sorted.end(), [](const Attr& a, const Attr& b) { return a.key < b.key; });
  return ops_.emplace_back(module.ops.add({kind, loc, module.keep(inputs), dest, module.keep(sorted)}));
}

OpId Builder::emit(OpKind kind, std::initializer_list<Operand> inputs, Ref dest,
                   std::initializer_list<Attr> attrs) {
  return emit(kind, std::span(inputs.begin(), inputs.size()), dest, std::span(attrs.begin(), attrs.size()));
}

Ref Builder::alloc(std::string_view name, DType dtype, const Sizes& shape, std::optional<Space> space,
                   std::optional<Layout> layout) {
  const BufferId tile = module.buffers.add({.name = module.keepName(name),
                                            .dtype = dtype,
                                            .shape = module.keep(shape),
                                            .space = space,
                                            .layout = isMx(dtype) ? Layout::Zz : layout,
                                            .loc = loc});
  declare(tile);
  return module.whole(tile);
}

Ref Builder::allocLike(std::string_view name, DType dtype, Ref like, std::optional<Space> space,
                       std::optional<Layout> layout) {
  const Shape shape = module.shapeOf(like);
  const ExprId zero = exprs.integer(0);
  // A tile has at least one axis, and each has room for an element.
  if (shape.empty())
    return module.index(alloc(name, dtype, {1}, space, layout), 0, zero);
  Sizes capacity = module.capacityOf(like);
  for (int64_t& size : capacity)
    size = std::max<int64_t>(size, 1);
  // MX blocks need an axis for their rows.
  Ref ref = isMx(dtype) && shape.size() == 1
                ? module.index(alloc(name, dtype, {1, capacity[0]}, space), 0, zero)
                : alloc(name, dtype, capacity, space, layout);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (!exprs.is(shape[axis], capacity[axis]))
      ref = module.slice(ref, axis, zero, shape[axis]);
  return ref;
}

void Builder::declare(BufferId buffer) {
  append(module.ops.add({.kind = OpKind::Alloc, .loc = module[buffer].loc, .buffer = buffer}));
}

ExprId Builder::load(std::string_view name, Ref element, Varies varies) {
  Var var{.kind = Var::Kind::Loaded, .name = name, .varies = varies};
  if (const Buffer& buffer = module[element.buffer]; buffer.cell == CellKind::Trips) {
    var.range = {1, limits::kTrips};
    var.tripsOf = element.buffer;
  } else if (isFloat(buffer.dtype)) {
    var.floatType = buffer.dtype;
  } else if (!buffer.isCell()) {
    var.range = {lowestOf(buffer.dtype), highestOf(buffer.dtype)};
  }
  Op& op = module[emit(OpKind::Load, {element})];
  op.var = exprs.newVar(var);
  return exprs.read(op.var);
}

Block Builder::nested(const std::function<void()>& build) {
  const size_t start = ops_.size();
  const SourceLoc outer = loc;
  build();
  loc = outer;
  const Block block = module.keep(std::span(ops_).subspan(start));
  ops_.resize(start);
  return block;
}

OpId Builder::forLoop(std::string_view name, ExprId lower, ExprId upper, int64_t step,
                      const std::function<void(ExprId)>& build) {
  const VarId var = exprs.newLoopVar(name, lower, upper, step);
  const Block body = nested([&] { build(exprs.read(var)); });
  const OpId id = emit(OpKind::For, {lower, upper}, {}, {module.makeAttr(AttrKey::Step, step)});
  module[id].var = var;
  module[id].body = body;
  return id;
}

void Builder::ifThen(ExprId condition, const std::function<void()>& build) {
  if (const std::optional<int64_t> known = exprs.constant(condition)) {
    if (*known != 0)
      build();
    return;
  }
  const Block body = nested(build);
  module[emit(OpKind::If, {condition})].body = body;
}

OpId Builder::fused(const std::function<void()>& build) {
  const Block body = nested(build);
  const OpId id = emit(OpKind::Fused, {});
  module[id].body = body;
  return id;
}

Block Builder::finish() {
  const Block block = module.keep(ops_);
  ops_.clear();
  return block;
}

void Cloner::redirect(BufferId from, BufferId to, std::vector<Sub> leading) {
  buffers_[from] = {to, std::move(leading)};
}

Ref Cloner::rewrite(Ref ref) {
  InlineVector<Sub, kMaxAxes> subs;
  if (const auto found = buffers_.find(ref.buffer); found != buffers_.end()) {
    ref.buffer = found->second.to;
    subs = decltype(subs)(found->second.leading);
  }
  for (const Sub& sub : ref.subs)
    subs.push_back({sub.kind, scalars(sub.start), scalars(sub.length)});
  const bool unchanged = std::equal(subs.begin(), subs.end(), ref.subs.begin(), ref.subs.end());
  return {ref.buffer, unchanged ? ref.subs : builder_.module.keep(subs)};
}

void Cloner::clone(Block block) {
  for (const OpId id : block)
    clone(id);
}

void Cloner::clone(OpId id) {
  Module& module = builder_.module;
  Exprs& exprs = module.exprs;
  Op op = module[id];
  InlineVector<Operand, kMaxInputs> inputs(op.inputs);
  for (Operand& input : inputs)
    if (input.scalar)
      input.scalar = scalars(input.scalar);

  if (op.kind == OpKind::If && exprs.constant(inputs[0].scalar)) {
    clone(exprs.is(inputs[0].scalar, 0) ? op.orElse : op.body);
    return;
  }
  if (op.kind == OpKind::Assert && exprs.constant(inputs[0].scalar).value_or(0) != 0)
    return;
  if (op.kind == OpKind::For && exprs.provablyLe(inputs[1].scalar, inputs[0].scalar))
    return;

  op.inputs = module.keep(inputs);
  rewriteRefs(module, op, [&](const Access& access) { return rewrite(access.ref); });
  for (const Attr attr : module[id].attrs)
    if (exprs[attr.value].varBits != 0 || attr.second)
      module.setAttr(op, {attr.key, scalars(attr.value), attr.second ? scalars(attr.second) : ExprId{}});
  if (op.buffer) {
    op.buffer = module.buffers.add(module[op.buffer]);
    redirect(module[id].buffer, op.buffer);
  }
  if (op.var) {
    const Var& old = exprs[op.var];
    op.var = op.kind == OpKind::For ? exprs.newLoopVar(old.name, inputs[0].scalar, inputs[1].scalar,
                                                       module.intAttr(op, AttrKey::Step))
                                    : exprs.newVar(old);
    scalars.bind(module[id].var, exprs.read(op.var));
  }
  if (!op.body.empty())
    op.body = builder_.nested([&] { clone(module[id].body); });
  if (!op.orElse.empty())
    op.orElse = builder_.nested([&] { clone(module[id].orElse); });
  builder_.append(module.ops.add(op));
}

} // namespace ptoc::ir
