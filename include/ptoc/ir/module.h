// The tile IR: one kernel, with its calls inlined and its views resolved.
//
// Every operand is a scalar or a box of one buffer. Scalars and tile names are defined once; the values that
// a tile holds are numbered by analysis/values.h. Lists live in the arena and never change: to edit one,
// build another. The front end leaves the IR in this form:
//  - `dim` and `axis` are not negative, and count the axes of the source as written (for `iota`, of the
//    destination). `all_reduce` has no `dim` when it works across the group only, nor `all_gather` an
//    `axis` when it stacks.
//  - `reduce` and `all_reduce` have `op` and `clear`. Only `mma` may have a run-time `clear`.
//  - Lengths are never negative. Slices of tiles and views, `load`s, divisors and cores are in range: an
//    `assert` comes first wherever that is not certain. An empty slice may start anywhere.
//  - An element-wise op has a tile among its inputs, or else its scalars take the destination's dtype.
#pragma once

#include "ptoc/ir/expr.h"
#include "ptoc/ir/ops.h"
#include "ptoc/support/frames.h"
#include "ptoc/support/signature.h"

#include <map>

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

/// A cell is a 64-bit integer in a scalar register. It is a buffer of one element, so that whatever orders
/// accesses to tiles orders it too. Like a tensor it has no `alloc`, and no pass renames it or gives it
/// slots. `set` writes a `Variable`, and `repeat` a `Trips`; `load` reads both.
enum class CellKind : uint8_t { None, Variable, Trips };

/// A tile, defined by its `alloc`, a tensor parameter, or a cell.
struct Buffer {
  /// A hint: it need not be unique. A tile that the compiler adds is called `owner.role`, as in `x.staged`.
  std::string_view name;
  DType dtype = DType::F32;
  /// A tile's shape.
  std::span<const int64_t> shape;
  /// A tensor's global sizes, and its index in `Signature::tensors`.
  std::span<const ExprId> dims;
  int tensor = -1;

  /// Set by the author or by `infer-placement`; where transfers keep the layout, `legalize-transfers` sets
  /// the layouts that no unit dictates. A tensor is in DRAM, and `row` until `Module::layOut`.
  std::optional<Space> space;
  std::optional<Layout> layout;
  /// The number of leading axes that count pipeline slots. Each slot starts on the space's alignment.
  int slotAxes = 0;
  /// Set by `plan-memory`, for tiles in SRAM.
  std::optional<int64_t> address;
  SourceLoc loc;

  BlockAxes blockAxes;
  /// Of its address and of each slot, if that is more than its space's.
  int64_t alignment = 0;
  /// A `zz` left operand for two passes: each half of a block's rows lies in the first half of a block of its
  /// own.
  bool isStriped = false;
  /// A slot axis that alternates between the banks, or -1. Slot `i` lies where slot `i / 2` would, in the
  /// lower bank if `i` is even and at the same offset in the upper one if not.
  int bankAxis = -1;
  CellKind cell = CellKind::None;

  bool isTensor() const { return tensor >= 0; }
  bool isCell() const { return cell != CellKind::None; }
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
  /// The first result.
  Ref dest;
  /// Sorted by key.
  std::span<const Attr> attrs;
  /// The tile of an `alloc`.
  BufferId buffer;
  /// The variable of a `for` or a `load`.
  VarId var;
  /// The blocks of a `for`, an `if` or a `fused`.
  Block body, orElse;
  /// The results after the first.
  std::span<const Ref> moreDests;

  /// Null if absent.
  const Attr* find(AttrKey key) const {
    for (const Attr& attr : attrs)
      if (attr.key == key)
        return &attr;
    return nullptr;
  }
  size_t resultCount() const { return dest ? 1 + moreDests.size() : 0; }
  Ref result(size_t index) const { return index == 0 ? dest : moreDests[index - 1]; }
};

/// One reference of an op, and what the op does to it.
struct Access {
  Ref ref;
  Role role = Role::Read;
  /// Its place among the op's inputs or among its results.
  size_t index = 0;

  bool isResult() const { return role != Role::Read; }
  bool reads() const { return role == Role::Read || role == Role::Update; }
};

/// How much speed a statement gives up because SRAM is short near it. passes/retreat.h says what each means.
enum class Retreat : uint8_t { None, FewerSlots, FewSlots, NoPipeline, LeastScratch, LeastMemory, Plain };

/// What decides the rest of a compilation. It is printed with the IR, so that a compilation can resume.
struct Settings {
  /// The last pass that ran; empty before the first.
  std::string after;
  int optLevel = 2;
  /// Wait as the vendor's compiler does, as a baseline.
  bool vendorSync = false;
  /// A retreat of the whole kernel, under the names that stored IR gives it: the steps towards
  /// `Retreat::NoPipeline`, and whether templates take the least scratch.
  int squeeze = 0;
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
  /// Of the `module` statement of printed IR.
  SourceLoc headerLoc;
  Frames frames;
  /// The op that the author wrote at each place, sorted. All the ops that come of it have that place.
  std::vector<std::pair<SourceLoc, OpKind>> writtenOps;
  Exprs exprs;
  Store<Buffer> buffers;
  Store<Op> ops;
  /// One for each of the signature's tensors and scalars.
  std::vector<BufferId> tensors;
  std::vector<VarId> scalars;
  Block body;
  /// By the place of a statement, so that all the ops that come of it share its entry.
  std::map<SourceLoc, Retreat> retreats;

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
  BufferId addCell(std::string_view name, CellKind cell, SourceLoc loc);

