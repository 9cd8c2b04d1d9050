// How the trips of a loop relate: what they share, what each has for itself, and what one hands to the next.
#pragma once

#include "ptoc/ir/builder.h"

#include <unordered_set>

namespace ptoc::passes {

class TripFlow {
public:
  TripFlow(ir::Module& module, const ir::Op& loop);

  /// Whether the loop's body declares it.
  bool isInner(ir::BufferId buffer) const { return inner_.contains(buffer); }
  /// Whether the loop writes what it holds, and for an inner tile, whether that differs from trip to trip.
  bool varies(ir::BufferId buffer) const { return varying_.contains(buffer); }
  /// Whether a later trip may meet what an earlier one wrote to it.
  bool isCarried(ir::BufferId buffer) const { return carried_.contains(buffer); }
  bool carriesAnything() const { return !carried_.empty(); }
  /// Whether the op, with all that is inside it, does the same on every trip.
  bool isInvariant(ir::OpId id) const;
  bool usesTrip(ir::ExprId scalar) const { return module_.exprs.uses(scalar, loop_.var); }
  /// Whether it depends on a `load` or a loop inside the body.
  bool usesInnerVar(ir::ExprId scalar) const;
  /// What it gains on each trip, if that is a constant.
  std::optional<int64_t> strideOf(ir::ExprId scalar) const;
  /// The statements that run a trip at a time from this one on; none if it starts no such stretch.
  ir::Block serialFrom(ir::OpId id) const;
  /// Lets each stretch of vector ops take in the neighbours that it can fuse with, if they are at least so
  /// long.
  void widenStretches(int64_t leastElements);

private:
  void findCarried();
  void findSerial(ir::Block block, bool isTop);
  void findVarying();
  bool readsVarying(const ir::Op& op) const;

  ir::Module& module_;
  const ir::Op& loop_;
  mutable ir::Substitution nextTrip_;
  std::unordered_set<ir::BufferId> inner_, varying_, carried_;
  std::unordered_set<ir::VarId> innerVars_;
  std::unordered_map<ir::OpId, ir::Block> serial_;
  std::unordered_set<ir::OpId> repeated_;
};

/// Whether it has no multiply and no multicast, under which its transfers could hide.
bool onlyStreams(const ir::Module& module, ir::Block block);

/// Whether the trips may run in another order at all: no `print`, wait or pinned pipeline stands in the loop.
bool mayReorderTrips(const ir::Module& module, const ir::Op& loop);

} // namespace ptoc::passes
