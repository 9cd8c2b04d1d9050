// The race detector; races.h has the argument.
#include "sim/races.h"

#include "ptoc/support/bits.h"

#include "sim/trap.h"

namespace ptoc::sim {

RaceDetector::RaceDetector(int cores)
    : cores_(cores), known_(cores * cores), shadows_(cores * kSpaces), usingDram_(cores) {}

RaceDetector::Shadow& RaceDetector::shadowOf(int core, Space space) {
  return shadows_[core * kSpaces + static_cast<size_t>(space)];
}

RaceDetector::Shadow::Cursor RaceDetector::splitAt(Shadow& shadow, Shadow::Cursor hint, int64_t address) {
  const auto next = shadow.above(hint, address - 1);
  return next->key == address ? next : shadow.insert(next, address, next.previous()->value);
}

bool RaceDetector::ordered(Actor earlier, Epoch epoch, Actor later) {
  if (epoch <= known(later.core, earlier.core)[earlier.agent])
    return true;
  const bool bothVector = earlier.agent == agentOf(Unit::Vector) && later.agent == earlier.agent;
  return earlier.core == later.core && (earlier.agent == kScalarAgent || bothVector);
}

RaceDetector::Epoch RaceDetector::begin(Actor actor, Space space) {
  if (space == Space::Dram)
    usingDram_[actor.core] |= bitOf(static_cast<Unit>(actor.agent));
  return known(actor.core, actor.core)[actor.agent] + 1;
}

std::optional<Conflict> RaceDetector::read(Actor actor, Space space, RangeSpan ranges) {
  Shadow& shadow = shadowOf(actor.core, space);
  const Epoch epoch = begin(actor, space);
  auto segment = shadow.begin();
  for (const Range range : ranges)
    for (segment = splitAt(shadow, segment, range.begin); segment->key < range.end;) {
      auto next = segment.next();
      if (next->key > range.end) {
        next = shadow.insert(next, range.end, segment->value);
        segment = next.previous();
      }
      History& history = segment->value;
      if (!ordered(history.writer, history.writeEpoch, actor))
        return Conflict{{segment->key, next->key}, history.writer, true};
      history.readers |= 1U << actor.agent;
      history.reads[actor.agent] = {epoch, actor.site};
      segment = next;
    }
  return std::nullopt;
}

std::optional<Conflict> RaceDetector::write(Actor actor, int owner, Space space, RangeSpan ranges) {
  Shadow& shadow = shadowOf(owner, space);
  const Epoch epoch = begin(actor, space);
  auto segment = shadow.begin();
  for (const Range range : ranges) {
    const auto first = splitAt(shadow, segment, range.begin);
    for (segment = first; segment->key < range.end; segment = segment.next()) {
      const History& history = segment->value;
      const auto bytes = [&] { return Range{segment->key, std::min(segment.next()->key, range.end)}; };
      for (const int agent : Bits(history.readers)) {
        const Actor reader{history.reads[agent].site, static_cast<uint8_t>(owner), static_cast<Agent>(agent)};
        if (!ordered(reader, history.reads[agent].epoch, actor))
          return Conflict{bytes(), reader, false};
      }
      if (!ordered(history.writer, history.writeEpoch, actor))
        return Conflict{bytes(), history.writer, true};
    }
    const History beyond = segment.previous()->value;
    first->value = {.writeEpoch = epoch, .writer = actor};
    segment = shadow.erase(first.next(), segment);
    if (segment->key > range.end)
      segment = shadow.insert(segment, range.end, beyond);
  }
  return std::nullopt;
}

void RaceDetector::endEpoch(int core, Agent agent) {
  if (++known(core, core)[agent] == UINT32_MAX)
    trap(Diag::StepLimit, "the core has run more waits than the simulator can count");
}

void RaceDetector::sync(int core, UnitSet units) {
  for (const int unit : Bits(units))
    endEpoch(core, static_cast<Agent>(unit));
  // No other core reaches this DRAM, so once nothing is in flight its history can never matter again.
  if (usingDram_[core] != 0 && (usingDram_[core] & ~units) == 0)
    shadowOf(core, Space::Dram) = Shadow();
  usingDram_[core] &= ~units;
}

void RaceDetector::barrier(CoreSet members) {
  std::array<Epochs, Mesh::kMaxCores> pooled;
  std::fill_n(pooled.begin(), cores_, Epochs{});
  for (const int core : Bits(members)) {
    endEpoch(core, kScalarAgent);
    for (int about = 0; about < cores_; ++about)
      for (size_t agent = 0; agent < pooled[about].size(); ++agent)
        pooled[about][agent] = std::max(pooled[about][agent], known(core, about)[agent]);
  }
  for (const int core : Bits(members))
    std::copy_n(pooled.begin(), cores_, &known(core, 0));
}

void RaceDetector::forEachWriter(int core, Space space, RangeSpan ranges,
                                 const std::function<void(Range, const Actor&)>& visit) {
  Shadow& shadow = shadowOf(core, space);
  auto segment = shadow.begin();
  for (const Range range : ranges)
    for (segment = shadow.above(segment, range.begin).previous(); segment->key < range.end;
         segment = segment.next())
      if (segment->value.writeEpoch != 0)
        visit({std::max(segment->key, range.begin), std::min(segment.next()->key, range.end)},
              segment->value.writer);
}

} // namespace ptoc::sim
