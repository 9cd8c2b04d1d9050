// Counts cycles: engines and their queues, shared links, the profile by line and the trace.
#pragma once

#include "ptoc/sim/simulator.h"
#include "sim/core.h"
#include "sim/ranges.h"

namespace ptoc::sim {

struct Delivery {
  int64_t bytes = 0;
  /// Empty unless it is a multicast.
  CoreSet receivers = 0;
};

/// Each call is about the instruction at `core.site`, whose own scalar cycles are already in `core.time`.
class Timeline {
public:
  Timeline(const Program& program, const Options& options);

  bool sharesLinks() const { return sharesLinks_; }
  void countExecution(uint32_t instruction) { ++profile_[instruction].executed; }

  void issueTransfer(Core& core, const Route& route, Delivery delivery);
  void issueMultiply(Core& core, int64_t cycles);
  void runVectorLoop(Core& core, int64_t cycles);
  void sync(Core& core, UnitSet units);
  void stallUntil(Core& core, int64_t time);

  /// When the work that was given last starts.
  int64_t workStart() const { return work_.begin; }
  /// Records that this work touches `span` of a core's SRAM.
  void traceAccess(uint32_t site, int owner, Space space, Range span, bool write) {
    if (trace_ && owner == report_.trace.accessCore)
      addAccess(site, space, span, write);
  }

  Report finish(std::span<const Core> cores);

private:
  struct Engine {
    int64_t freeAt = 0;
    /// When each of the last commands ends, as a ring as long as the queue.
    std::vector<int64_t> ends;
    size_t issued = 0;
  };
  struct Units {
    std::array<Engine, kUnits.size()> engines;
    std::array<int64_t, kUnits.size()> doneAt{}, busy{};
  };

  /// Waits for room in the unit's queue, and returns when the engine can start.
  int64_t enqueue(Core& core, Unit unit);
  void occupy(Core& core, Unit unit, Range work, Delivery delivery = {});
  /// Returns when the link has carried `cycles` of data that were ready at `from`.
  int64_t reserveLink(const Core& core, Transfer kind, int64_t from, int64_t cycles);
  LineProfile& profileOf(const Core& core) { return profile_[code_.sites[core.site].instruction]; }
  bool inWindow(Range time) const { return time.begin < trace_->to && time.end > trace_->from; }
  void addEvent(const Core& core, std::optional<Unit> unit, Range time, Delivery delivery);
  void addAccess(uint32_t site, Space space, Range span, bool write);
  void limitTrace();
  void countKind(const Instruction& instruction, int64_t executed);

  const Code& code_;
  const Target& target_;
  bool sharesLinks_;
  std::optional<TraceOptions> trace_;
  std::vector<Units> units_;
  /// The cycles in which each row's link, then each column's, is taken.
  std::vector<RangeSet> links_;
  std::vector<LineProfile> profile_;
  Range work_;
  Report report_;
};

} // namespace ptoc::sim
