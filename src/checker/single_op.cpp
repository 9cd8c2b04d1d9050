// No op races with itself.
#include "checker/guards.h"
#include "checker/proofs.h"
#include "ptoc/support/limits.h"

#include <fmt/format.h>

namespace ptoc::checker {

using namespace ir;

namespace {

/// For each axis of a vector loop, the axis of a buffer that moves with it.
using Path = InlineVector<int, kMaxAxes>;
constexpr int kStill = -1;

/// One operand of a vector loop.
struct Visit {
  const Op* op = nullptr;
  Region region;
  Path path;
  bool writes = false;
};

class SingleOps {
public:
  SingleOps(Module& module, Geometry& geometry, Findings& findings)
      : module_(module), exprs_(module.exprs), geometry_(geometry), guards_(module, geometry),
        findings_(findings) {}

  using Learned = std::vector<Guards::Guard>;

  /// Returns what holds once the block has run.
  Learned check(Block block) {
    Learned learned;
    const auto learn = [&](ExprId condition, ExprId premise) {
      guards_.enter(condition, premise);
      learned.push_back({condition, premise});
    };
    for (const OpId id : block) {
      const Op& op = module_[id];
      if (isVectorOp(op.kind)) {
        checkVectorLoop(op.kind == OpKind::Fused ? op.body : Block(&id, 1));
      } else if (op.kind == OpKind::Mcast) {
        checkMulticast(op);
      } else if (op.dest && !movesNothing(module_, op)) {
        for (const Operand& input : op.inputs)
          if (input.ref && !guards_.provablyApart(geometry_.regionOf(input.ref), geometry_.regionOf(op.dest)))
            reportSelfOverlap(op);
      } else if (op.kind == OpKind::If) {
        const ExprId taken = op.inputs[0].scalar;
        const Learned inside = checkUnder(op.body, taken);
        if (!op.orElse.empty())
          checkUnder(op.orElse, exprs_.logicalNot(taken));
        // A pipeline's epilogue stands after the `if` that holds its loop.
        for (const auto& [condition, premise] : inside)
          if (!premise)
            learn(condition, taken);
      } else if (op.kind == OpKind::For) {
        checkLoop(op);
        // A loop that has ended had few enough trips that its epilogue's subscripts do not wrap.
        if (const ExprId ended = exprs_.le(module_.tripCount(op), exprs_.integer(limits::kTrips));
            !exprs_.constant(ended))
          learn(ended, {});
      }
    }
    for (size_t i = 0; i < learned.size(); ++i)
      guards_.leave();
    return learned;
  }

private:
  Learned checkUnder(Block block, ExprId condition) {
    guards_.enter(condition);
    Learned learned = check(block);
    guards_.leave();
    return learned;
  }

  void checkLoop(const Op& loop) {
    const ExprId var = exprs_.read(loop.var);
    guards_.enter(exprs_.le(loop.inputs[0].scalar, var));
    checkUnder(loop.body, exprs_.lt(var, loop.inputs[1].scalar));
    guards_.leave();
  }

  std::string_view nameOf(const Region& region) const { return module_[region.box.buffer].name; }

  void reportSelfOverlap(const Op& op) {
    findings_.add(Diag::UnprovenOverlap, op.loc,
                  fmt::format("cannot prove that this {}'s source is apart from its destination %{}",
                              info(op.kind).name, module_[op.dest.buffer].name));
  }

  /// The operand's axes line up with the last of the loop's. Axes of length 1 are no part of the loop.
  Path pathOf(Ref operand, Ref loop) const {
    const Shape lengths = module_.shapeOf(loop);
    Path own;
    int axis = 0;
    for (const Sub& sub : operand.subs) {
      if (sub.kind != Sub::Kind::Index)
        own.push_back(exprs_.is(sub.length, 1) ? kStill : axis);
      axis += sub.kind == Sub::Kind::New ? 0 : 1;
    }
    Path path;
    for (size_t back = lengths.size(); back > 0; --back)
      if (!exprs_.is(lengths[lengths.size() - back], 1))
        path.push_back(back <= own.size() ? own[own.size() - back] : kStill);
    return path;
  }

  /// Whether the two touch the same bytes at each step of the loop, and other bytes at every other step.
  bool areInStep(const Visit& a, const Visit& b) const {
    const auto reduces = [](const Visit& visit) { return visit.writes && visit.op->kind == OpKind::Reduce; };
    if (reduces(a) || reduces(b) || a.path != b.path || std::count(a.path.begin(), a.path.end(), kStill) != 0)
      return false;
    const BufferId x = a.region.box.buffer, y = b.region.box.buffer;
    return module_[x].address == module_[y].address &&
           formatOf(module_[x].dtype).packing == formatOf(module_[y].dtype).packing &&
           geometry_.arrangementOf(x) == geometry_.arrangementOf(y) &&
           std::equal(a.region.box.subs.begin(), a.region.box.subs.end(), b.region.box.subs.begin(),
                      [](const Sub& p, const Sub& q) { return p.start == q.start && p.length == q.length; });
  }

