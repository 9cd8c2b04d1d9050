// The footprints of each op, and the exposure of each buffer to multicasts.
#include "passes/sync/footprint_table.h"

namespace ptoc::passes {

using namespace ir;

FootprintTable::FootprintTable(const analysis::Machine& machine) : module_(machine.module) {
  footprints_.reserve(size_t{2} * machine.module.ops.size());
  ranges_.reserve(machine.module.ops.size());
  collect(machine, machine.module.body);
  findExposure(Direction::Horizontal);
  findExposure(Direction::Vertical);
}

void FootprintTable::collect(const analysis::Machine& machine, Block block) {
  for (const OpId id : block) {
    const Op& op = machine.module[id];
    const auto first = static_cast<uint32_t>(footprints_.size());
    if (op.kind == OpKind::Alloc)
      continue;
    machine.addFootprints(id, footprints_);
    collect(machine, op.body);
    collect(machine, op.orElse);
    ranges_[id] = {first, static_cast<uint32_t>(footprints_.size()) - first,
                   op.kind == OpKind::For || op.kind == OpKind::If};
  }
}

std::span<const Footprint> FootprintTable::inside(OpId id) {
  // A deep nest repeats a few footprints at every level. Looking further back would take quadratic time.
  constexpr size_t kRecent = 8;
  const auto [entry, isNew] = insides_.try_emplace(id);
  std::vector<Footprint>& list = entry->second;
  if (!isNew)
    return list;
  for (const Block block : {module_[id].body, module_[id].orElse})
    for (const OpId inner : block)
      for (const Footprint& footprint : ranges_[inner].isControl ? inside(inner) : of(inner))
        if (std::none_of(list.end() - std::min(list.size(), kRecent), list.end(),
                         [&](const Footprint& known) { return sameTouch(known, footprint); }))
          list.push_back(footprint);
  return list;
}

void FootprintTable::findExposure(Direction line) {
  // Sorted by space and first byte, each with the furthest end so far in its space.
  std::vector<std::tuple<Space, int64_t, int64_t>> landings;
  SideTable<Buffer, uint8_t> isDestination;
  CoreSet cores = 0;
  for (const Footprint& footprint : footprints_)
    if (footprint.remote == line) {
      landings.emplace_back(footprint.space, footprint.firstByte, footprint.endByte);
      isDestination[footprint.buffer] = 1;
      cores |= footprint.cores;
    }
  if (landings.empty())
    return;
  std::sort(landings.begin(), landings.end());
  for (size_t i = 1; i < landings.size(); ++i)
    if (std::get<0>(landings[i]) == std::get<0>(landings[i - 1]))
      std::get<2>(landings[i]) = std::max(std::get<2>(landings[i]), std::get<2>(landings[i - 1]));

  for (const Footprint& footprint : footprints_) {
    const auto after = std::lower_bound(landings.begin(), landings.end(),
                                        std::tuple(footprint.space, footprint.endByte, int64_t{0}));
    const bool sharesBytes = after != landings.begin() && std::get<0>(after[-1]) == footprint.space &&
                             std::get<2>(after[-1]) > footprint.firstByte;
    if (sharesBytes || isDestination[footprint.buffer] != 0)
      exposures_[footprint.buffer][static_cast<size_t>(line)] = cores;
  }
}

} // namespace ptoc::passes
