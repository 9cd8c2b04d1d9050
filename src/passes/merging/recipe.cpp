// Rewrites the loops of a nest from the inside out, and then spreads its epilogues.
#include "passes/merging/recipe.h"

#include "passes/merging/carried.h"
#include "passes/merging/jam.h"
#include "passes/merging/neighbours.h"
#include "passes/merging/spread.h"
#include "passes/merging/sweeps.h"
#include "passes/places.h"
#include "passes/retreat.h"

#include <fmt/format.h>
#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

class NestBuilder {
public:
  NestBuilder(const analysis::Machine& machine, std::span<const OpId> loops, const Recipe& recipe,
              BuiltLoops& known, const Context* context)
      : machine_(machine), module_(machine.module), loops_(loops), recipe_(recipe), known_(known),
        context_(context), builder_(module_) {}

  BuiltNest run() {
    const Block merged = rewrite(loops_.first(1));
    const Block statements = recipe_.allowed.spreads ? spread(merged) : merged;
    return {statements, made_};
  }

private:
  template <class... Args>
  void remark(Diag kind, SourceLoc loc, fmt::format_string<const Args&...> format,
              const Args&... args) const {
    if (context_)
      context_->remark(kind, loc, [&] { return fmt::format(format, args...); });
  }

  Block rewrite(Block block) {
    return builder_.nested([&] {
      for (const OpId id : block) {
        Op op = module_[id];
        if (op.kind == OpKind::If) {
          op.body = rewrite(op.body);
          op.orElse = rewrite(op.orElse);
          builder_.append(module_.ops.add(op));
        } else {
          op.kind == OpKind::For ? builder_.append(rewriteLoop(id)) : builder_.append(id);
        }
      }
    });
  }

  Block rewriteLoop(OpId id) {
    const auto grains = recipe_.grains.begin() + (std::ranges::find(loops_, id) - loops_.begin());
    Recipe own{{}, recipe_.allowed, recipe_.neighbours};
    own.allowed.spreads = false;
    walk(module_, Block(&id, 1), [&](OpId inner) {
      if (module_[inner].kind == OpKind::For)
        own.grains.push_back(grains[std::ssize(own.grains)]);
    });
    const auto [entry, isNew] = known_.try_emplace({id, own});
    if (isNew) {
      const Changes before = std::exchange(made_, {});
      Op loop = module_[id];
      loop.body = rewrite(loop.body);
      entry->second.statements = builder_.nested([&] {
        mayChangeLoop(module_, loop) ? emitLoop(loop, *grains) : builder_.append(module_.ops.add(loop));
      });
      entry->second.made = std::exchange(made_, before);
    }
    for (const auto change : {&Changes::hoists, &Changes::preloads, &Changes::deepens})
      made_.*change = made_.*change || entry->second.made.*change;
    return entry->second.statements;
  }

  void emitLoop(Op loop, Grain grain) {
    if (recipe_.neighbours > 1)
      loop.body = builder_.nested([&] {
        for (const auto& [loc, copies] : combineNeighbours(machine_, builder_, loop.body, recipe_.neighbours))
          remark(Diag::CopiesMerged, loc, "this copy and those of the next {} boxes are one command",
                 copies - 1);
      });
    const OpId rest = recipe_.allowed.hoists ? hoist(module_.ops.add(loop)) : module_.ops.add(loop);
    for (const OpId id : builder_.nested([&] { regrain(rest, grain); }))
      if (recipe_.allowed.preloads && module_[id].kind == OpKind::For)
        preload(id);
      else
        builder_.append(id);
  }

  /// Returns the loop that is left.
  OpId hoist(OpId loop) {
    std::optional<SourceLoc> moved;
    const Block parts = builder_.nested([&] { moved = hoistInvariants(machine_, builder_, loop); });
    builder_.append(parts.first(parts.size() - 1));
    made_.hoists = made_.hoists || moved;
    if (moved)
      remark(Diag::Hoisted, *moved,
             "this is the same on every trip of the loop at {}, so it runs once, before that",
             lineBeside(module_, module_[loop].loc, *moved));
    return parts.back();
  }

  void regrain(OpId id, Grain grain) {
    const Op& loop = module_[id];
    if (grain.trips > 1 && grain.hasTables) {
      emitInRounds(machine_, builder_, id, grain.trips);
      remark(Diag::TripsMerged, loop.loc, "each {} trips share their transfers, through tables in RSRAM",
             grain.trips);
    } else if (grain.trips > 1) {
      made_.deepens = jam(machine_, builder_, id, grain.trips, recipe_.allowed.deepens) || made_.deepens;
      remark(Diag::TripsMerged, loop.loc, "{} {} trips run as one, with larger and fewer commands",
             module_.exprs.is(module_.tripCount(loop), grain.trips) ? "all" : "each", grain.trips);
    } else if (grain.parts > 1 && divideTrips(machine_, builder_, id, grain.parts)) {
      remark(Diag::OperandSplit, loop.loc, "each trip runs in {} parts, whose smaller tiles overlap better",
             grain.parts);
    } else {
      builder_.append(id);
    }
  }

  void preload(OpId loop) {
    for (const SourceLoc copy : preloadBoxes(machine_, builder_, loop)) {
      made_.preloads = true;
      remark(Diag::Hoisted, copy, "the boxes of all the trips are read once, before the loop at {}",
             lineBeside(module_, module_[loop].loc, copy));
    }
  }

  Block spread(Block block) {
    return builder_.nested([&] {
      for (const OpId id : block) {
        Op op = module_[id];
        if (op.kind != OpKind::For && op.kind != OpKind::If) {
          builder_.append(id);
        } else if (const auto done = op.kind == OpKind::For && mayChangeLoop(module_, op)
                                         ? spreadEpilogue(machine_, builder_, id)
                                         : std::nullopt) {
          made_.spreads = true;
          remark(Diag::Pipelined, done->loc,
                 "from here on a block's work runs {}under the next block's multiplies in the loop at {}",
                 done->strips > 1 ? fmt::format("in {} strips, ", done->strips) : "",
                 lineBeside(module_, done->loop, done->loc));
        } else {
          op.body = spread(op.body);
          op.orElse = spread(op.orElse);
          builder_.append(module_.ops.add(op));
        }
      }
    });
  }

  const analysis::Machine& machine_;
  Module& module_;
  const std::span<const OpId> loops_;
  const Recipe& recipe_;
  BuiltLoops& known_;
  /// Null in a trial.
  const Context* context_;
  Builder builder_;
  Changes made_;
};

} // namespace

bool mayChangeLoop(const Module& module, const Op& loop) {
  const Policy policy = policyAt(module, loop);
  return policy.optLevel >= 2 && !policy.leastScratch && mayReorderTrips(module, loop);
}

BuiltNest buildNest(const analysis::Machine& machine, std::span<const OpId> loops, const Recipe& recipe,
                    BuiltLoops& known) {
  return NestBuilder(machine, loops, recipe, known, nullptr).run();
}

Block buildNest(const analysis::Machine& machine, std::span<const OpId> loops, const Recipe& recipe,
                const Context& context) {
  BuiltLoops none;
  return NestBuilder(machine, loops, recipe, none, &context).run().statements;
}

} // namespace ptoc::passes
