// One trip is timed with each statement as early as its operands and its engine allow. A pipeline then starts
// a trip as often as its busiest engine, its recurrences and its slots permit: a tile that lives for longer
// than that period needs more than one.
#include "passes/merging/forecast.h"

#include "passes/merging/carried.h"
#include "passes/merging/vector_forecast.h"
#include "passes/scheduling/collapse.h"
#include "ptoc/analysis/storage.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

/// The share of what an outer loop could hide that the scheduler usually leaves showing.
constexpr double kLeftShowing = 0.3;
/// An op's instruction, its operands and a wait.
constexpr int64_t kInstructionsPerOp = 4;
/// The code must suit any run-time size, so the forecast is the geometric mean over these.
constexpr std::array<int64_t, 3> kParameters{8192, 2048, 256};

using Engines = std::array<double, kUnits.size()>;

struct Work {
  Engines busy{};
  /// From the first statement's start to the last one's end.
  double cycles = 0;
  /// At the peak, with the slots of all pipelines.
  SpaceBytes bytes{};
};

bool isWithin(const SpaceBytes& bytes, const SpaceBytes& room) {
  return std::ranges::equal(bytes, room, std::less_equal());
}

double shareOf(int64_t bytes, int64_t room) {
  return static_cast<double>(bytes) / static_cast<double>(std::max<int64_t>(room, 1));
}

class Forecaster {
public:
  Forecaster(const analysis::Machine& machine, Block block, int64_t parameter)
      : machine(machine), module(machine.module), parameter_(parameter) {
    walk(module, block, [&](OpId id) {
      const Op& op = module[id];
      if (machine.takesTwoPasses(op))
        striped_.push_back(op.inputs[0].ref.buffer);
    });
  }

  const analysis::Machine& machine;
  Module& module;
  /// The largest share of a bank that one operand takes.
  double bankShare = 0;
  bool usesParameter = false;

  Work loopWork(const Op& outer, const SpaceBytes& room);

  int64_t bytesOf(BufferId id) {
    Buffer tile = module[id];
    tile.isStriped = std::ranges::find(striped_, id) != striped_.end();
    const int64_t bytes = analysis::storageOf(tile, machine.target).bytes;
    const int64_t bank = machine.target.bankBytes(*tile.space);
    bankShare = std::max(bankShare, bank == 0 ? 0 : shareOf(bytes, bank));
    return bytes;
  }

  double tripsOf(const Op& loop) {
    const ExprId count = module.tripCount(loop);
    const std::optional<int64_t> known = usualValue(count);
    if (const std::optional<int64_t> guess =
            !known && isStream(module, loop) ? usualValue(count, true) : std::nullopt)
      return static_cast<double>(std::max<int64_t>(*guess, 1));
    const int64_t trips = known.value_or(0);
    // A short loop that makes no trips here makes some for other sizes.
    const bool isEmpty = known == 0 && module.exprs[count].range.hi > kParameters.back();
    return static_cast<double>(trips > 0 ? trips : isEmpty ? 0 : likelyTrips(module, loop));
  }

  /// The arm of an `if` that has more work. What is done only for a loop that is empty counts for nothing.
  Block likelyArm(const Op& branch) {
    const ExprId condition = branch.inputs[0].scalar;
    if (module.exprs[condition].kind == ExprKind::Le && usualValue(condition) == 0 &&
        std::ranges::all_of(branch.body, [&](OpId id) { return isVectorOp(module[id].kind); }))
      return branch.orElse;
    return branch.orElse.empty() || totalCycles(branch.body) >= totalCycles(branch.orElse) ? branch.body
                                                                                           : branch.orElse;
  }

private:
  bool joinsOuterLoop(const Op& inner) {
    return inner.kind == OpKind::For && module.exprs[module.tripCount(inner)].range.hi <= kMostInnerTrips &&
           !VectorForecast::unrolls(module, inner);
  }

  double totalCycles(Block block) {
    double cycles = 0;
    for (const OpId id : block) {
      const Op& op = module[id];
      cycles += op.kind == OpKind::For  ? tripsOf(op) * totalCycles(op.body)
                : op.kind == OpKind::If ? std::max(totalCycles(op.body), totalCycles(op.orElse))
                                        : static_cast<double>(machine.busyCycles(op));
    }
    return cycles;
  }

