// The tile IR: one kernel, with its calls inlined and its views resolved.
//
// Names are SSA values and a tile's contents are memory. Every operand is a scalar or a box of one buffer.
// Lists live in the arena and never change: to edit one, build another. The front end leaves the IR in this
// form:
//  - `dim` and `axis` are not negative, and count the axes of the source as written (`iota`: the
//  destination).
//    `all_reduce` has no `dim` when it works across the group only, nor `all_gather` an `axis` when it
//    stacks.
//  - `reduce` and `all_reduce` have `op` and `clear`. Only `mma` may have a run-time `clear`.
//  - Lengths are never negative. Slices of tiles and views, `load`s, divisors and cores are in range: an
//    `assert` comes first wherever that is not certain. An empty slice may start anywhere.
//  - An element-wise op has a tile among its inputs, or else its scalars take the destination's dtype.
#pragma once

#include "ptoc/ir/expr.h"
#include "ptoc/ir/ops.h"
#include "ptoc/support/signature.h"

namespace ptoc::ir {

struct Buffer;
struct Op;
using BufferId = Id<Buffer>;
using OpId = Id<Op>;
using Block = std::span<const OpId>;

/// The most subscripts in one reference, `new` included.
inline constexpr size_t kMaxAxes = 16;
using Shape = InlineVector<ExprId, kMaxAxes>;
using Sizes = InlineVector<int64_t, kMaxAxes>;

/// A tile, defined by its `alloc`, or a tensor parameter.
struct Buffer {
  /// A hint: it need not be unique. A tile that the compiler adds is called `owner.role`, as in `x.staged`.
  std::string_view name;
  DType dtype = DType::F32;
  /// A tile's shape.
  std::span<const int64_t> shape;
  /// A tensor's global sizes, and its index in `Signature::tensors`.
  std::span<const ExprId> dims;
  int tensor = -1;

  /// Set by the author or by `infer-placement`. A tensor's are DRAM and `row`.
  std::optional<Space> space;
  std::optional<Layout> layout;
  /// The number of leading axes that count pipeline slots. Each slot starts on the space's alignment.
  int slotAxes = 0;
  /// Set by `plan-memory`, for tiles in SRAM.
  std::optional<int64_t> address;
  SourceLoc loc;

  bool isTensor() const { return tensor >= 0; }
  size_t rank() const { return isTensor() ? dims.size() : shape.size(); }
};

/// An `Index` drops its axis and has length 1. `New` adds an axis, with start 0 and length 1.
struct Sub {
  enum class Kind : uint8_t { Index, Range, New };

  Kind kind = Kind::Range;
  ExprId start, length;

  bool operator==(const Sub&) const = default;
};

/// A box of a buffer. It has exactly one `Index` or `Range` for each axis of the buffer, in order.
struct Ref {
  BufferId buffer;
  std::span<const Sub> subs;

  explicit operator bool() const { return static_cast<bool>(buffer); }
  bool operator==(const Ref& other) const {
    return buffer == other.buffer &&
           std::equal(subs.begin(), subs.end(), other.subs.begin(), other.subs.end());
  }
};

/// A reference or a scalar.
struct Operand {
  Operand() = default;
  Operand(Ref ref) : ref(ref) {}
  Operand(ExprId scalar) : scalar(scalar) {}

  Ref ref;
  ExprId scalar;
};

struct Attr {
  AttrKey key = AttrKey::Pad;
  ExprId value;
  /// A core's column.
  ExprId second;
};

struct Op {
  OpKind kind = OpKind::Fence;
  SourceLoc loc;
  /// A `for` has its two bounds, and an `if` or `assert` its condition.
  std::span<const Operand> inputs;
  Ref dest;
  /// Sorted by key.
  std::span<const Attr> attrs;
  /// The tile of an `alloc`.
  BufferId buffer;
  /// The variable of a `for` or a `load`.
  VarId var;
  /// The blocks of a `for`, an `if` or a `fused`.
  Block body, orElse;

  /// Null if absent.
  const Attr* find(AttrKey key) const;
};

/// What decides the rest of a compilation. It is printed with the IR, so that a compilation can resume.
struct Settings {
  /// The last pass that ran; empty before the first.
  std::string after;
  int optLevel = 2;
  /// Wait as the vendor's compiler does, as a baseline.
  bool vendorSync = false;
  /// How far the scheduler has been told to give up memory, from 0.
  int squeeze = 0;
  /// Prefer the choice with the least SRAM to the fastest.
  bool thrifty = false;
  /// RSRAM that the planner leaves free for spilled registers.
  int64_t spillBytes = 0;