  /// This core's size along a tensor's axis, the global index of its first element, and the largest size on
  /// any core, which sets the strides.
  ExprId extent(BufferId tensor, int axis);
  ExprId origin(BufferId tensor, int axis);
  ExprId capacity(BufferId tensor, int axis);
  /// Stores a tensor in this layout.
  void layOut(BufferId tensor, const TensorLayout& layout);
  /// The capacity with its padding, given the side of a block.
  ExprId storedSize(BufferId tensor, int axis, int64_t block);

  /// A `while` is a `for` from 0 to a `load` of a `CellKind::Trips`, and goes on while the `repeat` in its
  /// body gives anything but 0. That bound is at least 1, and good for any proof, but no other op may use it.
  bool isWhile(const Op& op) const;
  ExprId tripCount(const Op& loop);
  /// The most that any run makes, which keeps a distance in trips from wrapping.
  int64_t mostTrips(const Op& loop);
  /// The kind of the statement that it came of.
  OpKind writtenKind(const Op& op) const;
  /// As its author would know it, whatever passes have made of it: "the all_reduce at line 7".
  std::string describe(const Op& op) const;

  Retreat retreatOf(const Op& op) const;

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
  Sizes capacityOf(Ref ref) const;
  DType dtypeOf(Ref ref) const { return buffers[ref.buffer].dtype; }

  /// The names that version 1 of the template API has for these.
  ExprId room(BufferId tensor, int axis) { return capacity(tensor, axis); }
  Sizes roomOf(Ref ref) const { return capacityOf(ref); }

private:
  Arena arena_;
  std::vector<std::string_view> texts_;
};

/// Visits each op before those inside it.
template <class Visit>
void walk(const Module& module, Block block, Visit&& visit) {
  for (const OpId id : block) {
    visit(id);
    const Op& op = module[id];
    if (!op.body.empty())
      walk(module, op.body, visit);
    if (!op.orElse.empty())
      walk(module, op.orElse, visit);
  }
}

/// Visits the op's own references: the inputs, then the results.
template <class Visit>
void forEachRef(const Op& op, Visit&& visit) {
  for (const Operand& input : op.inputs)
    if (input.ref)
      visit(input.ref);
  for (size_t i = 0; i < op.resultCount(); ++i)
    visit(op.result(i));
}

/// The same, with what the op does to each. An update that is certain to clear is a write.
template <class Visit>
void forEachAccess(const Module& module, const Op& op, Visit&& visit) {
  for (size_t i = 0; i < op.inputs.size(); ++i)
    if (op.inputs[i].ref)
      visit(Access{op.inputs[i].ref, Role::Read, i});
  for (size_t i = 0; i < op.resultCount(); ++i) {
    const Role role = info(op.kind).results.roles[i];
    const Attr* clear = role == Role::Update ? op.find(AttrKey::Clear) : nullptr;
    const bool clears = clear && module.exprs.constant(clear->value).value_or(0) != 0;
    visit(Access{op.result(i), clears ? Role::Write : role, i});
  }
}

/// Visits the accesses of these ops and of all the ops inside them.
template <class Visit>
void forEachAccess(const Module& module, Block block, Visit&& visit) {
  walk(module, block, [&](OpId id) { forEachAccess(module, module[id], visit); });
}

/// Replaces each of the op's own references by what `rewrite` gives for its access.
template <class Rewrite>
void rewriteRefs(Module& module, Op& op, Rewrite&& rewrite) {
  InlineVector<Operand, kMaxInputs> inputs(op.inputs);
  InlineVector<Ref, kMaxResults> results;
  bool inputsChanged = false;
  forEachAccess(module, op, [&](const Access& access) {
    const Ref ref = rewrite(access);
    if (access.isResult()) {
      results.push_back(ref);
    } else if (ref.buffer != access.ref.buffer || ref.subs.data() != access.ref.subs.data()) {
      inputs[access.index] = ref;
      inputsChanged = true;
    }
  });
  if (inputsChanged)
    op.inputs = module.keep(inputs);
  if (!results.empty()) {
    op.dest = results[0];
    op.moreDests = module.keep(std::span(results).subspan(1));
  }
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

template <>
inline constexpr auto ptoc::kNames<ptoc::ir::Retreat> = std::to_array<std::string_view>(
    {"none", "fewer_slots", "few_slots", "no_pipeline", "least_scratch", "least_memory", "plain"});