  /// Parameters all take one value, so that a loop whose trips have merged makes fewer. With `guessesTrips`,
  /// so does the variable of each loop: its middle one, or its first if it has no near end.
  std::optional<int64_t> usualValue(ExprId scalar, bool guessesTrips = false) {
    const Exprs& exprs = module.exprs;
    bool isKnown = true;
    const int64_t value = exprs.evaluate(scalar, [&](VarId var) {
      const auto& [kind, range] = std::tie(exprs[var].kind, exprs[var].range);
      isKnown = isKnown && (guessesTrips || kind != Var::Kind::Loop) && kind != Var::Kind::Loaded;
      usesParameter = usesParameter || kind == Var::Kind::Param;
      if (kind == Var::Kind::Loop && range.within(-kFarIndex, kFarIndex))
        return std::midpoint(range.lo, range.hi);
      return std::clamp(kind == Var::Kind::Param ? parameter_ : 0, range.lo, range.hi);
    });
    return isKnown ? std::optional(value) : std::nullopt;
  }

  static constexpr int64_t kFarIndex = 1 << 24;

  const int64_t parameter_;
  std::vector<BufferId> striped_;
};

/// One pass through a block.
class Trip {
public:
  Trip(Forecaster& forecaster, Block block, const SpaceBytes& room)
      : forecaster_(forecaster), machine_(forecaster.machine), module_(forecaster.module), room_(room),
        core_(engineOf(Unit::Vector)), vector_(machine_) {
    flatten(block);
    for (now_ = 0; now_ < statements_.size(); ++now_)
      add(statements_[now_]);
    for (const auto& [buffer, tile] : tiles_)
      if (!tile.isOwn)
        hold(vector_.store(buffer));
    findPeak();
  }

  const Work& work() const { return work_; }

  /// The cycles from one trip's start to the next one's, and the bytes that this takes.
  std::pair<double, SpaceBytes> pipelined(std::span<const VarId> vars) const {
    // The core waits for a multiply before it issues the next into the same tile.
    double least = std::max(*std::ranges::max_element(work_.busy), chained_ + vector_.longestLoop());
    std::vector<double> periods{work_.cycles};
    for (const auto& [buffer, tile] : tiles_)
      if (tile.isOwn && tile.isCommanded)
        periods.insert(periods.end(), {tile.life(), tile.life() / 2, periodWithOneSlot(tile)});
      else if (!tile.isOwn && tile.isReadFirst && tile.isWritten && !moves(buffer, vars))
        least = std::max(least, tile.lastEnd - tile.firstStart);
    for (const Inner& inner : inners_)
      periods.push_back(inner.work.cycles);
    periods.push_back(least);
    std::ranges::sort(periods);
    for (const double period : periods)
      if (const SpaceBytes bytes = period >= least ? bytesAt(period) : SpaceBytes{};
          period >= least && period < work_.cycles && isWithin(bytes, room_))
        return {period + (inners_.empty() ? 0 : kLeftShowing * (work_.cycles - period)), bytes};
    return {std::max(least, work_.cycles), work_.bytes};
  }

private:
  struct Tile {
    bool isOwn = false;
    bool isCommanded = false;
    /// Whether its first user reads it, and whether any writes it.
    bool isReadFirst = false, isWritten = false;
    int64_t bytes = 0;
    /// Among the statements.
    size_t firstUse = SIZE_MAX, lastUse = 0;
    /// When its value is complete, when its first and second users start, and when its first and last end.
    double ready = 0, firstStart = 0, secondStart = -1, firstEnd = 0, lastEnd = 0;

    /// Its first user can run just in time for the second.
    double life() const { return firstEnd - firstStart + (secondStart < 0 ? 0 : lastEnd - secondStart); }
  };
  struct Inner {
    size_t statement = 0;
    Work work;
  };

  size_t engineOf(Unit unit) const { return static_cast<size_t>(machine_.target.engineOf(unit)); }
  size_t spaceOf(BufferId tile) const { return static_cast<size_t>(*module_[tile].space); }

  void flatten(Block block) {
    for (const OpId id : block) {
      const Op& op = module_[id];
      if (op.kind == OpKind::If) {
        flatten(forecaster_.likelyArm(op));
      } else if (op.buffer && module_[op.buffer].space != Space::Reg) {
        tiles_[op.buffer] = {.isOwn = true, .bytes = forecaster_.bytesOf(op.buffer)};
      } else if (!op.buffer) {
        const bool isInline =
            op.kind == OpKind::For ? VectorForecast::unrolls(module_, op) : isVectorOp(op.kind);
        forEachUse(id, [&](const Access&, Tile& tile) {
          tile.isCommanded = tile.isCommanded || !isInline;
          tile.firstUse = std::min(tile.firstUse, statements_.size());
          tile.lastUse = statements_.size();
        });
        statements_.push_back({id, isInline});
      }
    }
  }

  /// It passes over the tiles that the statement declares.
  template <class Visit>
  void forEachUse(OpId statement, Visit&& visit) {
    std::vector<BufferId> declared;
    walk(module_, Block(&statement, 1), [&](OpId id) {
      if (module_[id].buffer)
        declared.push_back(module_[id].buffer);
      forEachAccess(module_, module_[id], [&](const Access& access) {
        if (!module_[access.ref.buffer].isTensor() &&
            std::ranges::find(declared, access.ref.buffer) == declared.end())
          visit(access, tiles_[access.ref.buffer]);
      });
    });
  }

