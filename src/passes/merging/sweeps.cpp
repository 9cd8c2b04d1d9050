// A small transfer spends its time starting, on the engine that a loop's large reads need, and windows that
// overlap read their bytes many times. So a table in RSRAM stands in for all that the trips reach:
//
//   for %k = 0 to 4096 step 512 {         copy %X[0 +: 4096] -> %X.table
//     copy %X[%k +: 512] -> %x            for %k = 0 to 4096 step 512 {
//                                           copy %X.table[%k +: 512] -> %x
#include "passes/merging/sweeps.h"

#include "passes/fusion/moves.h"
#include "passes/merging/carried.h"
#include "passes/merging/growth.h"
#include "ptoc/analysis/access.h"
#include "ptoc/support/integers.h"

#include <fmt/format.h>

namespace ptoc::passes {

using namespace ir;

namespace {

/// The share of RSRAM that one table may take.
constexpr int64_t kTableShare = 4;

/// The copies of a loop's body whose boxes in one tensor move along one axis together, a constant apart.
struct Sweep {
  struct Member {
    size_t statement = 0;
    /// Along the axis, from the first member's start.
    int64_t begin = 0, end = 0;
  };

  /// The first member's.
  Ref box;
  ExprId pad;
  bool stores = false;
  size_t axis = 0;
  int64_t stride = 0;
  std::vector<Member> members = {};

  int64_t begin() const { return std::ranges::min(members, {}, &Member::begin).begin; }
  int64_t end() const { return std::ranges::max(members, {}, &Member::end).end; }
};

class SweepFinder {
public:
  SweepFinder(const analysis::Machine& machine, const Op& loop)
      : module_(machine.module), exprs_(module_.exprs), loop_(loop), trips_(module_, loop) {}

  std::vector<Sweep> run() {
    for (size_t statement = 0; statement < loop_.body.size(); ++statement)
      if (const std::optional<Sweep> own = sweepOf(module_[loop_.body[statement]]))
        add(*own, statement);
    std::erase_if(sweeps_, [&](const Sweep& sweep) { return sweep.stores && !fillsItsSpan(sweep); });
    return std::move(sweeps_);
  }

private:
  std::optional<Sweep> sweepOf(const Op& copy) const {
    if (copy.kind != OpKind::Copy)
      return std::nullopt;
    const bool stores = module_[copy.dest.buffer].isTensor();
    const auto [box, tile] =
        stores ? std::pair(copy.dest, copy.inputs[0].ref) : std::pair(copy.inputs[0].ref, copy.dest);
    const Buffer& tensor = module_[box.buffer];
    const ExprId pad = module_.scalarAttr(copy, AttrKey::Pad);
    if (!tensor.isTensor() || isMx(tensor.dtype) || tensor.rank() > kMostGrownAxes ||
        module_[tile.buffer].space != Space::Rsram || exprs_[pad].varBits != 0 ||
        (!stores && trips_.varies(box.buffer)))
      return std::nullopt;
    std::optional<Sweep> sweep;
    const analysis::Box subs = analysis::boxOf(box);
    for (size_t axis = 0; axis < subs.size(); ++axis) {
      const auto [kind, start, length] = subs[axis];
      const std::optional<int64_t> stride = trips_.strideOf(start);
      if (!isNear(exprs_.constant(length)) || exprs_.is(length, 0) || !isNear(stride) ||
          trips_.usesInnerVar(start) || exprs_[start].range.isFull() || (sweep && stride != 0))
        return std::nullopt;
      if (stride != 0)
        sweep = {box, pad, stores, axis, *stride};
    }
    // One that stays cannot leave the loop by itself, if each trip goes on to change its tile.
    return sweep || stores || subs.empty() || !trips_.varies(tile.buffer) ? sweep : Sweep{box, pad};
  }

  /// Far beyond any table, and far from overflow.
  static bool isNear(std::optional<int64_t> distance) { return distance > INT32_MIN && distance < INT32_MAX; }

