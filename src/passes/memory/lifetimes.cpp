// When each tile is live.
#include "passes/memory/lifetimes.h"

#include "ptoc/analysis/storage.h"

#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

class LifetimeFinder {
public:
  LifetimeFinder(const analysis::Machine& machine, const WaitPlan* waits)
      : machine_(machine), module_(machine.module), target_(machine.target), waits_(waits) {}

  Lifetimes run() {
    result_.tiles.reserve(module_.buffers.size());
    visit(module_.body);
    for (const std::vector<size_t>& open : open_)
      for (const size_t tile : open)
        cover(tile, now());
    if (!branches_.empty())
      findHoles();
    std::erase_if(result_.tiles,
                  [](const Lifetime& lifetime) { return lifetime.item.lower >= lifetime.item.upper; });
    return std::move(result_);
  }

private:
  /// Uses that await a `sync` of each unit, then a barrier along a row or a column.
  static constexpr size_t kWaitKinds = kUnits.size() + 2;
  using Marks = std::array<size_t, kWaitKinds>;

  struct Loop {
    int64_t start = 0;
    /// The tiles that are live on every trip.
    std::vector<size_t> throughout;
  };
  /// An `if` with two arms: the ticks at which each arm starts, and the tick after both.
  struct Branch {
    int64_t first = 0, second = 0, end = 0;
    size_t parent = SIZE_MAX;
  };
  struct Use {
    size_t tile = 0;
    int64_t tick = 0;
    /// The innermost round it.
    size_t branch = SIZE_MAX;

    bool operator<(const Use& other) const { return tick < other.tick; }
  };
  struct Declared {
    size_t index = 0;
    size_t depth = 0;
  };

  int64_t now() const { return static_cast<int64_t>(result_.clock.size()); }

  void cover(size_t tile, int64_t tick) {
    packing::Item& item = result_.tiles[tile].item;
    item.lower = std::min(item.lower, tick);
    item.upper = std::max(item.upper, tick + 1);
    if (!waits_)
      uses_.push_back({tile, tick, branch_});
  }

  void findHoles() {
    std::vector<std::vector<Use>> byTile(result_.tiles.size());
    for (const Use& use : uses_)
      byTile[use.tile].push_back(use);
    for (size_t tile = 0; tile < byTile.size(); ++tile)
      findHoles(result_.tiles[tile], byTile[tile]);
  }

  /// The clock runs through one arm of an `if` and then the other, but only one arm runs. So a tile whose
  /// life crosses from the first arm into the second is dead for a while in the first if it dies in the
  /// second, and in the second if it was born in the first:
  ///
  ///   fill -> %t                 if c {
  ///   if c {                       fill -> %t
  ///     ...       a hole         } else {
  ///   } else {                     ...         a hole
  ///     exp %t                     fill -> %t
  ///   }                          }
  void findHoles(Lifetime& lifetime, std::vector<Use>& uses) const {
    if (uses.empty())
      return;
    std::sort(uses.begin(), uses.end());
    const auto forEachCrossed = [&](const Use& use, auto visit) {
      for (size_t i = use.branch; i != SIZE_MAX; i = branches_[i].parent)
        if (const Branch& branch = branches_[i];
            uses.front().tick < branch.second && uses.back().tick >= branch.second)
          visit(branch, std::lower_bound(uses.begin(), uses.end(), Use{.tick = branch.second}));
    };
    const auto addHole = [&](int64_t start, int64_t end) {
      if (start < end)
        lifetime.holes.emplace_back(start, end);
    };
    forEachCrossed(uses.front(), [&](const Branch& branch, auto nextUse) {
      addHole(branch.second, std::min(nextUse->tick, branch.end));
    });
    forEachCrossed(uses.back(), [&](const Branch& branch, auto nextUse) {
      addHole(std::max(std::prev(nextUse)->tick + 1, branch.first), branch.second);
    });
    std::sort(lifetime.holes.begin(), lifetime.holes.end());
  }

  void declare(BufferId id) {
    const Buffer& tile = module_[id];
    declared_[id] = {result_.tiles.size(), loops_.size()};
    const analysis::Storage storage = analysis::storageOf(tile, target_);
    result_.tiles.push_back(
        {id, *tile.space, {{INT64_MAX, 0, storage.bytes, storage.alignment}, machine_.banksOf(tile)}});
  }

  void use(const Op& op, Ref ref) {
    const Buffer& buffer = module_[ref.buffer];
    if (buffer.isTensor() || buffer.space == Space::Reg)
      return;
    const auto [tile, depth] = declared_[ref.buffer];
    cover(tile, now());
    if (depth < loops_.size())
      loops_[depth].throughout.push_back(tile);
    int& loopDepth = result_.tiles[tile].loopDepth;
    loopDepth = std::max(loopDepth, static_cast<int>(loops_.size()));
    if (!waits_)
      return;
    if (const std::optional<Unit> unit = machine_.pendingOn(op))
      open_[static_cast<size_t>(*unit)].push_back(tile);
    if (op.kind == OpKind::Mcast && ref.buffer == op.dest.buffer) {
      const auto line = module_.wordAttr<size_t>(op, AttrKey::Dir);
      linkOf_[line] = *machine_.unitOf(op);
      open_[kUnits.size() + line].push_back(tile);
      cover(tile, lastBarrier_[line]);
      for (Loop& loop : loops_)
        if (loop.start >= lastBarrier_[line])
          loop.throughout.push_back(tile);
    }
  }