  /// `later` comes after `earlier` in the loop's body.
  void checkPair(const Visit& earlier, const Visit& later) {
    if ((!earlier.writes && !later.writes) || guards_.provablyApart(earlier.region, later.region))
      return;
    const bool clobbers = earlier.writes && earlier.region.box.buffer != later.region.box.buffer;
    if ((!clobbers && areInStep(earlier, later)) || guards_.provablyApart(earlier.region, later.region))
      return;
    findings_.add(
        Diag::UnprovenOverlap, later.op->loc,
        fmt::format("cannot prove that this vector loop overwrites %{} only element for element, and "
                    "after it is read",
                    nameOf(later.writes ? earlier.region : later.region)),
        {{earlier.op->loc, fmt::format("the loop also {} %{} here", earlier.writes ? "writes" : "reads",
                                       nameOf(earlier.region))}});
  }

  void checkVectorLoop(Block ops) {
    std::vector<Visit> visits;
    const auto visit = [&](const Op& op, Ref ref, bool writes) {
      if (module_[ref.buffer].space == Space::Reg)
        return;
      const bool reduces = op.kind == OpKind::Reduce;
      const Visit next{&op, geometry_.regionOf(ref), pathOf(ref, reduces ? op.inputs[0].ref : op.dest),
                       writes};
      bool isRepeat = false;
      for (const Visit& earlier : visits) {
        checkPair(earlier, next);
        isRepeat = isRepeat || (earlier.writes == writes && earlier.region.box == next.region.box &&
                                earlier.path == next.path);
      }
      if (!isRepeat)
        visits.push_back(next);
    };
    for (const OpId id : ops) {
      const Op& op = module_[id];
      for (const Operand& input : op.inputs)
        if (input.ref)
          visit(op, input.ref, false);
      if (op.dest)
        visit(op, op.dest, true);
    }
  }

  /// Whether `when` holds on at most one core of each line, as `core.col == %k` does in a row.
  bool picksOneSender(ExprId when, Direction line) {
    const Expr& node = exprs_[when];
    if (node.kind == ExprKind::And && node.treeSize <= kLargestCondition)
      return picksOneSender(node.lhs, line) || picksOneSender(node.rhs, line);
    if (node.kind != ExprKind::Eq)
      return false;
    // A multiple of this factor may give two positions one product.
    constexpr int64_t kWrapsOnALine = INT64_MIN / -(Mesh::kMaxCores / 2);
    Linear difference = Linear{}.add(exprs_, node.lhs).add(exprs_, node.rhs, -1);
    std::erase_if(difference.terms,
                  [&](const Term& term) { return geometry_.isUniform(exprs_[term.expr].varies, line); });
    return difference.terms.size() == 1 && difference.terms[0].expr == exprs_.position(line) &&
           difference.terms[0].factor % kWrapsOnALine != 0;
  }

  Region onCore(const Region& region, int core) {
    Substitution place(exprs_);
    place.bind(Exprs::kCoreRow, exprs_.integer(core / module_.mesh.cols));
    place.bind(Exprs::kCoreCol, exprs_.integer(core % module_.mesh.cols));
    return geometry_.substitute(region, place);
  }

  void checkMulticast(const Op& op) {
    const Multicast& multicast = geometry_.multicastOf(op);
    const Region source = geometry_.regionOf(op.inputs[0].ref);
    const Region dest = geometry_.regionOf(op.dest);
    std::vector<Region> landings;
    landings.reserve(multicast.senders.size());
    for (const Sender& sender : multicast.senders)
      landings.push_back(geometry_.seenAlong(onCore(dest, sender.core), multicast.line));
    if (!guards_.provablyApart(source, geometry_.seenAlong(dest, multicast.line)))
      checkSources(op, multicast, source, landings);
    if (!picksOneSender(module_.scalarAttr(op, AttrKey::When), multicast.line))
      checkLandings(op, multicast, landings);
  }

  /// A core that receives may be reading its own source.
  void checkSources(const Op& op, const Multicast& multicast, const Region& source,
                    std::span<const Region> landings) {
    for (const Sender& reader : multicast.senders) {
      const Region read = onCore(source, reader.core);
      for (size_t i = 0; i < landings.size(); ++i)
        if ((multicast.senders[i].receivers >> reader.core & 1) != 0 &&
            !geometry_.provablyApart(read, landings[i]))
          return reportSelfOverlap(op);
    }
  }

  void checkLandings(const Op& op, const Multicast& multicast, std::span<const Region> landings) {
    for (size_t i = 0; i < landings.size(); ++i)
      for (size_t j = 0; j < i; ++j) {
        if ((multicast.senders[i].receivers & multicast.senders[j].receivers) == 0 ||
            geometry_.provablyApart(landings[i], landings[j]))
          continue;
        // With one destination for all, the routes are what the author's `put` computes.
        const Region dest = geometry_.regionOf(op.dest);
        const bool isRouted = geometry_.seenAlong(dest, multicast.line).box == dest.box;
        return findings_.add(
            isRouted ? Diag::PossibleCollision : Diag::UnprovenOverlap, op.loc,
            fmt::format("cannot prove that cores {} and {} never send to the same part of one core's %{}",
                        multicast.senders[j].core, multicast.senders[i].core, nameOf(dest)));
      }
  }

  Module& module_;
  Exprs& exprs_;
  Geometry& geometry_;
  Guards guards_;
  Findings& findings_;
};

} // namespace

void checkSingleOps(Module& module, Geometry& geometry, Findings& findings) {
  SingleOps(module, geometry, findings).check(module.body);
}

} // namespace ptoc::checker
