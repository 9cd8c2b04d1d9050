// Walks the program with the set of pending accesses, and waits just before each op that conflicts with one.
//
// A loop's body is planned once, to a fixed point over its back edge, as if nothing were pending on entry.
// What is really pending there is then sent through the planned body, and whatever the body's own waits do
// not order is waited for before the loop. So no trip pays for the first one, and nesting costs no
// exponential time.
#include "passes/sync/wait_planner.h"

#include "passes/sync/footprint_table.h"
#include "ptoc/analysis/access.h"

#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

constexpr UnitSet kTransferUnits = kAllUnits & ~(bitOf(Unit::Tc) | bitOf(Unit::Vector));
/// Trips that are told apart exactly, both after entry and across the back edge.
constexpr int kExactTrips = 2;
/// What is pending on entry to a loop is followed through this many levels of loops inside it. The waits of
/// deeper ones are not counted on, which keeps the time linear in the depth.
constexpr int kFollowedLevels = 4;

class WaitPlanner {
public:
  WaitPlanner(Module& module, const Target& target, Hints hints)
      : module_(module), exprs_(module.exprs), rules_(target.rules), footprints_({module, target}),
        dropsHints_(hints == Hints::Needed && !module.settings.vendorSync) {}

  WaitPlan run() {
    plan_.before.reserve(module_.ops.size());
    Pending pending;
    planBlock(module_.body, pending, Varies::Never, true);
    ledger_.close();
    for (const OpId id : hintedBefore_)
      dropUnneeded(plan_.before[id]);
    for (auto& entry : plan_.after)
      dropUnneeded(entry.second);
    return std::move(plan_);
  }

private:
  /// Waits that were asked for since the last op. They join that op's own.
  struct Asked {
    Waits firm;
    Waits ifUseful;
    Waits ifNeeded;
  };

  /// What a loop's own waits leave undone for the accesses that are pending on entry to it.
  struct Unordered {
    std::vector<Footprint> accesses;
    /// The `sync` of the multicasts that would reach one of its barriers.
    Waits links;
  };

  static uint32_t siteBefore(OpId id) { return 2 * id.index; }
  static uint32_t siteAfter(OpId id) { return 2 * id.index + 1; }

  void dropUnneeded(Waits& waits) const {
    const auto dropped = static_cast<WaitBits>(waits.optional & ~ledger_.keptAt(waits.site));
    waits.units &= ~dropped;
    waits.cores = (dropped & kBarrierBit) != 0 ? 0 : waits.cores;
    // The reason must not name a unit that is no longer waited for.
    if (const Waits::Cause* cause = ledger_.causeAt(waits.site); cause && (dropped & kAllUnits) != 0)
      waits.syncCause = *cause;
  }

  void apply(const Waits& waits, Pending& pending) {
    pending.apply(waits, ledger_);
    if (rules_.idleLinksAtBarriers && waits.cores != 0)
      pending.collectIdleLinks(waits, ledger_);
  }

  Varies controlInside(const Op& op, Varies control) const {
    for (const Operand& input : op.inputs)
      control = control | exprs_[input.scalar].varies;
    return control;
  }

  Range tripsOf(const Op& loop) { return exprs_[module_.tripCount(loop)].range; }
  int64_t stepOf(const Op& loop) const { return module_.intAttr(loop, AttrKey::Step); }

  /// The same stand-in every time, so that fixed points are reached.
  ExprId unknownFor(VarId var, Range range) {
    ExprId& unknown = unknowns_[var];
    if (!unknown)
      unknown = exprs_.read(exprs_.newVar({.range = range}));
    return unknown;
  }

  void ask(const Op& wait, Asked& asked) const {
    const bool isHint = wait.kind != OpKind::Fence && module_.intAttr(wait, AttrKey::Hint) != 0;
    Waits& waits = isHint && dropsHints_                  ? asked.ifNeeded
                   : isHint || wait.kind == OpKind::Fence ? asked.ifUseful
                                                          : asked.firm;
    if (wait.kind == OpKind::Barrier)
      waits.addBarrier(module_.wordAttr<Direction>(wait, AttrKey::Dir),
                       module_.intAttr(wait, AttrKey::Group) & module_.mesh.allCores());
    else
      waits.units |=
          wait.kind == OpKind::Fence ? kTransferUnits : module_.wordAttr<UnitSet>(wait, AttrKey::Units);
  }

