// Each tile is inside its memory, and shares no byte with another that is live.
#include "checker/proofs.h"

#include <fmt/core.h>

namespace ptoc::checker {

using namespace ir;

namespace {

/// From a tile's first use to its last, on a clock that ticks for each statement and for each end of a loop.
struct Life {
  BufferId tile;
  /// The number of loops around its `alloc`.
  size_t depth = 0;
  int64_t birth = INT64_MAX;
  int64_t death = -1;
  SourceLoc firstUse, lastUse;
};

class Lives {
public:
  explicit Lives(const Module& module) : module_(module) { visit(module.body); }

  std::vector<Life> all;
  /// Whether a vector loop runs at each tick.
  std::vector<bool> isVectorLoop;

private:
  int64_t tick(bool isVector) {
    isVectorLoop.push_back(isVector);
    return std::ssize(isVectorLoop) - 1;
  }

  void visit(Block block) {
    for (const OpId id : block) {
      const Op& op = module_[id];
      if (op.kind == OpKind::For) {
        visitLoop(op);
      } else if (op.kind == OpKind::If) {
        visit(op.body);
        visit(op.orElse);
      } else {
        const int64_t now = tick(isVectorOp(op.kind));
        walk(module_, Block(&id, 1), [&](OpId inner) { visitOp(module_[inner], now); });
      }
    }
  }

  /// A tile from outside a loop may carry a value from any trip to any later one.
  void visitLoop(const Op& loop) {
    const int64_t start = tick(false);
    carried_.emplace_back();
    visit(loop.body);
    const int64_t end = tick(false);
    for (const size_t index : carried_.back()) {
      all[index].birth = std::min(all[index].birth, start);
      all[index].death = end;
    }
    carried_.pop_back();
  }

  void visitOp(const Op& op, int64_t now) {
    if (op.kind == OpKind::Alloc && module_[op.buffer].space != Space::Reg) {
      indexOf_[op.buffer] = all.size();
      all.push_back({op.buffer, carried_.size()});
    }
    forEachRef(op, [&](Ref ref) {
      const std::optional<size_t> index = indexOf_[ref.buffer];
      if (!index)
        return;
      Life& life = all[*index];
      life.firstUse = life.death < 0 ? op.loc : life.firstUse;
      life.lastUse = op.loc;
      life.birth = std::min(life.birth, now);
      life.death = now;
      if (life.depth < carried_.size())
        carried_[life.depth].push_back(*index);
    });
  }

  const Module& module_;
  SideTable<Buffer, std::optional<size_t>> indexOf_;
  /// For each open loop, the tiles that it uses and that were declared just outside it.
  std::vector<std::vector<size_t>> carried_;
};

void checkBounds(const Buffer& tile, int64_t bytes, const Memory& memory, Findings& findings) {
  if (*tile.address % memory.alignment != 0)
    findings.error(tile.loc, fmt::format("%{} is at {}, which is not a multiple of {}'s alignment, {}",
                                         tile.name, *tile.address, nameOf(*tile.space), memory.alignment));
  if (*tile.address > memory.bytes - bytes)
    findings.error(tile.loc, fmt::format("%{} takes {} bytes from {}, but {} ends at {}", tile.name, bytes,
                                         *tile.address, nameOf(*tile.space), memory.bytes));
}

void reportOverlap(const Module& module, const Life& old, const Life& born, Findings& findings) {
  const Buffer& first = module[old.tile];
  const Buffer& second = module[born.tile];
  findings.error(born.firstUse,
                 fmt::format("%{} (at {}) and %{} (at {}) overlap in {} while both are live", second.name,
                             *second.address, first.name, *first.address, nameOf(*first.space)),
                 {{old.lastUse, fmt::format("%{} is used here", first.name)}});
}

} // namespace

bool checkFinished(const Module& module, const Target& target, Findings& findings) {
  const auto isPlaced = [&](const Buffer& tile) {
    return tile.space == Space::Reg || (tile.space && tile.layout && tile.address >= 0 &&
                                        tile.address <= INT64_MAX / 2 && tile.space != Space::Dram);
  };
  walk(module, module.body, [&](OpId id) {
    const Op& op = module[id];
    if (op.kind == OpKind::Alloc && !isPlaced(module[op.buffer]))
      findings.error(op.loc, fmt::format("%{} has no place in SRAM", module[op.buffer].name));
    else if (info(op.kind).level == Level::Source)
      findings.error(op.loc, fmt::format("the machine has no '{}'", info(op.kind).name));
    else if (info(op.kind).opClass == OpClass::Transfer && findings.diagnostics.empty() &&
             !findRoute(module, target, op))
      findings.error(op.loc, fmt::format("the machine has no route for this {}", info(op.kind).name));
  });
  return findings.diagnostics.empty();
}

void checkPlacement(const Module& module, const Target& target, const Geometry& geometry,
                    Findings& findings) {
  Lives lives(module);
  std::stable_sort(lives.all.begin(), lives.all.end(), [](const Life& a, const Life& b) {
    return std::pair(a.birth, a.death) < std::pair(b.birth, b.death);
  });
  // The latest owners of each space's bytes, by where each ends. They never overlap.
  std::map<std::pair<Space, int64_t>, const Life*> owners;
  for (const Life& life : lives.all) {
    const Buffer& tile = module[life.tile];
    const int64_t bytes = geometry.bytesOf(life.tile);
    checkBounds(tile, bytes, target.memory(*tile.space), findings);
    if (life.death < 0 || bytes == 0)
      continue;
    auto owner = owners.upper_bound({*tile.space, *tile.address});
    for (; owner != owners.end(); owner = owners.erase(owner)) {
      const Life& old = *owner->second;
      if (owner->first.first != tile.space || module[old.tile].address >= *tile.address + bytes)
        break;
      // A vector loop may hand over the same bytes. That it does so in step is for `checkSingleOps` to prove.
      const bool handsOver = old.death == life.birth && lives.isVectorLoop[life.birth] &&
                             old.birth < life.birth && module[old.tile].address == tile.address &&
                             geometry.bytesOf(old.tile) == bytes;
      if (old.death >= life.birth && !handsOver)
        reportOverlap(module, old, life, findings);
    }
    owners.emplace(std::pair(*tile.space, *tile.address + bytes), &life);
  }
}

} // namespace ptoc::checker
