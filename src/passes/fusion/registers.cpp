// Takes the intermediate tiles of fused loops out of SRAM.
#include "passes/fusion/registers.h"

#include "ptoc/analysis/access.h"

#include <fmt/format.h>

namespace ptoc::passes {

using namespace ir;

namespace {

/// How far a producer may be copied forward, in groups, and how many ops it may have.
constexpr size_t kReach = 32;
constexpr size_t kMostRecomputed = 4;

class RegisterKeeper {
public:
  RegisterKeeper(Module& module, const Context& context, std::vector<Group>& groups,
                 const std::function<bool(BufferId)>& isLocal)
      : module_(module), context_(context), unit_(context.target.vector), groups_(groups), isLocal_(isLocal) {
  }

  void run() {
    for (size_t i = 0; i < groups_.size(); ++i)
      noteUses(i);
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (!groups_[i].isLoop)
        continue;
      for (size_t op = groups_[i].ops.size(); op-- > 0;)
        recompute(i, op);
      promote(i);
    }
  }

private:
  using Ops = std::vector<OpId>;

  void noteUses(size_t index) {
    for (const Group::Touch& touch : groups_[index].touches) {
      size_t& last = lastUser_[touch.walk.ref.buffer];
      last = std::max(last, index);
    }
  }

  bool inRegisters(BufferId tile) const { return module_[tile].space == Space::Reg; }
  bool diesBy(BufferId tile, size_t index) {
    return !module_[tile].isTensor() && lastUser_[tile] <= index && isLocal_(tile);
  }

  /// The same for one box, while later loops go on with the rest of its tile.
  bool diesBy(Ref box, size_t index) {
    if (!diesBy(box.buffer, index + kReach))
      return false;
    for (size_t later = index + 1; later <= lastUser_[box.buffer]; ++later)
      for (const Group::Touch& touch : groups_[later].touches)
        if (analysis::mayOverlap(module_.exprs, touch.walk.ref, box))
          return false;
    return true;
  }

  BufferId newRegisterTile(BufferId like) {
    Buffer tile = module_[like];
    tile.space = Space::Reg;
    tile.layout = Layout::Row;
    tile.blockAxes = {};
    tile.alignment = 0;
    return module_.buffers.add(tile);
  }

  /// Sends each write of a chosen tile, and the reads that follow it, to a new tile in registers.
  template <class Chosen>
  void redirect(const Group& group, Chosen&& chosen) {
    std::vector<std::pair<analysis::Walk, BufferId>> moved;
    const auto movedTo = [&](const analysis::Walk& walk) {
      const auto found = std::find_if(moved.begin(), moved.end(), [&](const auto& entry) {
        return entry.first.ref.buffer == walk.ref.buffer && entry.first == walk;
      });
      return found == moved.end() ? BufferId{} : found->second;
    };
    auto touch = group.touches.begin();
    for (const OpId id : group.ops)
      rewriteRefs(module_, module_[id], [&](const Access& access) {
        const Group::Touch& own = *touch++;
        const bool moves = access.isResult() && !own.reduces && chosen(own);
        if (moves && !movedTo(own.walk))
          moved.emplace_back(own.walk, newRegisterTile(access.ref.buffer));
        const BufferId tile = moves || !access.isResult() ? movedTo(own.walk) : BufferId{};
        return tile ? Ref{tile, access.ref.subs} : access.ref;
      });
  }

  void promote(size_t index) {
    Group& group = groups_[index];
    redirect(group, [&](const Group::Touch& touch) {
      return !inRegisters(touch.walk.ref.buffer) && diesBy(touch.walk.ref, index);
    });
    // What was recomputed elsewhere may now have no reader.
    Ops kept;
    std::vector<BufferId> read;
    for (auto id = group.ops.rbegin(); id != group.ops.rend(); ++id) {
      const Op& op = module_[*id];
      if (inRegisters(op.dest.buffer) && std::find(read.begin(), read.end(), op.dest.buffer) == read.end())
        continue;
      kept.push_back(*id);
      for (const Operand& input : op.inputs)
        if (input.ref && inRegisters(input.ref.buffer))
          read.push_back(input.ref.buffer);
    }
    group.ops.assign(kept.rbegin(), kept.rend());
  }

