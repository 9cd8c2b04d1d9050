// Narrows ranges by the conditions that hold.
#include "checker/guards.h"

namespace ptoc::checker {

using namespace ir;

bool Guards::provablyApart(const Region& a, const Region& b) {
  if (geometry_.provablyApart(a, b))
    return true;
  StandIns standIns;
  for (const ExprId condition : conditions_)
    if (!narrow(condition, standIns))
      return true;
  const Region narrowA = rewrite(a, standIns);
  return geometry_.provablyApart(narrowA, rewrite(b, standIns));
}

/// False if the condition cannot hold.
bool Guards::narrow(ExprId condition, StandIns& standIns) {
  const Expr& node = exprs_[condition];
  if (node.kind == ExprKind::And && node.treeSize <= kLargestCondition)
    return narrow(node.lhs, standIns) && narrow(node.rhs, standIns);
  const auto atMost = [&](ExprId low, ExprId high, int64_t gap) {
    // What may have wrapped is not the sum of its terms.
    const auto wraps = [&](ExprId side) {
      return exprs_[side].kind == ExprKind::Sum && exprs_[side].range == Range{};
    };
    return wraps(low) || wraps(high) ||
           narrow(Linear{gap, {}}.add(exprs_, low).add(exprs_, high, -1), standIns);
  };
  if (node.kind == ExprKind::Eq)
    return atMost(node.lhs, node.rhs, 0) && atMost(node.rhs, node.lhs, 0);
  const bool orders = node.kind == ExprKind::Lt || node.kind == ExprKind::Le;
  return !orders || atMost(node.lhs, node.rhs, node.kind == ExprKind::Lt ? 1 : 0);
}

bool Guards::narrow(const Linear& notPositive, StandIns& standIns) {
  for (const auto [expr, factor] : notPositive.terms) {
    // `factor * expr` is at most minus the rest.
    Linear rest{applyBinary(ExprKind::Mul, notPositive.constant, -1), {}};
    for (const Term& other : notPositive.terms)
      rest.add(exprs_, other.expr, other.expr == expr ? 0 : applyBinary(ExprKind::Mul, other.factor, -1));
    const int64_t most = exprs_.upperBound(rest);
    if (most == INT64_MAX || most == INT64_MIN || factor == INT64_MIN)
      continue;
    const auto known = standIns.find(expr);
    const Range old = exprs_[known == standIns.end() ? expr : known->second].range;
    Range range = old;
    if (factor > 0)
      range.hi = std::min(range.hi, applyBinary(ExprKind::Div, most, factor));
    else
      range.lo = std::max(range.lo, -applyBinary(ExprKind::Div, most, -factor));
    if (range.lo > range.hi)
      return false;
    if (range != old)
      standIns[expr] = exprs_.read(exprs_.newVar({.range = range, .multiple = exprs_[expr].multiple}));
  }
  return true;
}

ExprId Guards::rewrite(ExprId expr, StandIns& standIns) {
  if (const auto known = standIns.find(expr); known != standIns.end())
    return known->second;
  const Expr& node = exprs_[expr];
  if (node.lhs) {
    const ExprId lhs = rewrite(node.lhs, standIns);
    return standIns[expr] = exprs_.binary(node.kind, lhs, rewrite(node.rhs, standIns));
  }
  if (node.terms.empty())
    return expr;
  Linear linear{node.value, {}};
  for (const Term& term : node.terms)
    linear.add(exprs_, rewrite(term.expr, standIns), term.factor);
  return standIns[expr] = exprs_.sum(std::move(linear));
}

Region Guards::rewrite(const Region& region, StandIns& standIns) {
  InlineVector<Sub, kMaxAxes> subs(region.box.subs);
  for (Sub& sub : subs)
    sub = {sub.kind, rewrite(sub.start, standIns), rewrite(sub.length, standIns)};
  return geometry_.regionOf({region.box.buffer, module_.keep(subs)});
}

} // namespace ptoc::checker
