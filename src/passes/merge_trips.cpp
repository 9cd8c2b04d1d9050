// Chooses a recipe for each nest: the grain of each loop, and what is hoisted, preloaded or spread. Each
// round builds the nest with one more change, for each loop, and keeps the one that is forecast to gain most.
#include "passes/canonical/trips.h"
#include "passes/merging/carried.h"
#include "passes/merging/forecast.h"
#include "passes/merging/jam.h"
#include "passes/merging/likeness.h"
#include "passes/merging/recipe.h"
#include "passes/merging/reroll.h"
#include "passes/merging/sweeps.h"
#include "passes/scheduling/budgets.h"
#include "ptoc/analysis/elements.h"
#include "ptoc/analysis/vector_loop.h"
#include "ptoc/support/cancellation.h"

#include <cmath>
#include <fmt/format.h>
#include <map>
#include <set>
#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

/// A larger nest is looked at one inner loop at a time. A single loop has few recipes, and may be larger.
constexpr int kMostOps = 160;
constexpr int kMostOpsOfOneLoop = 1000;
constexpr size_t kMostLoops = 6;
constexpr int64_t kMostTrips = 1024;
constexpr int64_t kMostRunTimeTrips = 8;
constexpr int64_t kMostParts = 64;
/// The forecast is rough, so a nest changes only if it gains this share, and a round only if it gains that
/// one.
constexpr double kLeastGain = 0.02;
constexpr double kLeastStep = 0.004;
/// What retreats are taken to cost a nest that only just does not fit.
constexpr double kRetreatFactor = 1.1;

/// How much larger a recipe makes the blocks, as a power of two.
double doublingsOf(const Recipe& recipe) {
  double doublings = 0;
  for (const Grain grain : recipe.grains)
    doublings += std::log2(static_cast<double>(grain.trips) / static_cast<double>(grain.parts));
  return doublings;
}

class RecipeSearch {
public:
  RecipeSearch(const analysis::Machine& machine, const Context& context, std::span<const OpId> loops,
               const SpaceBytes& budget)
      : machine_(machine), module_(machine.module), context_(context), loops_(loops), budget_(budget),
        builder_(module_) {}

  struct Result {
    /// Nothing if the nest is best as it stands.
    std::optional<Recipe> recipe;
    double cost = 0;
  };

  Result run() {
    // The search must not take longer than it could save.
    constexpr double kLeastCyclesAtStake = 1000;
    const Recipe written{std::vector<Grain>(loops_.size())};
    const Trial& before = trials_[written] = {forecast(machine_, loops_.first(1), budget_), {}};
    if (before.forecast.cycles < kLeastCyclesAtStake)
      return {};
    constexpr double kCyclesForFullSearch = 8000;
    isHasty_ = before.forecast.cycles < kCyclesForFullSearch && before.forecast.fits();
    for (const OpId loop : loops_)
      limits_.push_back(limitsOf(loop));
    Recipe best = improve(written, INFINITY);
    constexpr double kNear = 1.05;
    const auto isCheaper = [&](const Recipe& a, const Recipe& b) { return costOf(a) < costOf(b); };
    // Spreading may pay only with other blocks, so it has a search of its own. The vendor's rules pipeline no
    // body with an `if`.
    if (const Recipe spreading = toggled(written, &Changes::spreads);
        loops_.size() > 1 && !module_.settings.vendorSync && trialOf(spreading).made.spreads)
      best = std::min(best, improve(spreading, costOf(best) * kNear), isCheaper);
    // So have tables, which pay only for many trips at once.
    for (size_t loop = 0; loop < loops_.size(); ++loop)
      if (Recipe tabled = written; limits_[loop].hasTables && limits_[loop].trips > 1) {
        tabled.grains[loop] = {std::min(limits_[loop].trips, kMostRunTimeTrips), 1, true};
        best = std::min(best, improve(tabled, costOf(best) * kNear), isCheaper);
      }
    // Less work is better even where it is hidden.
    if (const Recipe hoisting = toggled(best, &Changes::hoists);
        best != written && hoisting.allowed.hoists && costOf(hoisting) <= costOf(best))
      best = hoisting;
    context_.log(module_[loops_[0]].loc, [&] {
      return fmt::format("forecast {:.0f} cycles as written, and at best {}, of {} recipes",
                         before.forecast.cycles, describe(best), trials_.size());
    });
    if (!trialOf(best).forecast.fits() || costOf(best) > costOf(written) * (1 - kLeastGain))
      return {std::nullopt, costOf(written)};
    return {best, costOf(best)};
  }

private:
  struct Trial {
    Forecast forecast;
    Changes made;
  };