  void add(const Sweep& own, size_t statement) {
    const analysis::Box subs = analysis::boxOf(own.box);
    const int64_t length = *exprs_.constant(subs[own.axis].length);
    for (Sweep& sweep : sweeps_) {
      if (sweep.box.buffer != own.box.buffer || sweep.stores != own.stores || sweep.axis != own.axis ||
          sweep.pad != own.pad)
        continue;
      analysis::Box known = analysis::boxOf(sweep.box);
      const std::optional<int64_t> offset =
          exprs_.constant(exprs_.sub(subs[own.axis].start, known[own.axis].start));
      known[own.axis] = subs[own.axis];
      // Boxes that are far apart do better with a table each.
      if (analysis::sameBox(known, subs) && isNear(offset) &&
          std::abs(*offset) <= std::abs(own.stride) + length)
        return sweep.members.push_back({statement, *offset, *offset + length});
    }
    sweeps_.emplace_back(own).members.push_back({statement, 0, length});
  }

  /// Whether the stores write each element between two trips once, and nothing else uses their tensor.
  bool fillsItsSpan(Sweep sweep) const {
    size_t uses = 0;
    forEachAccess(module_, loop_.body,
                  [&](const Access& access) { uses += access.ref.buffer == sweep.box.buffer ? 1 : 0; });
    std::ranges::sort(sweep.members, {}, &Sweep::Member::begin);
    const auto isBroken = [](const Sweep::Member& a, const Sweep::Member& b) { return a.end != b.begin; };
    return uses == sweep.members.size() && sweep.end() - sweep.begin() == std::abs(sweep.stride) &&
           std::ranges::adjacent_find(sweep.members, isBroken) == sweep.members.end();
  }

  Module& module_;
  Exprs& exprs_;
  const Op& loop_;
  const TripFlow trips_;
  std::vector<Sweep> sweeps_;
};

bool isSmall(const analysis::Machine& machine, const Op& loop, const Sweep& sweep) {
  const Op& copy = machine.module[loop.body[sweep.members[0].statement]];
  return machine.busyCycles(copy) < 2 * machine.routeOf(copy)->cost.latency;
}

/// Emits a loop of a known count with tables for some of its sweeps.
class TableWriter {
public:
  TableWriter(const analysis::Machine& machine, Builder& builder, const Op& loop)
      : machine_(machine), module_(machine.module), exprs_(module_.exprs), builder_(builder), loop_(loop),
        body_(loop.body.begin(), loop.body.end()) {}

  /// Returns false if the table would be too large. With `moves`, the vector unit does the trips' copies.
  bool add(const Sweep& sweep, bool moves) {
    const int64_t count = *exprs_.constant(module_.tripCount(loop_));
    const int64_t travel = saturatingProduct(std::abs(sweep.stride), count - 1, INT32_MAX);
    // From the table's start to the first member's on the first trip.
    const int64_t lead = (sweep.stride < 0 ? travel : 0) - sweep.begin();
    Substitution firstTrip(exprs_);
    firstTrip.bind(loop_.var, loop_.inputs[0].scalar);
    analysis::Box hull = analysis::boxOf(sweep.box);
    Sizes shape;
    int64_t elements = 1;
    for (size_t axis = 0; axis < hull.size(); ++axis) {
      const bool isSwept = axis == sweep.axis;
      shape.push_back(isSwept ? travel + sweep.end() - sweep.begin() : *exprs_.constant(hull[axis].length));
      elements = saturatingProduct(elements, shape.back(), INT32_MAX);
      hull[axis] = {Sub::Kind::Range, exprs_.add(firstTrip(hull[axis].start), isSwept ? -lead : 0),
                    exprs_.integer(shape.back())};
    }
    const DType dtype = module_.dtypeOf(sweep.box);
    if (packedBytes(dtype, elements) > machine_.target.memory(Space::Rsram).bytes / kTableShare)
      return false;

    Op whole = module_[loop_.body[sweep.members[0].statement]];
    builder_.loc = whole.loc;
    const Ref table = builder_.alloc(fmt::format("{}.table", module_[sweep.box.buffer].name), dtype, shape,
                                     Space::Rsram, analysis::anyLayout(machine_.target));
    const Ref reach{sweep.box.buffer, module_.keep(hull)};
    whole.inputs = module_.keep(std::array{Operand(sweep.stores ? table : reach)});
    whole.dest = sweep.stores ? reach : table;
    sweep.stores ? stores_.push_back(module_.ops.add(whole)) : builder_.append(module_.ops.add(whole));
    const ExprId trip = exprs_.div(exprs_.sub(exprs_.read(loop_.var), loop_.inputs[0].scalar),
                                   module_.intAttr(loop_, AttrKey::Step));
    for (const Sweep::Member& member : sweep.members)
      redirect(body_[member.statement], sweep, table.buffer,
               exprs_.add(exprs_.scale(trip, sweep.stride), lead + member.begin), moves);
    return true;
  }

