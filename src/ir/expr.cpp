// The expression graph: interning, and the facts derived for each node.
#include "ptoc/ir/expr.h"

#include "ptoc/support/integers.h"
#include "ptoc/support/limits.h"

#include <numeric>

namespace ptoc::ir {
namespace {

using Wide = __int128;

uint64_t bitOf(VarId var) {
  return uint64_t{1} << (var.index % 64);
}

/// Anything that may wrap may be anything.
Range fit(Wide lo, Wide hi) {
  return lo < INT64_MIN || hi > INT64_MAX ? Range{}
                                          : Range{static_cast<int64_t>(lo), static_cast<int64_t>(hi)};
}

Range productRange(Range a, Range b) {
  const auto [lo, hi] =
      std::minmax({Wide{a.lo} * b.lo, Wide{a.lo} * b.hi, Wide{a.hi} * b.lo, Wide{a.hi} * b.hi});
  return fit(lo, hi);
}

Range quotientRange(Range a, Range b) {
  if (b.lo < 0 || b.hi < 1)
    return {};
  const auto divide = [](int64_t x, int64_t y) {
    return applyBinary(ExprKind::Div, x, std::max<int64_t>(y, 1));
  };
  return {std::min(divide(a.lo, b.lo), divide(a.lo, b.hi)), std::max(divide(a.hi, b.lo), divide(a.hi, b.hi))};
}

Range remainderRange(Range a, Range b) {
  if (b.lo < 0 || b.hi < 1)
    return {};
  return {0, a.lo >= 0 ? std::min(a.hi, b.hi - 1) : b.hi - 1};
}

Range bitsRange(ExprKind kind, Range a, Range b) {
  if (kind == ExprKind::Shr)
    return {std::min<int64_t>(a.lo, 0), std::max<int64_t>(a.hi, 0)};
  if (kind == ExprKind::Shl)
    return b.within(0, 62) ? productRange(a, {int64_t{1} << b.lo, int64_t{1} << b.hi}) : Range{};
  if (kind == ExprKind::BitAnd && (a.lo >= 0 || b.lo >= 0))
    return {0, std::min(a.lo >= 0 ? a.hi : INT64_MAX, b.lo >= 0 ? b.hi : INT64_MAX)};
  if (a.lo < 0 || b.lo < 0)
    return {};
  return fit(0, (Wide{1} << std::bit_width(static_cast<uint64_t>(a.hi | b.hi))) - 1);
}

/// A divisor of `a * b` that is small enough to multiply again.
int64_t productMultiple(int64_t a, int64_t b) {
  constexpr Wide kLargest = Wide{1} << 40;
  const Wide product = Wide{a} * b;
  const Wide magnitude = product < 0 ? -product : product;
  return static_cast<int64_t>(magnitude <= kLargest ? magnitude : std::min(magnitude & -magnitude, kLargest));
}

bool sameNode(const Expr& a, const Expr& b) {
  return a.hash == b.hash && a.kind == b.kind && a.value == b.value && a.var == b.var && a.lhs == b.lhs &&
         a.rhs == b.rhs && std::equal(a.terms.begin(), a.terms.end(), b.terms.begin(), b.terms.end());
}

/// Hashes by name, not by id, so that terms keep their order through printing and parsing.
uint64_t hashOf(const Var& var) {
  uint64_t hash = static_cast<uint64_t>(var.kind);
  for (const char letter : var.name.substr(0, var.name.find('.')))
    hash = mixHash(hash, static_cast<uint8_t>(letter));
  return hash;
}

/// Unlike `Expr::hash`, this tells apart variables of one name.
uint64_t slotHash(const Expr& node) {
  uint64_t hash = mixHash(node.hash, node.var.index, node.lhs.index, node.rhs.index);
  for (const Term& term : node.terms)
    hash = mixHash(hash, term.expr.index);
  return hash;
}

} // namespace

int64_t applyBinary(ExprKind kind, int64_t lhs, int64_t rhs) {
  const auto wrappingProduct = [&] { return static_cast<int64_t>(static_cast<uint64_t>(lhs) * rhs); };
  const auto roundsUp = [&] { return lhs % rhs != 0 && (lhs < 0) != (rhs < 0); };
  const bool trivialDivisor = rhs == 0 || rhs == -1;
  switch (kind) {
  case ExprKind::Mul: return wrappingProduct();
  case ExprKind::Div: return trivialDivisor ? wrappingProduct() : lhs / rhs - (roundsUp() ? 1 : 0);
  case ExprKind::Mod: return trivialDivisor ? 0 : lhs % rhs + (roundsUp() ? rhs : 0);
  case ExprKind::Min: return std::min(lhs, rhs);
  case ExprKind::Max: return std::max(lhs, rhs);
  case ExprKind::Eq: return lhs == rhs;
  case ExprKind::Ne: return lhs != rhs;
  case ExprKind::Lt: return lhs < rhs;
  case ExprKind::Le: return lhs <= rhs;
  case ExprKind::And: return lhs != 0 && rhs != 0;
  case ExprKind::Or: return lhs != 0 || rhs != 0;
  case ExprKind::BitAnd: return lhs & rhs;
  case ExprKind::BitOr: return lhs | rhs;
  case ExprKind::BitXor: return lhs ^ rhs;
  case ExprKind::Shl: return lhs << (rhs & 63);
  case ExprKind::Shr: return lhs >> (rhs & 63);
  case ExprKind::Int:
  case ExprKind::Float:
  case ExprKind::Var:
  case ExprKind::Sum: break;
  }
  internalError("not a binary operator");
}

Exprs::Exprs(Mesh mesh) : mesh_(mesh), table_(256) {
  newVar({.kind = Var::Kind::CoreRow,
          .name = "core.row",
          .range = {0, mesh.rows - 1},
          .varies = Varies::BetweenRows});
  newVar({.kind = Var::Kind::CoreCol,
          .name = "core.col",
          .range = {0, mesh.cols - 1},
          .varies = Varies::BetweenColumns});
}

VarId Exprs::newVar(Var var) {
  var.name = arena_.copy(var.name);
  return vars_.add(var);
}

VarId Exprs::newLoopVar(std::string_view name, ExprId lower, ExprId upper, int64_t step) {
  const Expr& first = nodes_[lower];
  const int64_t multiple = std::gcd(first.multiple, productMultiple(step, 1));
  Wide last = std::min(Wide{nodes_[upper].range.hi} - 1, first.range.hi + Wide{step} * limits::kTrips);
  last = std::max<Wide>(last, first.range.lo);
  last -= (last - first.range.lo) % (first.kind == ExprKind::Int ? step : 1);
  return newVar({Var::Kind::Loop, name, fit(first.range.lo, last), multiple, first.varies});
}

ExprId Exprs::read(VarId var) {
  return intern({.kind = ExprKind::Var, .var = var});
}

ExprId Exprs::position(Direction dir) {
  return dir == Direction::Horizontal ? coreCol() : dir == Direction::Vertical ? coreRow() : coreId();
}

ExprId Exprs::real(double value) {
  return intern({.kind = ExprKind::Float, .value = std::bit_cast<int64_t>(value)});
}

bool Exprs::isFloat(ExprId id) const {
  const Expr& node = nodes_[id];
  return node.kind == ExprKind::Float || (node.kind == ExprKind::Var && vars_[node.var].floatType);
}

Range Exprs::rangeOf(int64_t constant, std::span<const Term> terms) const {
  Wide lo = constant, hi = constant;
  for (const auto [expr, factor] : terms) {
    const Range range = nodes_[expr].range;
    const Wide a = Wide{range.lo} * factor, b = Wide{range.hi} * factor;
    if (__builtin_add_overflow(lo, std::min(a, b), &lo) || __builtin_add_overflow(hi, std::max(a, b), &hi))
      return {};
  }
  return fit(lo, hi);
}

void Exprs::deriveFacts(Expr& node) const {
  const auto inherit = [&](const Expr& child) {
    node.varies = node.varies | child.varies;
    node.depth = std::max(node.depth, child.depth + 1);
    node.treeSize = std::min(node.treeSize + child.treeSize, uint32_t{1} << 30);
    node.varBits |= child.varBits;
  };
  if (node.lhs) {
    inherit(nodes_[node.lhs]);
    inherit(nodes_[node.rhs]);
  }
  const Expr& a = node.lhs ? nodes_[node.lhs] : node;
  const Expr& b = node.rhs ? nodes_[node.rhs] : node;
  switch (node.kind) {
  case ExprKind::Int:
    node.range = {node.value, node.value};
    node.multiple = productMultiple(node.value, 1);
    break;
  case ExprKind::Float: break;
  case ExprKind::Var:
    node.range = vars_[node.var].range;
    node.multiple = vars_[node.var].multiple;
    node.varies = vars_[node.var].varies;
    node.varBits = bitOf(node.var);
    break;
  case ExprKind::Sum:
    node.range = rangeOf(node.value, node.terms);
    node.multiple = productMultiple(node.value, 1);
    for (const Term& term : node.terms) {
      inherit(nodes_[term.expr]);
      node.multiple = std::gcd(node.multiple, productMultiple(term.factor, nodes_[term.expr].multiple));
    }
    break;
  case ExprKind::Mul:
    node.range = productRange(a.range, b.range);
    node.multiple = productMultiple(a.multiple, b.multiple);
    break;
  case ExprKind::Div: node.range = quotientRange(a.range, b.range); break;
  case ExprKind::Mod:
    node.range = remainderRange(a.range, b.range);
    node.multiple = std::gcd(a.multiple, b.multiple);
    if (!node.range.isFull())
      node.range.hi -= node.range.hi % node.multiple;
    break;
  case ExprKind::Min:
  case ExprKind::Max:
    node.range = {applyBinary(node.kind, a.range.lo, b.range.lo),
                  applyBinary(node.kind, a.range.hi, b.range.hi)};
    node.multiple = std::gcd(a.multiple, b.multiple);
    break;
  case ExprKind::Eq:
  case ExprKind::Ne:
  case ExprKind::Lt:
  case ExprKind::Le:
  case ExprKind::And:
  case ExprKind::Or: node.range = {0, 1}; break;
  case ExprKind::BitAnd:
  case ExprKind::BitOr:
  case ExprKind::BitXor:
  case ExprKind::Shl:
  case ExprKind::Shr: node.range = bitsRange(node.kind, a.range, b.range); break;
  }
  // Only powers of two survive wrapping.
  if (node.range.isFull())
    node.multiple &= -node.multiple;
}

ExprId Exprs::intern(Expr node) {
  node.hash = mixHash(static_cast<uint64_t>(node.kind) + 1, node.value);
  if (node.var)
    node.hash = mixHash(node.hash, hashOf(vars_[node.var]));
  if (node.lhs)
    node.hash = mixHash(node.hash, nodes_[node.lhs].hash, nodes_[node.rhs].hash);
  for (const Term& term : node.terms)
    node.hash = mixHash(node.hash, nodes_[term.expr].hash, term.factor);

  const auto slotFor = [&](const Expr& wanted) -> ExprId& {
    size_t slot = slotHash(wanted) & (table_.size() - 1);
    while (table_[slot] && !sameNode(nodes_[table_[slot]], wanted))
      slot = (slot + 1) & (table_.size() - 1);
    return table_[slot];
  };
  ExprId& slot = slotFor(node);
  if (slot)
    return slot;

  deriveFacts(node);
  if (node.kind != ExprKind::Int && node.range.lo == node.range.hi)
    return integer(node.range.lo);
  node.terms = arena_.copy(node.terms);
  const ExprId id = slot = nodes_.add(node);
  if (2 * size_t{nodes_.size()} > table_.size()) {
    table_.assign(4 * table_.size(), ExprId{});
    for (uint32_t i = 0; i < nodes_.size(); ++i)
      slotFor(nodes_[ExprId{i}]) = ExprId{i};
  }
  return id;
}

bool Exprs::precedes(ExprId a, ExprId b) const {
  return std::pair(nodes_[a].hash, a) < std::pair(nodes_[b].hash, b);
}

void Substitution::bind(VarId var, ExprId value) {
  bindings_[var] = value;
  if (!done_.empty())
    done_ = decltype(done_)();
  varBits_ |= bitOf(var);
}

ExprId Substitution::operator()(ExprId id) {
  const Expr& node = exprs_[id];
  if ((node.varBits & varBits_) == 0)
    return id;
  if (node.kind == ExprKind::Var) {
    const auto bound = bindings_.find(node.var);
    return bound == bindings_.end() ? id : bound->second;
  }
  if (const auto known = done_.find(id); known != done_.end())
    return known->second;
  Linear linear{node.value, {}};
  for (const Term& term : node.terms)
    linear.add(exprs_, (*this)(term.expr), term.factor);
  if (node.kind == ExprKind::Sum)
    return done_[id] = exprs_.sum(std::move(linear));
  const ExprId lhs = (*this)(node.lhs);
  const ExprId result = exprs_.binary(node.kind, lhs, (*this)(node.rhs));
  return done_[id] = result;
}

} // namespace ptoc::ir