  static Recipe toggled(Recipe recipe, bool Changes::* change) {
    recipe.allowed.*change = !(recipe.allowed.*change);
    return recipe;
  }

  const Trial& trialOf(const Recipe& recipe) {
    const auto [entry, isNew] = trials_.try_emplace(recipe);
    if (isNew) {
      const BuiltNest built = buildNest(machine_, loops_, recipe, built_);
      entry->second = {forecast(machine_, built.statements, budget_), built.made};
    }
    return entry->second;
  }

  double costOf(const Recipe& recipe) {
    const Forecast& known = trialOf(recipe).forecast;
    return known.cycles * (known.fits() ? 1 : kRetreatFactor * known.fullness);
  }

  std::string describe(const Recipe& recipe) {
    const auto& [known, made] = trialOf(recipe);
    std::string text = fmt::format("{:.0f}, with blocks", known.cycles);
    for (const auto [trips, parts, hasTables] : recipe.grains)
      text += parts > 1 ? fmt::format(" /{}", parts)
                        : fmt::format(" x{}{}", trips, hasTables ? " through tables" : "");
    return text + (made.hoists ? ", invariants hoisted" : "") + (made.preloads ? ", boxes preloaded" : "") +
           (recipe.neighbours > 1 ? ", copies combined" : "") + (made.spreads ? ", epilogues spread" : "");
  }

  /// A change to a recipe. It returns false where it does not apply.
  using Move = std::function<bool(Recipe&)>;

  /// Most moves that gain nothing go on doing so, and are tried again only once the others are spent. The
  /// rarer moves are for a recipe that costs less than `worthRefining`.
  Recipe improve(Recipe best, double worthRefining) {
    for (bool gained = true; gained;) {
      pollCancellation();
      gained = false;
      for (std::vector<Move> moves = commonMoves(); advance(best, moves);)
        gained = true;
      if (std::vector<Move> moves = rareMoves(); !gained && !isHasty_ && costOf(best) < worthRefining)
        gained = advance(best, moves);
    }
    return best;
  }

  /// Makes the best move, and drops those that gain nothing. Larger tiles use up SRAM that another loop might
  /// put to better use, so a move's gain is shared among its doublings.
  bool advance(Recipe& best, std::vector<Move>& moves) {
    const Recipe now = best;
    const bool fits = trialOf(now).forecast.fits();
    double most = 0;
    std::erase_if(moves, [&](const Move& move) {
      Recipe next = now;
      const double gain =
          move(next) && (!fits || trialOf(next).forecast.fits()) ? 1 - costOf(next) / costOf(now) : 0;
      if (const double worth = isHasty_ ? gain : gain / std::max(doublingsOf(next) - doublingsOf(now), 1.0);
          gain > kLeastStep && worth > most) {
        most = worth;
        best = next;
      }
      return gain <= kLeastStep;
    });
    return most > 0;
  }

  static Move allowing(bool Changes::* change) {
    return [=](Recipe& recipe) { return !std::exchange(recipe.allowed.*change, true); };
  }

  std::vector<Move> commonMoves() {
    std::vector<Move> moves{allowing(&Changes::hoists)};
    for (const size_t most : {4, 16})
      if (hasTwinCopies())
        moves.emplace_back([=](Recipe& recipe) { return std::exchange(recipe.neighbours, most) < most; });
    for (size_t loop = 0; loop < loops_.size(); ++loop) {
      for (const Stride stride : {Stride::NextDivisor, Stride::Double, Stride::All})
        moves.emplace_back([=, this](Recipe& recipe) {
          return recipe.grains[loop].parts == 1 && coarsen(recipe, loop, stride);
        });
      moves.emplace_back(
          [=, this](Recipe& recipe) { return recipe.grains[loop].trips == 1 && refine(recipe, loop); });
    }
    return moves;
  }

