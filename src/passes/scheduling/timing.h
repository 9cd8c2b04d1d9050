// A quick model of one core and its engines, for comparing schedules.
#pragma once

#include "passes/scheduling/bank_log.h"

namespace ptoc::passes {

/// The step and the branch.
inline constexpr int64_t kLoopInstructions = 2;
/// Keeps sums and products of estimates far from overflow.
inline constexpr int64_t kMostCycles = int64_t{1} << 36;

/// What a statement does to the clock.
struct Timing {
  /// The units that it waits for.
  UnitSet drains = 0;
  /// The cycles for which it holds the core.
  int64_t core = 0;
  /// The work that it leaves running.
  InlineVector<std::pair<Unit, int64_t>, kUnits.size()> leaves;
  BankTraffic banks;
};

/// The banks that a statement uses, two bits for each space.
struct BankBits {
  /// By its multiplies and by its transfers, while it holds the core.
  uint8_t read = 0;
  uint8_t written = 0;
  /// By each of the entries of `Timing::leaves`.
  std::array<uint8_t, kUnits.size()> leaves{};
  /// Whether the multiply that it leaves running is two commands.
  bool hasTwoPasses = false;
};

class Clock {
public:
  explicit Clock(const Target& target) : target_(&target) {}

  int64_t now = 0;

  void drain(UnitSet units) { now = doneAt(units); }
  void sync(UnitSet units) {
    now += target_->scalarCycles;
    drain(units);
  }
  void barrier() { now += target_->scalarCycles + target_->barrierCycles; }
  void wait(UnitSet units, bool meets) {
    if (units != 0)
      sync(units);
    if (meets)
      barrier();
  }
  void run(const Timing& timing) {
    drain(timing.drains);
    now += timing.core;
    for (const auto& [unit, cycles] : timing.leaves) {
      int64_t& free = engineFree(unit);
      done_[static_cast<size_t>(unit)] = free = std::max(free, now) + cycles;
    }
  }
  /// Repeats a steady state of the core and these units for so long.
  void skip(int64_t cycles, UnitSet units) {
    now += cycles;
    for (unsigned left = units; left != 0; left &= left - 1) {
      const int unit = std::countr_zero(left);
      int64_t& free = engineFree(static_cast<Unit>(unit));
      free = std::max(free, done_[unit] += cycles);
    }
  }
  /// Of the core, and of each unit's last command.
  using Times = std::pair<int64_t, std::array<int64_t, kUnits.size()>>;
  Times times() const { return {now, done_}; }
  /// The least and the most that the core or a unit in use has advanced. Over one trip of a loop, these two
  /// bracket its period in the long run.
  std::pair<int64_t, int64_t> gainSince(const Times& earlier) const {
    int64_t least = now - earlier.first;
    int64_t most = least;
    for (size_t unit = 0; unit < done_.size(); ++unit)
      if (const int64_t gain = done_[unit] - earlier.second[unit]; gain != 0) {
        least = std::min(least, gain);
        most = std::max(most, gain);
      }
    return {least, most};
  }
  int64_t doneAt(Unit unit) const { return done_[static_cast<size_t>(unit)]; }
  /// When a wait for these units would end.
  int64_t doneAt(UnitSet units) const {
    int64_t time = now;
    for (unsigned left = units; left != 0; left &= left - 1)
      time = std::max(time, done_[std::countr_zero(left)]);
    return time;
  }
  std::span<const int64_t> doneTimes() const { return done_; }

protected:
  int64_t& engineFree(Unit unit) { return engineFree_[static_cast<size_t>(target_->engineOf(unit))]; }

  std::array<int64_t, kUnits.size()> done_{};

private:
  const Target* target_;
  std::array<int64_t, kUnits.size()> engineFree_{};
};

/// Times statements as they stand, with a wait just before each conflict.
class Estimator {
public:
  explicit Estimator(const analysis::Machine& machine)
      : machine_(machine), module_(machine.module), target_(machine.target) {}

  Timing timingOf(ir::Block block);
  const Timing& statementTiming(ir::OpId id);
  /// Of the whole loop, with all its work done.
  int64_t loopCycles(const ir::Op& loop, int64_t trips);

private:
  class Run;

  Timing freshTiming(ir::OpId id);
  Timing loopTiming(const ir::Op& loop, int64_t trips);

  const analysis::Machine& machine_;
  ir::Module& module_;
  const Target& target_;
  std::unordered_map<ir::OpId, Timing> known_;
};

/// Whether the loop is the steady state of a pipeline.
inline bool isPipeline(const ir::Module& module, const ir::Op& loop) {
  return module.intAttr(loop, ir::AttrKey::Stages) == 1 &&
         std::any_of(loop.body.begin(), loop.body.end(),
                     [&](ir::OpId id) { return module[id].find(ir::AttrKey::Hint); });
}
bool usesVar(const ir::Module& module, ir::OpId statement, ir::VarId var);
/// Whether the op is an `if` for the few blocks at the edge of a shard, where no transfer pads: it fills
/// them, or stages those that would else go straight.
bool padsEdge(const ir::Module& module, ir::OpId id, const Target& target);
/// The loop's start, as far as any trip can tell. It is bounded by the loop's end where that shows that
/// counting from it cannot wrap, as the range of the loop's own variable did.
ir::ExprId boundedStart(ir::Module& module, const ir::Op& loop);
/// The trip count, or a guess at a run-time one.
int64_t likelyTrips(ir::Module& module, const ir::Op& loop);

} // namespace ptoc::passes