  bool operator==(const Settings&) const = default;
};

/// A copy is independent of its original, but shares its arena, so the two belong to one thread.
class Module {
public:
  explicit Module(Mesh mesh) : mesh(mesh), exprs(mesh) {}

  Mesh mesh;
  Signature signature;
  Settings settings;
  /// The source file, as `.file` names it.
  std::string sourceName;
  Exprs exprs;
  Store<Buffer> buffers;
  Store<Op> ops;
  /// One for each of the signature's tensors and scalars.
  std::vector<BufferId> tensors;
  std::vector<VarId> scalars;
  Block body;

  Op& operator[](OpId id) { return ops[id]; }
  const Op& operator[](OpId id) const { return ops[id]; }
  Buffer& operator[](BufferId id) { return buffers[id]; }
  const Buffer& operator[](BufferId id) const { return buffers[id]; }

  /// Copies a list or a name into the arena.
  template <class List>
  auto keep(const List& items) {
    return arena_.copy(
        std::span<const std::remove_cvref_t<decltype(*items.begin())>>(items.begin(), items.end()));
  }
  std::string_view keepName(std::string_view name) { return arena_.copy(name); }

  /// These extend the signature. A tensor's run-time sizes must have been added first.
  VarId addScalarParam(const ScalarParam& param);
  BufferId addTensorParam(const TensorParam& param, SourceLoc loc);

  /// This core's size along a tensor's axis, the global index of its first element, and the largest size on
  /// any core, which sets the strides.
  ExprId extent(BufferId tensor, int axis);
  ExprId origin(BufferId tensor, int axis);
  ExprId room(BufferId tensor, int axis);

  ExprId tripCount(const Op& loop);

  /// The attribute or its default, as a scalar or as a compile-time integer.
  ExprId scalarAttr(const Op& op, AttrKey key);
  int64_t intAttr(const Op& op, AttrKey key) const;
  template <class Enum>
  Enum wordAttr(const Op& op, AttrKey key) const {
    return static_cast<Enum>(intAttr(op, key));
  }
  /// Empty if absent.
  std::string_view text(const Op& op, AttrKey key) const;
  template <class IntOrEnum>
  Attr makeAttr(AttrKey key, IntOrEnum value) {
    return {key, exprs.integer(static_cast<int64_t>(value)), {}};
  }
  Attr makeText(AttrKey key, std::string_view text);
  void setAttr(Op& op, Attr attr);
  void removeAttr(Op& op, AttrKey key);

  // References. `axis` counts the axes of the reference's own shape.
  Ref whole(BufferId buffer);
  Ref slice(Ref ref, size_t axis, ExprId start, ExprId length);
  Ref index(Ref ref, size_t axis, ExprId position);
  Ref newAxis(Ref ref, size_t axis);
  /// Drops the axes of length 1.
  Ref squeeze(Ref ref);
  /// The lengths of the `Range` and `New` subscripts.
  Shape shapeOf(Ref ref) const;
  /// The largest that each of those lengths can be.
  Sizes roomOf(Ref ref) const;
  DType dtypeOf(Ref ref) const { return buffers[ref.buffer].dtype; }

private:
  Arena arena_;
  std::vector<std::string_view> texts_;
};

/// Visits each op before those inside it.
template <class Visit>
void walk(const Module& module, Block block, Visit&& visit) {
  for (const OpId id : block) {
    visit(id);
    walk(module, module[id].body, visit);
    walk(module, module[id].orElse, visit);
  }
}

/// Visits the op's own references: the inputs, then the destination.
template <class Visit>
void forEachRef(const Op& op, Visit&& visit) {
  for (const Operand& input : op.inputs)
    if (input.ref)
      visit(input.ref);
  if (op.dest)
    visit(op.dest);
}

/// Visits the op's own scalars: operands, subscripts and attributes.
template <class Visit>
void forEachScalar(const Op& op, Visit&& visit) {
  for (const Operand& input : op.inputs)
    if (input.scalar)
      visit(input.scalar);
  forEachRef(op, [&](Ref ref) {
    for (const Sub& sub : ref.subs) {
      visit(sub.start);
      visit(sub.length);
    }
  });
  for (const Attr& attr : op.attrs) {
    visit(attr.value);
    if (attr.second)
      visit(attr.second);
  }
}

} // namespace ptoc::ir