  /// Among them, one loop gives up SRAM for another to take.
  std::vector<Move> rareMoves() {
    std::vector<Move> moves{allowing(&Changes::preloads), [this](Recipe& recipe) {
                              return trialOf(recipe).made.deepens &&
                                     std::exchange(recipe.allowed.deepens, false);
                            }};
    for (size_t giver = 0; giver < loops_.size(); ++giver) {
      moves.emplace_back([=, this](Recipe& recipe) { return refine(recipe, giver); });
      for (size_t taker = 0; taker < loops_.size(); ++taker)
        for (const Stride stride : {Stride::NextDivisor, Stride::All})
          moves.emplace_back([=, this](Recipe& recipe) {
            return taker != giver && coarsen(recipe, taker, stride) && refine(recipe, giver);
          });
    }
    return moves;
  }

  /// Only the copies of one block that share a buffer can combine.
  bool hasTwinCopies() const {
    return std::ranges::any_of(loops_, [&](OpId loop) {
      std::set<std::pair<BufferId, bool>> seen;
      return std::ranges::any_of(module_[loop].body, [&](OpId id) {
        const Op& op = module_[id];
        return op.kind == OpKind::Copy && (!seen.emplace(op.inputs[0].ref.buffer, true).second ||
                                           !seen.emplace(op.dest.buffer, false).second);
      });
    });
  }

  enum class Stride : uint8_t { NextDivisor, Double, All };

  bool coarsen(Recipe& recipe, size_t loop, Stride stride) {
    Grain& grain = recipe.grains[loop];
    if (grain.parts > 1) {
      grain.parts /= 2;
      return true;
    }
    const int64_t most = limits_[loop].trips, all = tripsOf(module_[loops_[loop]]).value_or(most);
    int64_t trips = stride == Stride::All      ? all
                    : stride == Stride::Double ? 2 * grain.trips
                                               : grain.trips + 1;
    while (trips < std::min(all, 2 * grain.trips) && all % trips != 0)
      ++trips;
    return std::exchange(grain.trips, trips) < trips && trips <= most;
  }

  bool refine(Recipe& recipe, size_t loop) const {
    Grain& grain = recipe.grains[loop];
    grain = grain.trips > 1 ? Grain{ceilDiv(grain.trips, 2), 1} : Grain{1, 2 * grain.parts};
    return grain.parts <= limits_[loop].parts;
  }

  std::optional<int64_t> tripsOf(const Op& loop) { return module_.exprs.constant(module_.tripCount(loop)); }

  /// What a run-time count leaves over is a second loop, which would spoil the pipeline of any loop round it.
  /// Only a stream gains more than that.
  Grain limitsOf(OpId id) {
    const Op& loop = module_[id];
    const Trips trips(builder_, loop);
    if (!mayChangeLoop(module_, loop) || !trips.allowsRounds() || suitsUnrolling(loop))
      return {};
    bool divides = false;
    builder_.nested([&] { divides = !isHasty_ && divideTrips(machine_, builder_, id, 2); });
    const int64_t most = tripsOf(loop)                                ? kMostTrips
                         : id == loops_[0] || isStream(module_, loop) ? kMostRunTimeTrips
                                                                      : 1;
    return {std::min(trips.mostCount(), most), divides ? kMostParts : 1, needsTables(machine_, loop)};
  }

  /// `fuse` does more for a loop of vector ops, unless they are too short to fill the unit and can grow.
  bool suitsUnrolling(const Op& loop) const {
    bool issues = false, isShort = false;
    walk(module_, loop.body, [&](OpId id) {
      const Op& op = module_[id];
      if (!op.dest)
        return;
      const int64_t elements = analysis::elementsOf(module_, analysis::loopRef(module_, op));
      issues = issues || !isVectorOp(op.kind);
      isShort = isShort || elements < machine_.target.vector.granule;
    });
    return !issues && (!isShort || TripFlow(module_, loop).carriesAnything());
  }

