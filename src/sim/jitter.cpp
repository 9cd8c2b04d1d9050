// The hostile mode.
#include "ptoc/support/bits.h"
#include "sim/machine.h"

namespace ptoc::sim {
namespace {

/// Bounds the memory of a program that never waits.
constexpr size_t kMaxHeld = 64;
constexpr uint64_t kMaxDelay = 256;

} // namespace

void Jitter::hold(int core, Unit unit, std::function<void()> effect) {
  held_[core].push_back({unit, std::move(effect)});
  if (held_[core].size() > kMaxHeld)
    landOne(held_[core], kAllUnits);
}

void Jitter::landOne(std::vector<Held>& held, UnitSet units) {
  Held& chosen = held[random_.below(held.size())];
  if ((bitOf(chosen.unit) & units) == 0)
    return;
  chosen.effect();
  std::swap(chosen, held.back());
  held.pop_back();
}

void Jitter::disturb(Core& core) {
  if (random_.below(4) == 0)
    core.time += static_cast<int64_t>(random_.below(kMaxDelay));
  if (std::vector<Held>& held = held_[random_.below(held_.size())]; !held.empty() && random_.below(4) == 0)
    landOne(held, kAllUnits);
}

void Jitter::land(int core, UnitSet units) {
  std::vector<Held>& held = held_[core];
  while (std::any_of(held.begin(), held.end(),
                     [&](const Held& each) { return (bitOf(each.unit) & units) != 0; }))
    landOne(held, units);
}

int Jitter::pick(CoreSet cores) {
  Bits chosen(cores);
  for (uint64_t skip = random_.below(std::popcount(cores)); skip > 0; --skip)
    ++chosen;
  return *chosen;
}

} // namespace ptoc::sim
