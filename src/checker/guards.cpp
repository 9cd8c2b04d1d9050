// Narrows ranges by the conditions that hold.
#include "checker/guards.h"

namespace ptoc::checker {

using namespace ir;

namespace {

/// `a + factor * b`.
Linear combine(Linear a, const Linear& b, int64_t factor) {
  return std::move(a.add(b, factor));
}

/// What is not positive where the comparison holds.
Linear excessOf(const Exprs& exprs, const Expr& comparison) {
  Linear excess{comparison.kind == ExprKind::Lt ? 1 : 0, {}};
  return std::move(excess.addExactly(exprs, comparison.lhs).addExactly(exprs, comparison.rhs, -1));
}

} // namespace

bool Guards::provablyApart(const Region& a, const Region& b) {
  if (geometry_.provablyApart(a, b))
    return true;
  gatherFacts();
  const auto precedes = [&](const Sub& low, const Sub& high) {
    const Linear excess = exprs_.overshoot(low.start, low.length, high.start);
    return proves(excess) || provesInWholeSums(excess);
  };
  for (size_t axis = 0; a.box.buffer == b.box.buffer && axis < a.box.subs.size(); ++axis)
    if (precedes(a.box.subs[axis], b.box.subs[axis]) || precedes(b.box.subs[axis], a.box.subs[axis]))
      return true;

  StandIns narrowed;
  for (const Linear& fact : facts_)
    if (!narrow(fact, narrowed))
      return true;
  // A stand-in for a whole sum has a tighter range, but hides what the sum shares with another.
  const auto areApart = [&](StandIns standIns, bool wholeSums) {
    narrowsSums_ = wholeSums;
    const Region narrowA = rewrite(a, standIns);
    return geometry_.provablyApart(narrowA, rewrite(b, standIns));
  };
  if (areApart(narrowed, true) || areApart(narrowed, false))
    return true;
  const auto isSum = [&](const auto& entry) { return exprs_[entry.first].kind == ExprKind::Sum; };
  return std::erase_if(narrowed, isSum) != 0 && areApart(narrowed, false);
}

void Guards::gatherFacts() {
  constexpr size_t kMostFacts = 64;
  facts_.clear();
  std::vector<Guard> implied;
  for (auto guard = conditions_.rbegin();
       guard != conditions_.rend() && facts_.size() + implied.size() < kMostFacts / 2; ++guard)
    guard->premise ? implied.push_back(*guard) : assume(guard->condition);
  for (const Guard& guard : implied)
    if (holds(guard.premise))
      assume(guard.condition);
  for (size_t i = 0; i < facts_.size() && facts_.size() < kMostFacts; ++i)
    if (std::optional<Linear> plainer = unwrap(facts_[i]))
      addFact(*plainer);
}

void Guards::assume(ExprId condition) {
  const Expr& node = exprs_[condition];
  if (node.kind == ExprKind::And && node.treeSize <= kLargestCondition) {
    assume(node.lhs);
    assume(node.rhs);
  }
  if (node.kind != ExprKind::Lt && node.kind != ExprKind::Le && node.kind != ExprKind::Eq)
    return;
  const Linear excess = excessOf(exprs_, node);
  addFact(excess);
  if (node.kind == ExprKind::Eq)
    addFact(combine({}, excess, -1));
}

bool Guards::holds(ExprId condition) const {
  const Expr& node = exprs_[condition];
  if (node.kind == ExprKind::And && node.treeSize <= kLargestCondition)
    return holds(node.lhs) && holds(node.rhs);
  if (node.kind != ExprKind::Lt && node.kind != ExprKind::Le)
    return false;
  const Linear excess = excessOf(exprs_, node);
  return excess.isExact && proves(excess);
}

void Guards::addFact(const Linear& notPositive) {
  if (notPositive.isExact)
    facts_.push_back(notPositive);
}

/// Looks inside a bound on a trip count: `t <= x / 4` gives `4 * t <= x`, and `t <= max(x, y)` gives `t <= x`
/// where `t` is known to be above `y`. A sum that can wrap only downwards is at most the sum of its terms.
std::optional<Linear> Guards::unwrap(const Linear& fact) const {
  for (const auto [expr, factor] : fact.terms) {
    const Expr& node = exprs_[expr];
    if (factor != -1)
      continue;
    const Linear bounded = Linear(fact).addExactly(exprs_, expr);
    if (node.kind == ExprKind::Div && exprs_.constant(node.rhs) > 0)
      return multiplyOut(bounded, node);
    if (Linear terms{node.value, {node.terms.begin(), node.terms.end()}};
        node.kind == ExprKind::Sum && exprs_.upperBound(combine({}, terms, -1)) < INT64_MAX)
      return combine(bounded, terms, -1);
    if (node.kind != ExprKind::Max)
      continue;
    for (const auto& [x, y] : {std::pair(node.lhs, node.rhs), std::pair(node.rhs, node.lhs)})
      if (proves(combine({1, {}}, bounded, -1).addExactly(exprs_, y)))
        return Linear(bounded).addExactly(exprs_, x, -1);
  }
  return std::nullopt;
}

/// From `bounded <= x / n`. A quotient that is rounded up is written `x / n + (x mod n != 0)`.
Linear Guards::multiplyOut(Linear bounded, const Expr& quotient) const {
  const int64_t divisor = exprs_[quotient.rhs].value;
  const Term roundsUp{exprs_.ne(exprs_.mod(quotient.lhs, divisor), exprs_.integer(0)), -1};
  const int64_t slack = std::erase(bounded.terms, roundsUp) != 0 ? divisor - 1 : 0;
  return combine({-slack, {}}, bounded, divisor).addExactly(exprs_, quotient.lhs, -1);
}

/// By ranges alone, or once a multiple of one fact has cancelled a term.
bool Guards::proves(const Linear& notPositive) const {
  if (exprs_.upperBound(notPositive) <= 0)
    return true;
  for (const Linear& fact : facts_)
    for (const Term& known : fact.terms)
      for (const Term& wanted : notPositive.terms) {
        const int64_t times =
            known.expr == wanted.expr ? applyBinary(ExprKind::Div, wanted.factor, known.factor) : 0;
        if (times > 0 && exprs_.upperBound(combine(notPositive, fact, -times)) <= 0)
          return true;
      }
  return false;
}

/// A loop from `%a + 1` has facts about that sum, which may wrap, while its subscripts hold the sum's terms.
/// Trading those for the sum keeps an overshoot's value modulo 2^64, which is all that `overshoot` needs.
bool Guards::provesInWholeSums(const Linear& overshoot) const {
  constexpr size_t kMostNodes = 256;
  std::vector<ExprId> nodes;
  for (const Linear& fact : facts_)
    for (const Term& term : fact.terms)
      nodes.push_back(term.expr);
  for (size_t i = 0; i < std::min(nodes.size(), kMostNodes) && overshoot.isExact; ++i) {
    const ExprId id = nodes[i];
    const Expr& node = exprs_[id];
    if (node.lhs)
      nodes.insert(nodes.end(), {node.lhs, node.rhs});
    if (node.kind != ExprKind::Sum || !node.range.isFull())
      continue;
    for (const int64_t sign : {1, -1}) {
      Linear traded = Linear(overshoot).add(exprs_, id, -sign).addExactly(exprs_, id, sign);
      traded.isExact = true;
      if (exprs_.upperBound(combine({-(int64_t{1} << 62), {}}, traded, -1)) < INT64_MAX && proves(traded))
        return true;
    }
  }
  return false;
}

/// False if the fact cannot hold.
bool Guards::narrow(const Linear& fact, StandIns& standIns) {
  for (const auto [expr, factor] : fact.terms) {
    // `factor * expr` is at most minus the rest.
    const Linear rest = combine({}, fact, -1).addExactly(exprs_, expr, factor);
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
    const ExprId lhs = rewriteOperand(node.lhs, standIns);
    return standIns[expr] = exprs_.binary(node.kind, lhs, rewrite(node.rhs, standIns));
  }
  if (node.terms.empty())
    return expr;
  Linear linear{node.value, {}};
  for (const Term& term : node.terms)
    linear.add(exprs_, rewrite(term.expr, standIns), term.factor);
  return standIns[expr] = exprs_.sum(std::move(linear));
}

/// A fact may bound a whole sum, as `%first + %trip < 8` does, and yet none of its terms.
ExprId Guards::rewriteOperand(ExprId expr, StandIns& standIns) {
  const ExprId rewritten = rewrite(expr, standIns);
  Range range = exprs_[rewritten].range;
  if (narrowsSums_ && exprs_[expr].terms.size() > 1)
    for (const Linear& fact : facts_)
      range.hi = std::min(range.hi, exprs_.upperBound(combine(Linear{}.addExactly(exprs_, expr), fact, -1)));
  if (range == exprs_[rewritten].range || range.hi < range.lo)
    return rewritten;
  return standIns[expr] = exprs_.read(exprs_.newVar({.range = range, .multiple = exprs_[expr].multiple}));
}

Region Guards::rewrite(const Region& region, StandIns& standIns) {
  InlineVector<Sub, kMaxAxes> subs(region.box.subs);
  for (Sub& sub : subs)
    sub = {sub.kind, rewrite(sub.start, standIns), rewrite(sub.length, standIns)};
  return geometry_.regionOf({region.box.buffer, module_.keep(subs)});
}

} // namespace ptoc::checker