  const analysis::Machine& machine_;
  Module& module_;
  const Context& context_;
  const std::span<const OpId> loops_;
  const SpaceBytes& budget_;
  Builder builder_;
  /// Where little is at stake, each round takes the largest gain, and only the common moves are tried.
  bool isHasty_ = false;
  /// By loop.
  std::vector<Grain> limits_;
  std::map<Recipe, Trial> trials_;
  BuiltLoops built_;
};

class Merger {
public:
  Merger(Module& module, const Context& context)
      : module_(module), context_(context), machine_(module, context.target), builder_(module) {}

  void run() { module_.body = rewrite(module_.body); }

private:
  Block rewrite(Block block) {
    return builder_.nested([&] {
      for (const OpId id : block) {
        Op op = module_[id];
        std::vector<OpId> loops;
        int allowance = kMostOpsOfOneLoop;
        if (op.kind == OpKind::For && isSmall(Block(&id, 1), loops, allowance) &&
            (loops.size() == 1 || kMostOpsOfOneLoop - allowance <= kMostOps)) {
          builder_.append(merged(loops).value_or(Block(&id, 1)));
        } else if (op.kind == OpKind::For || op.kind == OpKind::If) {
          op.body = rewrite(op.body);
          op.orElse = rewrite(op.orElse);
          builder_.append(module_.ops.add(op));
        } else {
          builder_.append(id);
        }
      }
    });
  }

  bool isSmall(Block block, std::vector<OpId>& loops, int& allowance) const {
    return std::ranges::all_of(block, [&](OpId id) {
      const Op& op = module_[id];
      if (op.kind == OpKind::For)
        loops.push_back(id);
      allowance -= op.buffer ? 0 : 1;
      return allowance >= 0 && loops.size() <= kMostLoops && isSmall(op.body, loops, allowance) &&
             isSmall(op.orElse, loops, allowance);
    });
  }

  RecipeSearch::Result search(std::span<const OpId> loops, const SpaceBytes& budget) {
    const auto [entry, isNew] = results_.try_emplace({likenessOf(module_, loops[0]), budget});
    if (isNew)
      entry->second = RecipeSearch(machine_, context_, loops, budget).run();
    return entry->second;
  }

  std::optional<Block> merged(std::span<const OpId> loops) {
    if (budgets_.empty())
      budgets_ = loopBudgets(machine_);
    const SpaceBytes& budget = budgets_.at(loops[0]);
    const auto [recipe, cost] = search(loops, budget);
    if (loops.size() == 1 && cost > 0 && mayChangeLoop(module_, module_[loops[0]]))
      if (const std::optional<Block> nest = rerolled(loops[0], budget, cost))
        return nest;
    return recipe ? std::optional(buildNest(machine_, loops, *recipe, context_)) : std::nullopt;
  }

  /// Messages and profiles will name the lines of the first repeat for all, so this must gain much.
  std::optional<Block> rerolled(OpId loop, const SpaceBytes& budget, double costWithout) {
    constexpr double kLeastRerollGain = 0.08;
    const std::optional<Rerolled> done = reroll(module_, loop);
    std::vector<OpId> loops;
    if (int allowance = kMostOps; !done || !isSmall(Block(&done->loop, 1), loops, allowance))
      return std::nullopt;
    const auto [recipe, cost] = search(loops, budget);
    if (!recipe || cost > costWithout * (1 - kLeastRerollGain))
      return std::nullopt;
    context_.remark(Diag::CopiesMerged, done->loc, [&] {
      return fmt::format("the {} repeats of the statements from here on run as a loop", done->repeats);
    });
    return buildNest(machine_, loops, *recipe, context_);
  }

  Module& module_;
  const Context& context_;
  const analysis::Machine machine_;
  Builder builder_;
  std::unordered_map<OpId, SpaceBytes> budgets_;
  std::map<std::pair<std::vector<int64_t>, SpaceBytes>, RecipeSearch::Result> results_;
};

} // namespace

void mergeTrips(Module& module, const Context& context) {
  if (module.settings.optLevel >= 2)
    Merger(module, context).run();
}

} // namespace ptoc::passes
