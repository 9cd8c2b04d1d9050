// The clock of the search for schedules, which spends most of its time here, so all of it is inline.
#pragma once

#include "passes/scheduling/timing.h"

#include <utility>

namespace ptoc::passes {

/// A clock under which no transfer into a bank overlaps a multiply that reads it.
class BankedClock : public Clock {
public:
  using Clock::Clock;
  using Clock::run;

  void run(const Timing& timing, const BankBits& banks);

private:
  /// From the first to the last of the commands of one kind that are to use a bank.
  struct Hold {
    int64_t start = 0;
    int64_t end = 0;
    Unit unit = Unit::Tc;
  };

  int64_t startOf(int64_t ready, int64_t cycles, unsigned banks, bool isRead);
  void delay(Unit unit, int64_t cycles);
  Hold& holdOf(unsigned banks, bool isRead) { return holds_[std::countr_zero(banks)][isRead ? 1 : 0]; }

  std::array<std::array<Hold, 2>, 2 * kSramSpaces.size()> holds_{};
  /// When the first pass of the last multiply ends, and when its second starts.
  int64_t pause_ = 0;
  int64_t resume_ = 0;
};

inline void BankedClock::run(const Timing& timing, const BankBits& banks) {
  drain(timing.drains);
  for (unsigned left = banks.read; left != 0; left &= left - 1)
    now = std::max(now, holdOf(left, false).end);
  for (unsigned left = banks.written; left != 0; left &= left - 1)
    now = std::max(now, holdOf(left, true).end);
  now += timing.core;
  for (size_t i = 0; i < timing.leaves.size(); ++i) {
    const auto [unit, cycles] = timing.leaves[i];
    const bool isRead = unit == Unit::Tc;
    const int64_t start = startOf(std::max(engineFree(unit), now), cycles, banks.leaves[i], isRead);
    const int64_t end = done_[static_cast<size_t>(unit)] = engineFree(unit) = start + cycles;
    if (isRead)
      pause_ = resume_ = banks.hasTwoPasses ? start + cycles / 2 : 0;
    for (unsigned left = banks.leaves[i]; left != 0; left &= left - 1) {
      Hold& own = holdOf(left, isRead);
      own = {own.end > now ? own.start : start, end, unit};
    }
  }
}

/// The earliest to be ready goes first, so a command may delay one that was issued before it.
inline int64_t BankedClock::startOf(int64_t ready, int64_t cycles, unsigned banks, bool isRead) {
  int64_t start = ready;
  for (unsigned left = banks; left != 0; left &= left - 1) {
    const Hold& rival = holdOf(left, !isRead);
    if (rival.start > ready || rival.end <= ready)
      continue;
    const bool getsBetweenPasses = !isRead && ready < pause_ && rival.end == doneAt(Unit::Tc);
    start = std::max(start, getsBetweenPasses ? pause_ : rival.end);
    if (getsBetweenPasses && start + cycles > resume_)
      delay(Unit::Tc, start + cycles - std::exchange(resume_, start + cycles));
  }
  for (unsigned left = banks; left != 0; left &= left - 1)
    if (Hold& rival = holdOf(left, !isRead); rival.start > ready && rival.start < start + cycles)
      delay(rival.unit, start + cycles - std::exchange(rival.start, start + cycles));
  return start;
}

/// Puts off the end of the unit's last command.
inline void BankedClock::delay(Unit unit, int64_t cycles) {
  int64_t& done = done_[static_cast<size_t>(unit)];
  for (std::array<Hold, 2>& bank : holds_)
    for (Hold& hold : bank)
      hold.end += hold.unit == unit && hold.end == done ? cycles : 0;
  done += cycles;
  engineFree(unit) += cycles;
}

} // namespace ptoc::passes