  void finish() {
    Op loop = loop_;
    loop.body = module_.keep(body_);
    builder_.append(module_.ops.add(loop));
    builder_.append(stores_);
  }

private:
  void redirect(OpId& statement, const Sweep& sweep, BufferId table, ExprId start, bool moves) {
    Op copy = module_[statement];
    rewriteRefs(module_, copy, [&](const Access& access) {
      if (access.ref.buffer != sweep.box.buffer)
        return access.ref;
      analysis::Box part = analysis::boxOf(access.ref);
      for (size_t axis = 0; axis < part.size(); ++axis)
        part[axis].start = axis == sweep.axis ? start : exprs_.integer(0);
      return Ref{table, module_.keep(part)};
    });
    module_.removeAttr(copy, AttrKey::Pad);
    statement = module_.ops.add(moves ? asMove(machine_, copy).value_or(copy) : copy);
  }

  const analysis::Machine& machine_;
  Module& module_;
  Exprs& exprs_;
  Builder& builder_;
  const Op& loop_;
  std::vector<OpId> body_, stores_;
};

} // namespace

std::vector<SourceLoc> preloadBoxes(const analysis::Machine& machine, Builder& builder, OpId id) {
  constexpr int64_t kLeastTrips = 3;
  Module& module = machine.module;
  const Op& loop = module[id];
  TableWriter writer(machine, builder, loop);
  std::vector<SourceLoc> copies;
  if (module.exprs.constant(module.tripCount(loop)) >= kLeastTrips)
    for (const Sweep& sweep : SweepFinder(machine, loop).run())
      // Boxes with gaps between them would bring bytes that no trip reads.
      if (const int64_t span = sweep.end() - sweep.begin(), stride = std::abs(sweep.stride);
          !sweep.stores && stride != 0 &&
          (stride < span || (stride == span && isSmall(machine, loop, sweep))) && writer.add(sweep, false))
        for (const Sweep::Member& member : sweep.members)
          copies.push_back(module[loop.body[member.statement]].loc);
  writer.finish();
  return copies;
}

bool needsTables(const analysis::Machine& machine, const Op& loop) {
  return onlyStreams(machine.module, loop.body) &&
         std::ranges::any_of(SweepFinder(machine, loop).run(), [&](const Sweep& sweep) {
           return sweep.stride != sweep.members[0].end && isSmall(machine, loop, sweep);
         });
}

void emitThroughTables(const analysis::Machine& machine, Builder& builder, const Op& loop) {
  TableWriter writer(machine, builder, loop);
  for (const Sweep& sweep : SweepFinder(machine, loop).run())
    if (isSmall(machine, loop, sweep))
      writer.add(sweep, true);
  writer.finish();
}

} // namespace ptoc::passes
