// Simplification, ranges and disjointness, against plain arithmetic on random expressions.
#include "ptoc/analysis/access.h"

#include <doctest/doctest.h>
#include <random>

using namespace ptoc;
using namespace ptoc::ir;

namespace {

/// An expression, and its values at each point of a small grid, worked out without the simplifier.
struct Sample {
  ExprId expr;
  std::vector<int64_t> values;
};

class Sampler {
public:
  Exprs exprs{Mesh{}};

  explicit Sampler(unsigned seed) : random_(seed) {
    i_ = exprs.newLoopVar("i", exprs.integer(-8), exprs.integer(24), 4);
    j_ = exprs.newLoopVar("j", exprs.integer(0), exprs.integer(7), 1);
    for (int64_t i = -8; i < 24; i += 4)
      for (int64_t j = 0; j < 7; ++j)
        points_.emplace_back(i, j);
  }

  int64_t between(int64_t lo, int64_t hi) { return lo + static_cast<int64_t>(random_() % (hi - lo + 1)); }

  Sample sample(int depth) {
    if (depth == 0)
      return leaf(between(0, 2));
    Sample a = sample(depth - 1);
    const int64_t choice = between(0, 15);
    const auto kind =
        static_cast<ExprKind>(static_cast<int64_t>(ExprKind::Mul) + (choice < 11 ? choice : between(0, 2)));
    const Sample b = kind <= ExprKind::Mod && between(0, 3) != 0 ? leaf(0) : sample(depth - 1);
    const bool adds = choice >= 12;
    Sample result{adds ? exprs.add(a.expr, b.expr) : exprs.binary(kind, a.expr, b.expr), {}};
    const bool divides = !adds && (kind == ExprKind::Div || kind == ExprKind::Mod);
    if (divides && std::count(b.values.begin(), b.values.end(), 0) != 0)
      return a;
    for (size_t k = 0; k < points_.size(); ++k)
      result.values.push_back(adds ? a.values[k] + b.values[k] : applyBinary(kind, a.values[k], b.values[k]));
    return result;
  }

  int64_t evaluate(ExprId expr, size_t point) const {
    return exprs.evaluate(
        expr, [&](VarId var) { return var == i_ ? points_[point].first : points_[point].second; });
  }

private:
  Sample leaf(int64_t which) {
    const int64_t constant = between(-4, 12);
    Sample leaf{which == 0 ? exprs.integer(constant) : exprs.read(which == 1 ? i_ : j_), {}};
    for (const auto& [i, j] : points_)
      leaf.values.push_back(which == 0 ? constant : which == 1 ? i : j);
    return leaf;
  }

  std::mt19937 random_;
  VarId i_, j_;
  std::vector<std::pair<int64_t, int64_t>> points_;
};

bool apart(const Exprs& exprs, ExprId a, ExprId b, ExprId length) {
  const Sub first{Sub::Kind::Range, a, length};
  const Sub second{Sub::Kind::Range, b, length};
  return !analysis::mayOverlap(exprs, std::span(&first, 1), std::span(&second, 1));
}

} // namespace

TEST_CASE("division rounds down and the remainder takes the divisor's sign") {
  CHECK(applyBinary(ExprKind::Div, -7, 2) == -4);
  CHECK(applyBinary(ExprKind::Div, 7, -2) == -4);
  CHECK(applyBinary(ExprKind::Mod, -7, 2) == 1);
  CHECK(applyBinary(ExprKind::Mod, 7, -2) == -1);
  CHECK(applyBinary(ExprKind::Div, INT64_MIN, -1) == INT64_MIN);
}

TEST_CASE("a simplified expression keeps its value, within its range and multiple") {
  Sampler sampler(1);
  for (int round = 0; round < 1500; ++round) {
    const Sample sample = sampler.sample(static_cast<int>(sampler.between(1, 4)));
    const Expr& node = sampler.exprs[sample.expr];
    bool right = true;
    for (size_t point = 0; point < sample.values.size(); ++point) {
      const int64_t value = sample.values[point];
      right = right && sampler.evaluate(sample.expr, point) == value && value >= node.range.lo &&
              value <= node.range.hi && (value == 0 || value % node.multiple == 0);
    }
    REQUIRE_MESSAGE(right, "round ", round);
  }
}

TEST_CASE("boxes are called apart only where they are") {
  Sampler sampler(2);
  int proofs = 0;
  for (int round = 0; round < 3000; ++round) {
    const Sample a = sampler.sample(2);
    const Sample b = sampler.sample(2);
    const int64_t length = sampler.between(1, 4);
    if (!apart(sampler.exprs, a.expr, b.expr, sampler.exprs.integer(length)))
      continue;
    ++proofs;
    REQUIRE(std::equal(a.values.begin(), a.values.end(), b.values.begin(),
                       [&](int64_t x, int64_t y) { return std::abs(x - y) >= length; }));
  }
  CHECK(proofs > 100);
}

TEST_CASE("slots are told apart by their remainders") {
  Exprs exprs{Mesh{}};
  const ExprId trips = exprs.read(exprs.newVar({.kind = Var::Kind::Param, .name = "n"}));
  const ExprId i = exprs.read(exprs.newLoopVar("i", exprs.integer(0), trips, 1));
  const auto slot = [&](int64_t ahead) { return exprs.scale(exprs.mod(exprs.add(i, ahead), 3), 64); };
  CHECK(apart(exprs, slot(0), slot(1), exprs.integer(64)));
  CHECK(apart(exprs, slot(2), slot(-2), exprs.integer(64)));
  CHECK(slot(0) == slot(3));
  CHECK_FALSE(apart(exprs, slot(0), slot(1), exprs.integer(65)));
}
