// One run of a program: the state that all instructions share, and the checks on each access.
#pragma once

#include "ptoc/support/random.h"
#include "ptoc/support/workers.h"
#include "sim/demand.h"
#include "sim/memories.h"
#include "sim/races.h"
#include "sim/timeline.h"
#include "sim/trap.h"

namespace ptoc::sim {

/// What counts as a step besides an instruction, so that the step limit bounds the host's time.
inline constexpr int64_t kStepsPerAccess = 16;
inline constexpr int64_t kLaneOperationsPerStep = 256;
inline constexpr int64_t kMultiplyAddsPerStep = 4096;

/// The hostile mode: holds commands back and lands each at a random moment before the wait that covers it.
class Jitter {
public:
  Jitter(uint64_t seed, int cores) : random_(seed), held_(cores) {}

  void hold(int core, Unit unit, std::function<void()> effect);
  /// Perhaps delays this core, and perhaps lands a command of any core.
  void disturb(Core& core);
  /// Lands all that the core has issued to these units.
  void land(int core, UnitSet units);
  int pick(CoreSet cores);

private:
  struct Held {
    Unit unit;
    std::function<void()> effect;
  };

  void landOne(std::vector<Held>& held, UnitSet units);

  SplitMix random_;
  std::vector<std::vector<Held>> held_;
};

struct Machine {
  Machine(const Program& program, const Launch& launch, const Options& options, Demand& demand);

  /// Refuses the run once it passes the step limit.
  void charge(int64_t count) {
    steps += count;
    if (steps > options.maxSteps)
      refuseSteps();
  }
  [[noreturn]] void refuseSteps() const;

  /// Whether the instruction that `core` is at must work out its values.
  bool computes(const Core& core) const { return demand.needs(code.sites[core.site].instruction); }

  /// Resolves the elements `start` to `start + shape` of a box, and checks their bounds.
  void resolve(const Core& core, Operand& operand, const BoxOperand& box, DType dtype, const Shape& shape,
               bool write, const Index& start = {});
  /// Each checks for races, and records the access.
  void read(const Core& core, Agent agent, const Operand& operand);
  void write(const Core& core, Agent agent, int owner, const Operand& operand);
  /// Records that the instruction's result depends on these bytes.
  void dependOn(const Core& core, const Operand& operand);
  void requireDefined(const Core& core, const Operand& operand);
  /// Checks a read against the blocks of multiplies. A read that only `carries` bytes elsewhere never traps.
  void checkBlocks(const Core& core, Agent agent, const Operand& operand, bool carries = false);
  /// What a message adds if the line at `site` is the scalar core's, but counts as the vector unit's.
  std::string_view scalarRuleAt(uint32_t site) const;
  /// What a message adds if these undefined bytes look like the rows that a multiply left out.
  std::string_view passRuleAt(int core, Space space, Range bytes);
  void noteNan(int core, uint32_t site, int64_t cycle);

  const Program& program;
  const Code& code;
  const Target& target;
  const Launch& launch;
  const Options& options;
  const Kernels& kernels;
  Demand& demand;
  Memories memories;
  RaceDetector races;
  Timeline timeline;
  Workers workers{launch.threads};
  std::optional<Jitter> jitter;
  std::optional<FirstNan> firstNan;
  int64_t steps = 0;
};

} // namespace ptoc::sim
