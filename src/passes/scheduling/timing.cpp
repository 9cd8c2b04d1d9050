// Times statements as they stand.
#include "passes/scheduling/timing.h"

#include "passes/sync/pending.h"

#include <unordered_set>
#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

constexpr int64_t kMostTrips = int64_t{1} << 16;

/// Whether the block does nothing but fill, perhaps under further conditions.
bool onlyFills(const Module& module, Block block) {
  return std::all_of(block.begin(), block.end(), [&](OpId id) {
    const Op& op = module[id];
    return op.kind == OpKind::Fill || (op.kind == OpKind::Repack && !op.inputs[0].ref) ||
           ((op.kind == OpKind::If || op.kind == OpKind::Fused) && op.orElse.empty() &&
            onlyFills(module, op.body));
  });
}

} // namespace

bool usesVar(const Module& module, OpId statement, VarId var) {
  bool uses = false;
  walk(module, Block(&statement, 1), [&](OpId id) {
    forEachScalar(module[id], [&](ExprId scalar) { uses = uses || module.exprs.uses(scalar, var); });
  });
  return uses;
}

bool padsEdge(const Module& module, OpId id, const Target& target) {
  const Op& op = module[id];
  if (op.kind != OpKind::If)
    return false;
  const auto readsTensor = [&](OpId copy) {
    return module[copy].find(AttrKey::Raw) && module[module[copy].inputs[0].ref.buffer].isTensor();
  };
  return onlyFills(module, Block(&id, 1)) ||
         (op.orElse.size() == 1 && readsTensor(op.orElse[0]) && op.body.size() > 2 &&
          (target.rules.keepLayout || isMx(module.dtypeOf(module[op.orElse[0]].dest))));
}

ExprId boundedStart(Module& module, const Op& loop) {
  Exprs& exprs = module.exprs;
  const ExprId start = loop.inputs[0].scalar;
  const int64_t last = exprs[loop.var].range.hi;
  const bool helps = exprs[start].range.hi > INT64_MAX / 2 && last <= INT64_MAX / 2;
  // The bound must keep what the start is a multiple of, since alignment is proved from that.
  const int64_t bound = last - applyBinary(ExprKind::Mod, last, exprs[loop.var].multiple);
  return helps ? exprs.min(start, exprs.integer(bound)) : start;
}

int64_t likelyTrips(Module& module, const Op& loop) {
  constexpr int64_t kGuess = 16;
  const Range trips = module.exprs[module.tripCount(loop)].range;
  const int64_t least = std::clamp<int64_t>(trips.lo, 0, kMostTrips);
  return std::max<int64_t>(1, trips.hi - least <= 4 * kGuess ? (least + trips.hi + 1) / 2
                                                             : std::max(least, kGuess));
}

/// One pass through some statements, from an idle machine.
class Estimator::Run {
public:
  explicit Run(Estimator& owner)
      : clock(owner.target_), banks(owner.module_), owner_(owner), module_(owner.module_) {}

  Clock clock;
  BankLog banks;

  /// With `hintsSuffice` the block is a finished pipeline, whose slots only seem to conflict.
  void execute(Block block, bool hintsSuffice, bool repeats) {
    for (const OpId id : block) {
      const Op& op = module_[id];
      if (op.kind == OpKind::Sync || op.kind == OpKind::Fence) {
        wait({.units = op.kind == OpKind::Sync ? module_.wordAttr<UnitSet>(op, AttrKey::Units) : kAllUnits});
      } else if (op.kind == OpKind::Barrier) {
        wait({.cores = module_.mesh.allCores()});
      } else if (op.kind != OpKind::Alloc) {
        if (!hintsSuffice)
          waitForConflicts(id);
        // Remembering costs more than timing an op that is met once.
        repeats || op.kind == OpKind::For || op.kind == OpKind::If ? run(owner_.statementTiming(id))
                                                                   : run(owner_.freshTiming(id));
      }
    }
  }

  Timing timing() const {
    Timing timing{drained_, std::min(clock.now, kMostCycles), {}, banks.trafficUpTo(clock.now)};
    for (const Unit unit : kUnits)
      if (clock.doneAt(unit) > clock.now)
        timing.leaves.push_back({unit, std::min(clock.doneAt(unit) - clock.now, kMostCycles)});
    return timing;
  }

private:
  void run(const Timing& timing) {
    drained_ |= timing.drains;
    clock.run(timing);
    banks.add(timing.banks, clock.now - timing.core, clock.now, clock.doneTimes());
  }

  void wait(Waits waits) {
    if (owner_.target_.rules.idleLinksAtBarriers)
      pending_.requireIdleLinks(waits);
    if (waits.units != 0)
      clock.sync(waits.units);
    if (waits.cores != 0)
      clock.barrier();
    drained_ |= waits.units;
    pending_.apply({static_cast<UnitSet>(waits.units | bitOf(Unit::Vector)), Direction::All, waits.cores},
                   noHints_);
  }