  void requireIdleLinks(const Pending& pending, Waits& waits) const {
    if (rules_.idleLinksAtBarriers)
      pending.requireIdleLinks(waits);
  }

  Waits settle(const Pending& pending, const Asked& asked, const Waits& needed, uint32_t site) const {
    Waits waits = asked.firm;
    waits.site = site;
    for (const Waits* offer : {&asked.ifUseful, &asked.ifNeeded}) {
      if (offer->empty())
        continue;
      Waits offered = *offer;
      offered.units |= offered.cores != 0 ? needed.units | bitOf(Unit::Vector) : 0;
      Waits useful = pending.usefulPart(offered);
      useful.optional = offer == &asked.ifNeeded ? useful.parts() : 0;
      waits.add(useful);
    }
    waits.add(needed);
    requireIdleLinks(pending, waits);
    // The vector unit is idle whenever the core runs, so naming it in a `sync` is free.
    if (waits.units != 0) {
      const auto vector = static_cast<UnitSet>(pending.unitsInFlight() & bitOf(Unit::Vector));
      waits.add({.units = vector, .optional = (waits.units & ~waits.optional) == 0 ? vector : WaitBits{0}});
    }
    return waits;
  }

  void require(const Pending& pending, OpId id, Waits& needed) const {
    for (const Footprint& access : footprints_.of(id))
      pending.require(exprs_, access, needed);
  }

  /// One barrier serves a whole run of multicasts.
  void shareBarrier(const Pending& pending, Block rest, Waits& needed) const {
    constexpr size_t kLookahead = 16;
    for (const OpId id : rest.first(std::min(rest.size(), kLookahead))) {
      if (module_[id].kind != OpKind::Mcast && module_[id].kind != OpKind::Alloc)
        break;
      Waits next;
      require(pending, id, next);
      if (next.cores != 0)
        needed.add(next);
    }
  }

  /// A barrier cannot stand under control that differs over its group, so it comes before.
  void requireBeforeDiverging(const Pending& pending, OpId id, Varies control, Waits& needed) {
    const Varies inside = controlInside(module_[id], control);
    if (inside == control || !pending.hasStranded(inside))
      return;
    for (const Footprint& access : footprints_.inside(id))
      pending.requireOutside(exprs_, access, inside, needed);
  }

  void planBlock(Block block, Pending& pending, Varies control, bool drainsAtEnd) {
    const bool vendor = module_.settings.vendorSync;
    Asked asked;
    for (size_t i = 0; i < block.size(); ++i) {
      const OpId id = block[i];
      const Op& op = module_[id];
      if (info(op.kind).opClass == OpClass::Wait)
        ask(op, asked);
      if (info(op.kind).opClass == OpClass::Wait || op.kind == OpKind::Alloc)
        continue;

      const bool isControl = op.kind == OpKind::For || op.kind == OpKind::If;
      Waits needed;
      pending.requireBound(control, needed);
      require(pending, id, needed);
      if (isControl)
        requireBeforeDiverging(pending, id, control, needed);
      if (op.kind == OpKind::Mcast && needed.cores != 0 && module_.settings.optLevel > 0)
        shareBarrier(pending, block.subspan(i + 1), needed);
      if (vendor && isControl)
        asked.ifUseful.units = kAllUnits;
      if (vendor && op.kind == OpKind::Mcast)
        asked.firm.addBarrier(module_.wordAttr<Direction>(op, AttrKey::Dir), module_.mesh.allCores());

      Waits waits = settle(pending, std::exchange(asked, {}), needed, siteBefore(id));
      if (op.kind == OpKind::For)
        planLoop(id, pending, controlInside(op, control), waits);
      else
        apply(waits, pending);
      plan_.before[id] = waits;
      if (waits.optional != 0)
        hintedBefore_.push_back(id);
      for (const Footprint& access : footprints_.of(id))
        pending.collect(exprs_, access, ledger_);
      pending.forgetKept(ledger_);
      if (op.kind == OpKind::If)
        planIf(op, pending, controlInside(op, control));
      issue(id, pending, asked);
    }
    if (block.empty())
      return;
    asked.ifUseful.units |= drainsAtEnd ? kAllUnits : 0;
    pending.forgetKept(ledger_);
    Waits bound;
    pending.requireBound(control, bound);
    const Waits last = settle(pending, asked, bound, siteAfter(block.back()));
    apply(last, pending);
    if (last.empty())
      plan_.after.erase(block.back());
    else
      plan_.after[block.back()] = last;
    forgetLoads(block, pending);
  }