  /// The ops of the loop that one op's result comes from, itself included; none if that is too many.
  Ops sliceOf(const Group& group, size_t op, std::vector<BufferId>& sources) const {
    Ops slice;
    std::vector<const analysis::Walk*> wanted;
    size_t taken = SIZE_MAX;
    for (auto touch = group.touches.rbegin(); touch != group.touches.rend(); ++touch) {
      if (touch->writes && touch->op <= op &&
          (std::erase_if(wanted, [&](const analysis::Walk* walk) { return *walk == touch->walk; }) != 0 ||
           touch->op == op)) {
        taken = touch->op;
        slice.insert(slice.begin(), group.ops[taken]);
      } else if (touch->op == taken) {
        wanted.push_back(&touch->walk);
      }
      if (slice.size() > kMostRecomputed)
        return {};
    }
    for (const analysis::Walk* walk : wanted)
      sources.push_back(walk->ref.buffer);
    return slice;
  }

  /// The later loops that read a result, if nothing else uses its tile and its sources last until then.
  std::vector<size_t> readersOf(size_t index, const analysis::Walk& result,
                                std::span<const BufferId> sources) {
    std::vector<size_t> readers;
    for (size_t i = index; i <= lastUser_[result.ref.buffer]; ++i)
      for (const Group::Touch& touch : groups_[i].touches) {
        const BufferId tile = touch.walk.ref.buffer;
        if (touch.writes && std::find(sources.begin(), sources.end(), tile) != sources.end())
          return {};
        if (i == index || tile != result.ref.buffer)
          continue;
        if (!groups_[i].isLoop || touch.writes || touch.walk != result)
          return {};
        if (readers.empty() || readers.back() != i)
          readers.push_back(i);
      }
    return readers;
  }

  void recompute(size_t index, size_t op) {
    const Group& group = groups_[index];
    const Op& producer = module_[group.ops[op]];
    const BufferId tile = producer.dest.buffer;
    if (producer.kind == OpKind::Reduce || inRegisters(tile) || diesBy(tile, index) ||
        !diesBy(tile, index + kReach))
      return;
    if (std::any_of(group.touches.begin(), group.touches.end(), [&](const Group::Touch& touch) {
          return touch.writes && touch.op > op && touch.walk.ref.buffer == tile;
        }))
      return;
    std::vector<BufferId> sources;
    const Ops slice = sliceOf(group, op, sources);
    int64_t weight = unit_.weight(VectorWork::FurtherLoad) * std::max<int64_t>(std::ssize(sources) - 1, 0);
    for (const OpId id : slice)
      weight += analysis::Machine(module_, context_.target).arithmeticWeight(module_[id]);
    if (slice.empty() || weight >= unit_.weight(VectorWork::Store))
      return;
    const std::vector<size_t> readers = readersOf(index, analysis::destWalk(module_, producer), sources);
    const Group copied(module_, slice);
    if (readers.empty() || weight * std::ssize(readers) >= unit_.weight(VectorWork::Store) ||
        std::any_of(readers.begin(), readers.end(), [&](size_t reader) {
          return obstacle(module_, context_.target, copied, groups_[reader]).has_value();
        }))
      return;

    for (const size_t reader : readers)
      prepend(reader, slice);
    lastUser_[tile] = index;
    context_.remark(Diag::Recomputed, producer.loc, [&] {
      return fmt::format("%{} is recomputed where it is read, which is cheaper than storing it",
                         module_[tile].name);
    });
  }

  void prepend(size_t reader, const Ops& slice) {
    const BufferId result = module_[slice.back()].dest.buffer;
    Ops ops;
    for (const OpId id : slice)
      ops.push_back(module_.ops.add(module_[id]));
    // First the copy's own temporaries, which the reader may also use, as they are in memory.
    redirect(Group(module_, ops), [&](const Group::Touch& touch) { return touch.walk.ref.buffer != result; });
    ops.insert(ops.end(), groups_[reader].ops.begin(), groups_[reader].ops.end());
    redirect(Group(module_, ops), [&](const Group::Touch& touch) { return touch.walk.ref.buffer == result; });
    groups_[reader] = Group(module_, ops);
    noteUses(reader);
  }

  Module& module_;
  const Context& context_;
  const VectorUnit& unit_;
  std::vector<Group>& groups_;
  const std::function<bool(BufferId)>& isLocal_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<BufferId, size_t> lastUser_{&memory_};
};

} // namespace

void keepInRegisters(Module& module, const Context& context, std::vector<Group>& groups,
                     const std::function<bool(BufferId)>& isLocal) {
  RegisterKeeper(module, context, groups, isLocal).run();
}

} // namespace ptoc::passes