  void waitForConflicts(OpId id) {
    const Op& op = module_[id];
    if (op.kind == OpKind::For && isPipeline(module_, op)) {
      pending_ = {};
      return;
    }
    accesses_.clear();
    walk(module_, Block(&id, 1), [&](OpId inner) { owner_.machine_.addFootprints(inner, accesses_); });
    Waits waits;
    pending_.requireBound(Varies::Never, waits);
    for (const Footprint& access : accesses_)
      pending_.require(module_.exprs, access, waits);
    waits.cores = waits.cores != 0 ? module_.mesh.allCores() : 0;
    wait(waits);
    for (const Footprint& access : accesses_) {
      if (access.remote)
        landings_.insert(access.buffer);
      const CoreSet senders = landings_.contains(access.buffer) ? module_.mesh.allCores() : 0;
      pending_.add(access, {senders, senders});
    }
  }

  Estimator& owner_;
  Module& module_;
  Pending pending_;
  Ledger noHints_;
  UnitSet drained_ = 0;
  std::unordered_set<BufferId> landings_;
  std::vector<Footprint> accesses_;
};

Timing Estimator::timingOf(Block block) {
  if (block.empty())
    return {};
  Run run(*this);
  run.execute(block, false, false);
  return run.timing();
}

Timing Estimator::loopTiming(const Op& loop, int64_t trips) {
  Run run(*this);
  int64_t period = 0;
  constexpr int64_t kTimedTrips = 3;
  for (int64_t trip = 0; trip < std::min(trips, kTimedTrips); ++trip) {
    const Clock::Times before = run.clock.times();
    if (target_.rules.banks && trip > 0) {
      Substitution earlier = analysis::tripsAgo(module_, loop, module_.exprs.integer(1));
      run.banks.substitute(earlier);
      run.banks.repeats = trip + 1 < kTimedTrips ? 1 : trips - trip;
    }
    run.execute(loop.body, isPipeline(module_, loop), true);
    run.clock.now += kLoopInstructions * target_.scalarCycles;
    period = std::min(run.clock.gainSince(before).second, kMostCycles);
  }
  if (target_.rules.banks) {
    Substitution last = analysis::lastTrip(module_, loop);
    run.banks.substitute(last);
  }
  Timing timing = run.timing();
  timing.core = std::min(timing.core + std::max<int64_t>(trips - kTimedTrips, 0) * period, kMostCycles);
  return timing;
}

int64_t Estimator::loopCycles(const Op& loop, int64_t trips) {
  Clock clock(target_);
  clock.run(loopTiming(loop, trips));
  clock.drain(kAllUnits);
  return clock.now;
}

const Timing& Estimator::statementTiming(OpId id) {
  if (const auto found = known_.find(id); found != known_.end())
    return found->second;
  return known_[id] = freshTiming(id);
}

Timing Estimator::freshTiming(OpId id) {
  const Op& op = module_[id];
  // An instruction for the op, and about one for its operands.
  Timing timing{.core = 2 * target_.scalarCycles};
  if (op.kind == OpKind::For) {
    timing = loopTiming(op, likelyTrips(module_, op));
  } else if (padsEdge(module_, id, target_)) {
    timing = timingOf(op.orElse);
    timing.core += 3 * target_.scalarCycles;
  } else if (op.kind == OpKind::If) {
    // Work that is seldom done must not be counted on to hide a latency. An equality picks one trip or one
    // core, so it holds at most as often as one core of a line is picked.
    const int64_t oneIn = std::max({module_.mesh.rows, module_.mesh.cols, 2});
    Timing otherwise = timingOf(op.orElse);
    timing = timingOf(op.body);
    if (module_.exprs[op.inputs[0].scalar].kind == ExprKind::Eq)
      timing.core /= oneIn;
    if (otherwise.core > timing.core)
      std::swap(timing, otherwise);
    timing.banks.overlaps.insert(timing.banks.overlaps.end(), otherwise.banks.overlaps.begin(),
                                 otherwise.banks.overlaps.end());
    timing.core += target_.scalarCycles;
  } else if (isVectorOp(op.kind) || info(op.kind).opClass == OpClass::Repack) {
    timing.core += machine_.busyCycles(op);
  } else if (const std::optional<Unit> unit = machine_.unitOf(op)) {
    timing.leaves.push_back({*unit, std::min(machine_.busyCycles(op), kMostCycles)});
    timing.banks = bankTrafficOf(machine_, id, timing.leaves[0].second);
  }
  return timing;
}

} // namespace ptoc::passes