  void issue(OpId id, Pending& pending, Asked& asked) const {
    for (const Footprint& access : footprints_.of(id)) {
      pending.add(access, footprints_.exposureOf(access.buffer));
      const bool vendorMulticast = module_.settings.vendorSync && access.remote;
      if (module_.settings.optLevel == 0 || vendorMulticast)
        asked.ifUseful.units |= access.unit;
      if (vendorMulticast)
        asked.firm.addBarrier(*access.remote, module_.mesh.allCores());
    }
  }

  /// The block's loads may give other values the next time it runs.
  void forgetLoads(Block block, Pending& pending) {
    Substitution forget(exprs_);
    bool any = false;
    for (const OpId id : block)
      if (const Op& op = module_[id]; op.kind == OpKind::Load) {
        forget.bind(op.var, unknownFor(op.var, exprs_[op.var].range));
        any = true;
      }
    if (any)
      pending.update([&](Pending::Record& record) {
        record.access.box = analysis::substituteBox(module_, record.access.box, forget);
      });
  }

  void planIf(const Op& op, Pending& pending, Varies control) {
    Pending taken = pending;
    planBlock(op.body, taken, control, module_.settings.vendorSync);
    planBlock(op.orElse, pending, control, module_.settings.vendorSync);
    pending.join(taken);
  }

  /// Adds to `before` what the loop needs of `pending`, which ends as it is after the loop.
  void planLoop(OpId id, Pending& pending, Varies control, Waits& before) {
    const Op& loop = module_[id];
    if (!loopExits_.contains(id))
      loopExits_[id] = planBody(loop, control);
    Pending entry = pending;
    apply(before, entry);
    Unordered unordered;
    Pending after = sendThrough(loop, entry, unordered);
    if (!unordered.accesses.empty() || !unordered.links.empty()) {
      // The body's waits may have done part of the job, but they come after these.
      Waits needed;
      for (const Footprint& access : unordered.accesses)
        entry.require(exprs_, access, needed);
      if (!unordered.links.empty())
        before.add(unordered.links);
      before.add(needed);
      requireIdleLinks(pending, before);
      apply(before, pending);
      after = sendThrough(loop, pending, unordered);
    }
    after.join(loopExits_[id]);
    pending = std::move(after);
  }

  /// Returns the body's own accesses that are pending when the loop ends.
  Pending planBody(const Op& loop, Varies control) {
    // Early rounds start afresh, since what they assume may not arise under the final waits.
    constexpr int kFreshRounds = 4;
    Pending head;
    Pending end;
    for (int round = 0;; ++round) {
      end = head;
      planBlock(loop.body, end, control, module_.settings.vendorSync);
      if (tripsOf(loop).hi <= 1)
        break;
      Pending next = overBackEdge(loop, end);
      if (!head.join(next))
        break;
      if (round < kFreshRounds)
        head = std::move(next);
    }
    Substitution last = analysis::lastTrip(module_, loop);
    end.update([&](Pending::Record& record) {
      record.access.box = analysis::substituteBox(module_, record.access.box, last);
      record.age = 0;
    });
    return end;
  }