  /// A wait inside a block ends only the uses that began there, since the block may be skipped.
  void wait(const Waits& waits, const Marks& marks) {
    const auto close = [&](size_t kind) {
      for (; open_[kind].size() > marks[kind]; open_[kind].pop_back())
        cover(open_[kind].back(), now() - 1);
    };
    for (const Unit unit : kUnits)
      if ((waits.units & bitOf(unit)) != 0)
        close(static_cast<size_t>(unit));
    for (size_t line = 0; line < lastBarrier_.size(); ++line) {
      if (waits.cores == 0 || (waits.dir != Direction::All && static_cast<size_t>(waits.dir) != line))
        continue;
      lastBarrier_[line] = now();
      if (const auto link = static_cast<size_t>(linkOf_[line]); open_[link].size() <= marks[link])
        close(kUnits.size() + line);
    }
  }

  /// What a block that may be skipped leaves in flight, no wait inside a later one ends. A row of such blocks
  /// would keep all their tiles apart, though a wait for so old a command costs nothing.
  void closeOldest(const Marks& marks) {
    constexpr size_t kMostOpenUses = 32;
    for (size_t kind = 0; kind < kWaitKinds; ++kind) {
      std::vector<size_t>& open = open_[kind];
      if (open.size() <= marks[kind] + kMostOpenUses)
        continue;
      for (size_t use = marks[kind]; use < open.size() - kMostOpenUses; ++use)
        cover(open[use], now());
      open.erase(open.begin() + marks[kind], open.end() - kMostOpenUses);
    }
  }

  Marks marks() const {
    Marks marks;
    std::transform(open_.begin(), open_.end(), marks.begin(), [](const auto& open) { return open.size(); });
    return marks;
  }

  void visitLoop(OpId id) {
    loops_.push_back({now() - 1, {}});
    const Marks before = marks();
    visit(module_[id].body);
    Loop& loop = loops_.back();
    for (size_t kind = 0; kind < kWaitKinds; ++kind)
      loop.throughout.insert(loop.throughout.end(), open_[kind].begin() + before[kind], open_[kind].end());
    for (const size_t tile : loop.throughout) {
      cover(tile, loop.start);
      cover(tile, now());
    }
    loops_.pop_back();
  }

  void visitIf(const Op& op) {
    if (op.orElse.empty()) {
      visit(op.body);
      return;
    }
    const size_t index = branches_.size();
    branches_.push_back({.first = now(), .parent = std::exchange(branch_, index)});
    visit(op.body);
    branches_[index].second = now();
    visit(op.orElse);
    branches_[index].end = now();
    branch_ = branches_[index].parent;
  }

  void visit(Block block) {
    const Marks start = marks();
    const auto outerBarriers = lastBarrier_;
    for (const OpId id : block) {
      const Op& op = module_[id];
      if (op.kind == OpKind::Alloc) {
        declare(op.buffer);
        continue;
      }
      if (waits_)
        wait(waits_->before[id], start);
      if (op.kind == OpKind::For || op.kind == OpKind::If) {
        result_.clock.push_back(id);
        if (op.kind == OpKind::For)
          visitLoop(id);
        else
          visitIf(op);
        closeOldest(start);
      } else {
        walk(module_, Block(&id, 1),
             [&](OpId inner) { forEachRef(module_[inner], [&](Ref ref) { use(module_[inner], ref); }); });
      }
      result_.clock.push_back(id);
    }
    if (waits_ && !block.empty())
      if (const auto last = waits_->after.find(block.back()); last != waits_->after.end())
        wait(last->second, start);
    lastBarrier_ = outerBarriers;
  }

  const analysis::Machine& machine_;
  const Module& module_;
  const Target& target_;
  const WaitPlan* waits_;
  Lifetimes result_;
  SideTable<Buffer, Declared> declared_;
  std::vector<Loop> loops_;
  std::vector<Branch> branches_;
  size_t branch_ = SIZE_MAX;
  std::vector<Use> uses_;
  std::array<std::vector<size_t>, kWaitKinds> open_;
  std::array<int64_t, 2> lastBarrier_{};
  std::array<Unit, 2> linkOf_{};
};

} // namespace

Lifetimes tightLifetimes(const analysis::Machine& machine) {
  return LifetimeFinder(machine, nullptr).run();
}

Lifetimes waitFreeLifetimes(const analysis::Machine& machine, const WaitPlan& waits) {
  return LifetimeFinder(machine, &waits).run();
}

} // namespace ptoc::passes