  /// Whether the trips may use different parts of it.
  bool moves(BufferId buffer, std::span<const VarId> vars) const {
    bool found = false;
    const Tile& tile = tiles_.at(buffer);
    for (size_t i = tile.firstUse; i <= tile.lastUse && !found; ++i)
      forEachAccess(module_, Block(&statements_[i].op, 1), [&](const Access& access) {
        for (const Sub& sub : access.ref.subs)
          for (const VarId var : vars)
            found = found || (access.ref.buffer == buffer && module_.exprs.uses(sub.start, var));
      });
    return found;
  }

  void hold(double cycles) {
    work_.busy[core_] += cycles;
    work_.cycles = std::max(work_.cycles, free_[core_] += cycles);
  }

  struct Statement {
    OpId op;
    /// Whether it becomes a part of a vector loop.
    bool isInline = false;
  };

  void add(const Statement& statement) {
    const Op& op = module_[statement.op];
    if (statement.isInline) {
      const double cycles =
          op.kind == OpKind::For ? vector_.addUnrolled(op, forecaster_.tripsOf(op)) : vector_.addVectorOp(op);
      work_.busy[core_] += cycles;
      return run(statement.op, core_, cycles, 0);
    }
    const double stores = vector_.addOther(statement.op);
    hold(stores);
    if (stores > 0)
      forEachUse(statement.op,
                 [&](const Access& access, Tile& tile) { tile.ready += access.reads() ? stores : 0; });
    op.kind == OpKind::For ? addLoop(statement.op) : addCommand(statement.op);
  }

  void addLoop(OpId id) {
    SpaceBytes room = room_;
    const SpaceBytes live = liveAt(now_);
    std::ranges::transform(room, live, room.begin(), std::minus());
    const Work inner = forecaster_.loopWork(module_[id], room);
    std::ranges::transform(work_.busy, inner.busy, work_.busy.begin(), std::plus());
    run(id, core_, inner.cycles, 0);
    const double start = free_[core_] - inner.cycles;
    for (size_t engine = 0; engine < free_.size(); ++engine)
      if (engine != core_ && inner.busy[engine] > 0)
        work_.cycles =
            std::max(work_.cycles, free_[engine] = std::max(free_[engine], start) + inner.busy[engine]);
    inners_.push_back({now_, inner});
  }

  void addCommand(OpId id) {
    const Op& op = module_[id];
    const Target& target = machine_.target;
    // Neighbouring multicasts share a barrier.
    const bool endsPhase =
        op.kind == OpKind::Mcast &&
        (now_ + 1 == statements_.size() || module_[statements_[now_ + 1].op].kind != OpKind::Mcast);
    const auto issue = static_cast<double>(kInstructionsPerOp * target.scalarCycles +
                                           (endsPhase ? target.barrierCycles : 0));
    work_.busy[core_] += issue;
    const std::optional<Unit> unit = machine_.unitOf(op);
    const auto cycles = static_cast<double>(machine_.busyCycles(op));
    if (op.kind == OpKind::Mma) {
      chained_ += lastProduct_ == op.dest ? lastMultiply_ : 0;
      lastProduct_ = op.dest;
      lastMultiply_ = cycles;
    }
    const size_t engine = unit ? engineOf(*unit) : core_;
    work_.busy[engine] += cycles;
    run(id, engine, cycles, issue);
  }

  /// Its results are ready `delay` after it leaves its engine.
  void run(OpId id, size_t engine, double cycles, double delay) {
    double start = free_[engine];
    forEachUse(id, [&](const Access& access, const Tile& tile) {
      start = std::max(start, access.reads() ? tile.ready : 0);
    });
    const double end = (free_[engine] = start + cycles) + delay;
    work_.cycles = std::max(work_.cycles, end);
    forEachUse(id, [&](const Access& access, Tile& tile) {
      if (tile.firstUse == now_) {
        tile.firstStart = start;
        tile.firstEnd = end;
        tile.isReadFirst = tile.isReadFirst || access.reads();
      } else if (tile.secondStart < 0) {
        tile.secondStart = start;
      }
      tile.lastEnd = std::max(tile.lastEnd, end);
      tile.isWritten = tile.isWritten || access.isResult();
      tile.ready = access.isResult() ? std::max(tile.ready, end) : tile.ready;
    });
  }