  Pending overBackEdge(const Op& loop, Pending pending) {
    const ExprId someTrips = unknownFor(loop.var, {0, module_.mostTrips(loop)});
    Substitution oneTrip = analysis::tripsAgo(module_, loop, exprs_.integer(1));
    Substitution anyTrips = analysis::tripsAgo(module_, loop, exprs_.add(someTrips, 1));
    pending.update([&](Pending::Record& record) {
      if (record.age <= kExactTrips)
        record.access.box = analysis::substituteBox(module_, record.access.box,
                                                    record.age++ < kExactTrips ? oneTrip : anyTrips);
    });
    return pending;
  }

  /// Returns what is left of `pending` after a planned loop, and notes the accesses that its waits fail to
  /// order.
  Pending sendThrough(const Op& loop, Pending pending, Unordered& unordered) {
    const Range trips = tripsOf(loop);
    Pending later = pending;
    for (int trip = 0; trip <= kExactTrips && trip < trips.hi && !later.empty(); ++trip) {
      Substitution known(exprs_);
      if (trip < kExactTrips)
        known.bind(loop.var,
                   exprs_.add(loop.inputs[0].scalar, exprs_.scale(exprs_.integer(trip), stepOf(loop))));
      sendThrough(loop.body, later, known, kFollowedLevels, unordered);
      if (trip < trips.lo)
        pending = later;
    }
    return pending;
  }

  void sendThrough(Block block, Pending& pending, Substitution& known, int levels, Unordered& unordered) {
    for (const OpId id : block) {
      if (pending.empty())
        return;
      const Op& op = module_[id];
      sendThrough(std::as_const(plan_.before)[id], pending, unordered);
      const int levelsInside = levels - (op.kind == OpKind::For ? 1 : 0);
      // A loop that is not followed may have any barrier.
      if (levelsInside < 0) {
        noteBusyLinks({.cores = module_.mesh.allCores()}, pending, unordered);
        pending.collectIdleLinks({.cores = module_.mesh.allCores()}, ledger_);
      }
      for (Footprint access : levelsInside < 0 ? footprints_.inside(id) : footprints_.of(id)) {
        access.box = analysis::substituteBox(module_, access.box, known);
        Waits needed;
        pending.require(exprs_, access, needed);
        pending.collect(exprs_, access, ledger_);
        if (!needed.empty())
          unordered.accesses.push_back(access);
      }
      if ((op.kind == OpKind::For || op.kind == OpKind::If) && levelsInside >= 0) {
        Pending taken = pending;
        sendThrough(op.body, taken, known, levelsInside, unordered);
        sendThrough(op.orElse, pending, known, levelsInside, unordered);
        if (op.kind == OpKind::For && tripsOf(op).lo > 0)
          pending = std::move(taken);
        else
          pending.join(taken);
      }
    }
    if (const auto last = block.empty() ? plan_.after.end() : plan_.after.find(block.back());
        last != plan_.after.end())
      sendThrough(last->second, pending, unordered);
  }

  void sendThrough(const Waits& waits, Pending& pending, Unordered& unordered) {
    noteBusyLinks(waits, pending, unordered);
    apply(waits, pending);
  }

  void noteBusyLinks(const Waits& waits, const Pending& pending, Unordered& unordered) const {
    Waits needed{.cores = waits.cores};
    requireIdleLinks(pending, needed);
    if (const auto missing = static_cast<UnitSet>(needed.units & ~waits.units); missing != 0)
      unordered.links.add({.units = missing, .syncCause = needed.syncCause});
  }

  Module& module_;
  Exprs& exprs_;
  const Rules& rules_;
  FootprintTable footprints_;
  bool dropsHints_;
  WaitPlan plan_;
  Ledger ledger_;
  std::vector<OpId> hintedBefore_;
  std::unordered_map<OpId, Pending> loopExits_;
  SideTable<Var, ExprId> unknowns_;
};

} // namespace

WaitPlan planWaits(Module& module, const Target& target, Hints hints) {
  return WaitPlanner(module, target, hints).run();
}

} // namespace ptoc::passes
