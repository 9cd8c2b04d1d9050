// Scalars. They are pure, so they float outside the statements as one graph in which equal expressions
// share an id. Each is simplified as it is built and carries its affine form, range and uniformity.
//
// Arithmetic wraps at 64 bits. Whatever may wrap has the full range, so any other range means that it does
// not.
#pragma once

#include "ptoc/ir/written.h"
#include "ptoc/support/dtype.h"
#include "ptoc/support/store.h"

#include <functional>
#include <unordered_map>

namespace ptoc::ir {

struct Buffer;
struct Expr;
using ExprId = Id<Expr>;
using VarId = Id<Var>;

/// Both ends are included.
struct Range {
  int64_t lo = INT64_MIN;
  int64_t hi = INT64_MAX;

  bool within(int64_t low, int64_t high) const { return lo >= low && hi <= high; }
  bool isFull() const { return lo == INT64_MIN && hi == INT64_MAX; }
  bool operator==(const Range&) const = default;
};

/// Which cores a scalar may differ between.
enum class Varies : uint8_t { Never, BetweenRows, BetweenColumns, Everywhere };
constexpr Varies operator|(Varies a, Varies b) {
  return static_cast<Varies>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
/// Whether all the cores of each `dir` group see the same value.
constexpr bool isUniform(Varies varies, Direction dir) {
  return varies == Varies::Never || (dir == Direction::Horizontal && varies == Varies::BetweenRows) ||
         (dir == Direction::Vertical && varies == Varies::BetweenColumns);
}

/// A leaf whose value is known only at run time. `Unknown` never appears in a program: analyses use it for
/// "some value in this range".
struct Var {
  enum class Kind : uint8_t { CoreRow, CoreCol, Param, Loop, Loaded, Unknown };

  Kind kind = Kind::Unknown;
  /// A hint: it need not be unique. What follows a `.` never affects the output.
  std::string_view name;
  Range range;
  /// The value is a multiple of this.
  int64_t multiple = 1;
  Varies varies = Varies::Never;
  /// Set for a run-time float, which takes part in no arithmetic.
  std::optional<DType> floatType;
  /// For a `Param`, its index in `Signature::scalars`.
  int param = -1;
  /// Set if it stands for a scalar as it was written.
  WrittenId written;
  /// Set for the trips that a `while` will turn out to make: the cell that its `repeat` writes.
  Id<Buffer> tripsOf;
};

/// `Div` rounds down and `Mod` takes the divisor's sign; the front end guards both against zero with an
/// `assert`. Comparisons give 0 or 1, and `And` and `Or` take only such values and evaluate both sides. A
/// shift takes the low 6 bits of its count, and `Shr` keeps the sign.
// clang-format off
enum class ExprKind : uint8_t {
  Int, Float, Var, Sum, Mul, Div, Mod, Min, Max, Eq, Ne, Lt, Le, And, Or, BitAnd, BitOr, BitXor, Shl, Shr
};
// clang-format on

constexpr bool commutes(ExprKind kind) {
  return kind != ExprKind::Div && kind != ExprKind::Mod && kind != ExprKind::Lt && kind != ExprKind::Le &&
         kind != ExprKind::Shl && kind != ExprKind::Shr;
}

struct Term {
  ExprId expr;
  int64_t factor = 1;

  bool operator==(const Term&) const = default;
};

struct Expr {
  ExprKind kind = ExprKind::Int;
  /// An `Int`'s value, a `Float`'s bits as a `double`, or a `Sum`'s constant.
  int64_t value = 0;
  VarId var;
  /// For the kinds from `Mul` on.
  ExprId lhs, rhs;
  /// A `Sum`'s terms: none is an `Int` or a `Sum`, and their order does not depend on ids.
  std::span<const Term> terms;

  // Derived facts.
  Range range;
  /// The value is a multiple of this; 0 only for the constant 0.
  int64_t multiple = 1;
  Varies varies = Varies::Never;
  uint32_t depth = 1;
  /// The number of nodes if written out as a tree, saturating.
  uint32_t treeSize = 1;
  /// A Bloom filter of the variables used; 0 for a constant.
  uint64_t varBits = 0;
  uint64_t hash = 0;
};

/// One of the kinds from `Mul` on, wrapping at 64 bits. Dividing by zero gives 0.
int64_t applyBinary(ExprKind kind, int64_t lhs, int64_t rhs);

class Exprs;

/// A constant plus terms, as a scratch value: building one adds nothing to the graph. It equals the total of
/// what was added modulo 2^64, which is enough to compute it. To be compared, it must be exact.
struct Linear {
  int64_t constant = 0;
  std::vector<Term> terms;
  /// Whether it equals that total in unbounded integers too.
  bool isExact = true;

  /// Adds `factor * expr`, as its terms. A sum that may wrap makes the result inexact.
  Linear& add(const Exprs& exprs, ExprId expr, int64_t factor = 1);
  /// The same, but such a sum stays whole, as one term. Only a coefficient that overflows is inexact.
  Linear& addExactly(const Exprs& exprs, ExprId expr, int64_t factor = 1);
  Linear& add(const Linear& other, int64_t factor);
};

class Exprs {
public:
  explicit Exprs(Mesh mesh);

  const Expr& operator[](ExprId id) const { return nodes_[id]; }
  const Var& operator[](VarId id) const { return vars_[id]; }
  uint32_t size() const { return nodes_.size(); }
  uint32_t varCount() const { return vars_.size(); }

  VarId newVar(Var var);
  /// The variable of a loop with these bounds.
  VarId newLoopVar(std::string_view name, ExprId lower, ExprId upper, int64_t step);
  /// A variable whose range is one value reads as that constant.
  ExprId read(VarId var);
  ExprId coreRow() { return read(kCoreRow); }
  ExprId coreCol() { return read(kCoreCol); }
  ExprId coreId() { return add(scale(coreRow(), mesh_.cols), coreCol()); }
  /// This core's place in its `dir` group.
  ExprId position(Direction dir);

  ExprId integer(int64_t value) {
    Recent& recent = recent_[static_cast<uint64_t>(value) % recent_.size()];
    if (!recent.id || recent.value != value)
      recent = {value, intern({.kind = ExprKind::Int, .value = value})};
    return recent.id;
  }
  ExprId real(double value);
  ExprId sum(Linear linear);
  ExprId add(ExprId a, ExprId b);
  ExprId add(ExprId a, int64_t b);
  ExprId sub(ExprId a, ExprId b);
  ExprId scale(ExprId a, int64_t factor);
  /// Any of the kinds from `Mul` on.
  ExprId binary(ExprKind kind, ExprId a, ExprId b);
  ExprId mul(ExprId a, ExprId b) { return binary(ExprKind::Mul, a, b); }
  ExprId div(ExprId a, ExprId b) { return binary(ExprKind::Div, a, b); }
  ExprId div(ExprId a, int64_t b) { return div(a, integer(b)); }
  ExprId mod(ExprId a, ExprId b) { return binary(ExprKind::Mod, a, b); }
  ExprId mod(ExprId a, int64_t b) { return mod(a, integer(b)); }
  ExprId ceilDiv(ExprId a, ExprId b);
  ExprId min(ExprId a, ExprId b) { return binary(ExprKind::Min, a, b); }
  ExprId max(ExprId a, ExprId b) { return binary(ExprKind::Max, a, b); }
  ExprId eq(ExprId a, ExprId b) { return binary(ExprKind::Eq, a, b); }
  ExprId ne(ExprId a, ExprId b) { return binary(ExprKind::Ne, a, b); }
  ExprId lt(ExprId a, ExprId b) { return binary(ExprKind::Lt, a, b); }
  ExprId le(ExprId a, ExprId b) { return binary(ExprKind::Le, a, b); }
  /// These three take any integer, and read it as `!= 0`.
  ExprId logicalAnd(ExprId a, ExprId b) { return binary(ExprKind::And, a, b); }
  ExprId logicalOr(ExprId a, ExprId b) { return binary(ExprKind::Or, a, b); }
  ExprId logicalNot(ExprId a);
  /// The number of trips of a loop, at least 0. Above `limits::kTrips` it may be any count that is no less.
  ExprId tripCount(ExprId lower, ExprId upper, int64_t step);

  std::optional<int64_t> constant(ExprId id) const {
    return nodes_[id].kind == ExprKind::Int ? std::optional(nodes_[id].value) : std::nullopt;
  }
  bool is(ExprId id, int64_t value) const { return constant(id) == value; }
  /// A float literal or a run-time float.
  bool isFloat(ExprId id) const;
  double realValue(ExprId id) const { return std::bit_cast<double>(nodes_[id].value); }

  /// The range of `linear` as it stands, exact or not. Full if it may pass 64 bits.
  Range rangeOf(const Linear& linear) const { return rangeOf(linear.constant, linear.terms); }
  /// A bound that `linear` never exceeds, or `INT64_MAX` if none is known. It sees through `min` and `max`.
  int64_t upperBound(const Linear& linear) const;
  bool provablyLe(ExprId a, ExprId b) const;
  /// Something that is positive wherever the slice `start +: length` shares an index with one from `next` on.
  Linear overshoot(ExprId start, ExprId length, ExprId next) const;

  bool uses(ExprId id, VarId var) const;
  /// Visits each variable at least once.
  void forEachVar(ExprId id, const std::function<void(VarId)>& visit) const;
  int64_t evaluate(ExprId id, const std::function<int64_t(VarId)>& valueOf) const;
  /// The value on one core, if it depends on nothing but the core's place.
  std::optional<int64_t> evaluateOnCore(ExprId id, int core) const;

  static constexpr VarId kCoreRow{0};
  static constexpr VarId kCoreCol{1};

  Store<Written> written;

private:
  struct Recent {
    int64_t value = 0;
    ExprId id;
  };

  ExprId intern(Expr node);
  void deriveFacts(Expr& node) const;
  bool precedes(ExprId a, ExprId b) const;
  ExprId truth(ExprId a);
  ExprId simplify(ExprKind kind, ExprId a, ExprId b);
  ExprId simplifyComparison(ExprKind kind, ExprId a, ExprId b);
  ExprId simplifyDivision(ExprKind kind, ExprId a, int64_t divisor);
  ExprId simplifyBits(ExprKind kind, ExprId a, int64_t bits);
  Range rangeOf(int64_t constant, std::span<const Term> terms) const;
  int64_t upperBound(const Linear& linear, int splits) const;
  /// For `a - b`, in unbounded integers.
  int64_t largestDifference(ExprId a, ExprId b) const;

  Mesh mesh_;
  Arena arena_;
  Store<Expr> nodes_;
  Store<Var> vars_;
  /// Open addressing.
  std::vector<ExprId> table_;
  /// A few integers are nearly all that is ever asked for. The size is a prime, to part the powers of two.
  std::array<Recent, 61> recent_{};
};

/// Rewrites expressions with some variables replaced.
class Substitution {
public:
  explicit Substitution(Exprs& exprs) : exprs_(exprs) {}

  void bind(VarId var, ExprId value);
  ExprId operator()(ExprId id);

private:
  Exprs& exprs_;
  uint64_t varBits_ = 0;
  std::unordered_map<VarId, ExprId> bindings_;
  std::unordered_map<ExprId, ExprId> done_;
};

} // namespace ptoc::ir

template <>
inline constexpr auto ptoc::kNames<ptoc::ir::Varies> =
    std::to_array<std::string_view>({"never", "between_rows", "between_columns", "everywhere"});