  /// The vector unit's own tiles mostly take each other's place, so only the largest that is stored counts.
  template <class SlotsOf>
  SpaceBytes bytesOf(SlotsOf&& slotsOf) const {
    SpaceBytes bytes{};
    int64_t largest = 0;
    for (const auto& [buffer, tile] : tiles_)
      if (tile.isOwn && tile.isCommanded)
        bytes[spaceOf(buffer)] += slotsOf(tile) * tile.bytes;
      else if (tile.isOwn && slotsOf(tile) > 0 && vector_.isStored(buffer))
        largest = std::max(largest, tile.bytes);
    bytes[static_cast<size_t>(Space::Rsram)] += largest;
    return bytes;
  }

  SpaceBytes liveAt(size_t statement) const {
    return bytesOf(
        [&](const Tile& tile) { return tile.firstUse <= statement && statement <= tile.lastUse ? 1 : 0; });
  }

  void findPeak() {
    const auto raise = [&](size_t statement, const SpaceBytes& more) {
      const SpaceBytes live = liveAt(statement);
      for (size_t space = 0; space < live.size(); ++space)
        work_.bytes[space] = std::max(work_.bytes[space], live[space] + more[space]);
    };
    for (const auto& [buffer, tile] : tiles_)
      if (tile.isOwn && tile.isCommanded && tile.firstUse != SIZE_MAX)
        raise(tile.firstUse, {});
    for (const Inner& inner : inners_)
      raise(inner.statement, inner.work.bytes);
  }

  /// No wait can stand inside a vector loop.
  double periodWithOneSlot(const Tile& tile) const { return tile.life() + vector_.longestLoop(); }

  SpaceBytes bytesAt(double period) const {
    SpaceBytes bytes = bytesOf([&](const Tile& tile) {
      return periodWithOneSlot(tile) <= period
                 ? 1
                 : std::max<int64_t>(static_cast<int64_t>(std::ceil(tile.life() / std::max(period, 1.0))), 2);
    });
    SpaceBytes scratch{};
    for (const Inner& inner : inners_)
      for (size_t space = 0; space < bytes.size(); ++space)
        scratch[space] =
            std::max(scratch[space], inner.work.bytes[space] * (inner.work.cycles > period ? 2 : 1));
    std::ranges::transform(bytes, scratch, bytes.begin(), std::plus());
    return bytes;
  }

  Forecaster& forecaster_;
  const analysis::Machine& machine_;
  Module& module_;
  const SpaceBytes room_;
  /// The core is the vector unit's engine.
  const size_t core_;
  VectorForecast vector_;
  std::vector<Statement> statements_;
  size_t now_ = 0;
  std::unordered_map<BufferId, Tile> tiles_;
  std::vector<Inner> inners_;
  Work work_;
  Engines free_{};
  /// The cycles of the multiplies that another into the same tile follows.
  double chained_ = 0, lastMultiply_ = 0;
  Ref lastProduct_;
};

Work Forecaster::loopWork(const Op& outer, const SpaceBytes& room) {
  const Op* loop = &outer;
  double trips = tripsOf(outer);
  std::vector<VarId> vars{outer.var};
  while (loop->body.size() == 1 && joinsOuterLoop(module[loop->body[0]])) {
    loop = &module[loop->body[0]];
    trips *= tripsOf(*loop);
    vars.push_back(loop->var);
  }
  const Trip trip(*this, loop->body, room);
  Work work = trip.work();
  const auto [period, bytes] =
      loop->find(AttrKey::Stages) ? std::pair(work.cycles, work.bytes) : trip.pipelined(vars);
  const double steady = std::max(trips - 1, 0.0) * period;
  work.cycles = trips == 0 ? 0 : work.cycles + steady;
  for (double& cycles : work.busy)
    cycles *= trips;
  // Only its first and last trips can overlap the vector loops outside it.
  double& core = work.busy[static_cast<size_t>(machine.target.engineOf(Unit::Vector))];
  core = std::max(core, steady);
  work.bytes = bytes;
  return work;
}

} // namespace

bool isStream(const Module& module, const Op& loop) {
  bool holds = onlyStreams(module, loop.body);
  for (const Operand& bound : loop.inputs)
    module.exprs.forEachVar(bound.scalar,
                            [&](VarId var) { holds = holds && module.exprs[var].kind != Var::Kind::Loaded; });
  return holds;
}

Forecast forecast(const analysis::Machine& machine, Block block, const SpaceBytes& budget) {
  double product = 1, fullness = 0;
  for (const int64_t parameter : kParameters) {
    Forecaster forecaster(machine, block, parameter);
    const Work work = Trip(forecaster, block, budget).work();
    fullness = std::max(fullness, forecaster.bankShare);
    for (size_t space = 0; space < budget.size(); ++space)
      fullness = std::max(fullness, shareOf(work.bytes[space], budget[space]));
    if (!forecaster.usesParameter)
      return {work.cycles, fullness};
    product *= std::max(work.cycles, 1.0);
  }
  return {std::pow(product, 1.0 / kParameters.size()), fullness};
}

} // namespace ptoc::passes
