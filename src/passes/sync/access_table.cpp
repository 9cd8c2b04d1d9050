// The accesses of each op, with their bytes and their exposure to multicasts.
#include "passes/sync/access_table.h"

#include "ptoc/analysis/storage.h"

namespace ptoc::passes {

using namespace ir;

namespace {

/// A multicast's subscripts are its sender's. Where they differ from a receiver's, they may be any that they
/// can be.
std::span<const Sub> landingBox(Module& module, Ref dest, Direction line) {
  Exprs& exprs = module.exprs;
  analysis::Box box = analysis::boxOf(dest);
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const Expr& start = exprs[box[axis].start];
    const Expr& length = exprs[box[axis].length];
    if (isUniform(start.varies | length.varies, line))
      continue;
    const auto inside = [&](int64_t index) {
      return std::clamp<int64_t>(index, 0, module[dest.buffer].shape[axis]);
    };
    const int64_t end = inside(inside(start.range.hi) + inside(length.range.hi));
    box[axis] = {Sub::Kind::Range, exprs.integer(inside(start.range.lo)),
                 exprs.integer(end - inside(start.range.lo))};
  }
  return module.keep(box);
}

} // namespace

void appendAccesses(Module& module, const Target& target, OpId id, std::vector<Access>& accesses) {
  const Op& op = module[id];
  const std::optional<Unit> unit = analysis::unitOf(module, target, op);
  const auto add = [&](Ref ref, bool writes) {
    const Buffer& buffer = module[ref.buffer];
    if (buffer.space == Space::Reg ||
        (buffer.isTensor() && module.signature.tensors[buffer.tensor].intent == Intent::In))
      return;
    Access access{.op = id, .buffer = ref.buffer, .box = ref.subs, .space = *buffer.space, .writes = writes};
    access.unit = unit ? bitOf(*unit) : 0;
    if (buffer.address) {
      access.firstByte = *buffer.address;
      access.endByte = access.firstByte + analysis::storageOf(buffer, target).bytes;
    }
    if (writes && op.kind == OpKind::Mcast) {
      access.remote = module.wordAttr<Direction>(op, AttrKey::Dir);
      access.cores = analysis::participants(module, op);
      access.box = landingBox(module, ref, *access.remote);
    }
    if (!access.remote || access.cores != 0)
      accesses.push_back(access);
  };
  for (const Operand& input : op.inputs)
    if (input.ref)
      add(input.ref, false);
  if (op.dest)
    add(op.dest, true);
}

AccessTable::AccessTable(Module& module, const Target& target) : module_(module), target_(target) {
  accesses_.reserve(module.ops.size());
  collect(module.body);
  findExposure(Direction::Horizontal);
  findExposure(Direction::Vertical);
}

void AccessTable::collect(Block block) {
  for (const OpId id : block) {
    const Op& op = module_[id];
    const auto first = static_cast<uint32_t>(accesses_.size());
    appendAccesses(module_, target_, id, accesses_);
    collect(op.body);
    collect(op.orElse);
    if (op.kind != OpKind::For && op.kind != OpKind::If)
      ranges_[id] = {first, accesses_.size() - first};
  }
}

void AccessTable::findExposure(Direction line) {
  // Sorted by space and first byte, each with the furthest end so far in its space.
  std::vector<std::tuple<Space, int64_t, int64_t>> landings;
  SideTable<Buffer, uint8_t> isDestination;
  CoreSet cores = 0;
  for (const Access& access : accesses_)
    if (access.remote == line) {
      landings.emplace_back(access.space, access.firstByte, access.endByte);
      isDestination[access.buffer] = 1;
      cores |= access.cores;
    }
  if (landings.empty())
    return;
  std::sort(landings.begin(), landings.end());
  for (size_t i = 1; i < landings.size(); ++i)
    if (std::get<0>(landings[i]) == std::get<0>(landings[i - 1]))
      std::get<2>(landings[i]) = std::max(std::get<2>(landings[i]), std::get<2>(landings[i - 1]));

  for (Access& access : accesses_) {
    const auto after = std::lower_bound(landings.begin(), landings.end(),
                                        std::tuple(access.space, access.endByte, int64_t{0}));
    const bool sharesBytes = after != landings.begin() && std::get<0>(after[-1]) == access.space &&
                             std::get<2>(after[-1]) > access.firstByte;
    if (sharesBytes || isDestination[access.buffer] != 0)
      access.exposedTo[static_cast<size_t>(line)] = cores;
  }
}

} // namespace ptoc::passes
