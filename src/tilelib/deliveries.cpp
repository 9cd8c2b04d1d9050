// The collectives that only move data: `broadcast`, `put` and `all_gather`.
#include "multicast.h"

namespace ptoc::tilelib {

using namespace ir;

namespace {

/// A relay that must be small carries this share of the data at a time.
constexpr int64_t kRelayParts = 8;

struct Core {
  ExprId row, col;

  ExprId positionIn(Direction line) const { return line == Direction::Horizontal ? col : row; }
  /// Which of the rows, or of the columns, it is in.
  ExprId lineIndex(Direction line) const { return line == Direction::Horizontal ? row : col; }
};

Core coreAttr(const Site& site, AttrKey key) {
  return {site.op.find(key)->value, site.op.find(key)->second};
}

ExprId isInLineOf(Exprs& exprs, Core core, Direction line) {
  return exprs.eq(Core{exprs.coreRow(), exprs.coreCol()}.lineIndex(line), core.lineIndex(line));
}

ExprId isThisCore(Exprs& exprs, Core core) {
  return exprs.logicalAnd(isInLineOf(exprs, core, Direction::Horizontal),
                          isInLineOf(exprs, core, Direction::Vertical));
}

/// Moves `source` to `dest`, along the line `first` and then the other.
using Delivery = void (*)(Site& site, Direction first, Ref source, Ref dest);

Ref relayTile(Site& site, Ref dest) {
  return site.scratch("relay", site.key.dest.dtype, site.module.squeeze(dest));
}

/// The lines of the op's group; for a group of one, a line of one.
Lines groupLines(const Site& site, Direction first) {
  const auto dir = site.key.attr<Direction>(AttrKey::Dir);
  const Lines lines = linesOf(site.module.mesh, dir, first);
  return lines.empty() ? Lines{dir == Direction::All ? first : dir} : lines;
}

/// The sender sends to the positions of its own line that `wanted` names.
void broadcastAlong(Site& site, Direction line, uint64_t wanted, Ref source, Ref dest) {
  Exprs& exprs = site.exprs;
  const Core from = coreAttr(site, AttrKey::From);
  const uint64_t mask = wanted & exprs[everyoneAlong(site, line).mask].value;
  const ExprId receives =
      exprs.logicalAnd(isInLineOf(exprs, from, line), analysis::isInMask(site.module, line, mask));
  if (mask != 0)
    send(site, {line, isThisCore(exprs, from), exprs.integer(static_cast<int64_t>(mask)), receives}, source,
         dest);
}

void broadcast(Site& site, Direction first, Ref source, Ref dest) {
  const Lines lines = groupLines(site, first);
  const auto wanted = site.key.attr<uint64_t>(AttrKey::Mask);
  if (lines.size() == 1) {
    broadcastAlong(site, lines[0], wanted, source, dest);
    return;
  }
  const Ref relay = relayTile(site, dest);
  broadcastAlong(site, lines[0], wanted, source, relay);
  Hop across = everyoneAlong(site, lines[1]);
  across.sends = isInLineOf(site.exprs, coreAttr(site, AttrKey::From), lines[0]);
  send(site, across, relay, dest);
}

void putAlong(Site& site, Direction line, Core from, Core to, Ref source, Ref dest) {
  Exprs& exprs = site.exprs;
  // A core can tell that it receives only if all agree on the route.
  const Varies varies =
      exprs[from.row].varies | exprs[from.col].varies | exprs[to.row].varies | exprs[to.col].varies;
  const ExprId receives = varies == Varies::Never ? isThisCore(exprs, to) : ExprId{};
  send(site, {line, isThisCore(exprs, from), maskOf(site, line, to.positionIn(line)), receives}, source,
       dest);
}

bool staysInLine(const Key& key) {
  const KeyAttr& from = *key.find(AttrKey::From);
  const KeyAttr& to = *key.find(AttrKey::To);
  return from.value == to.value || from.second == to.second;
}

void putDirectly(Site& site, Direction, Ref source, Ref dest) {
  const Core from = coreAttr(site, AttrKey::From);
  const Core to = coreAttr(site, AttrKey::To);
  if (from.row == to.row && from.col == to.col)
    site.builder.ifThen(isThisCore(site.exprs, from), [&] { site.copy(source, dest); });
  else
    putAlong(site, from.row == to.row ? Direction::Horizontal : Direction::Vertical, from, to, source, dest);
}

std::string refuseDirect(const Key& key) {
  return staysInLine(key) ? "" : "neither the rows nor the columns are the same expression";
}

void putThroughRelay(Site& site, Direction first, Ref source, Ref dest) {
  const Core from = coreAttr(site, AttrKey::From);
  const Core to = coreAttr(site, AttrKey::To);
  const bool rowFirst = first == Direction::Horizontal;
  const Core between = rowFirst ? Core{from.row, to.col} : Core{to.row, from.col};
  const Ref relay = relayTile(site, dest);
  putAlong(site, first, from, between, source, relay);
  putAlong(site, rowFirst ? Direction::Vertical : Direction::Horizontal, between, to, relay, dest);
}

std::string refuseRelay(const Key& key) {
  if (staysInLine(key))
    return "the two cores share a row or a column";
  for (const KeyAttr* core : {key.find(AttrKey::From), key.find(AttrKey::To)})
    if (!core->value.isConstant() || !core->second.isConstant())
      return "only a compile-time route can have a relay";
  return {};
}

std::function<void(Site&)> atOnce(Delivery deliver, Direction first) {
  return [=](Site& site) { deliver(site, first, site.source(), site.op.dest); };
}

/// Cuts one axis, and delivers one part after another.
void deliverParts(Site& site, Delivery deliver, size_t axis, int64_t parts, int64_t multiple) {
  Module& module = site.module;
  const int64_t whole = module.capacityOf(module.squeeze(site.op.dest))[axis];
  const int64_t length = roundUp(ceilDiv(whole, parts), multiple);
  for (int64_t start = 0; start < whole; start += length) {
    const auto part = [&](Ref ref) {
      return module.slice(module.squeeze(ref), axis, site.exprs.integer(start),
                          site.exprs.integer(std::min(length, whole - start)));
    };
    deliver(site, Direction::Vertical, part(site.source()), part(site.op.dest));
  }
}

using Refusal = std::function<std::string(const Key&)>;

Refusal refusalOfParts(const Refusal& refuseWhole) {
  return [refuseWhole](const Key& key) -> std::string {
    if (key.overlaps && !key.isInPlace)
      return "an early part might overwrite the source of a later one";
    return key.dest.elements() == 1 ? "a single element has no parts" : refuseWhole ? refuseWhole(key) : "";
  };
}

/// Slower, but with a small relay: cuts the longest axis.
Template inParts(OpKind op, Delivery deliver, const Refusal& refuseWhole) {
  const auto build = [deliver](Site& site) {
    const Sizes capacity = site.module.capacityOf(site.module.squeeze(site.op.dest));
    deliverParts(site, deliver, std::ranges::max_element(capacity) - capacity.begin(), kRelayParts,
                 isMx(site.key.dest.dtype) ? kMxGroup : 1);
  };
  return {"in_parts", op, build, refusalOfParts(refuseWhole)};
}

/// A tile that is sent onto itself leaves from a copy, which need hold only some of it at a time. Cutting an
/// outer axis keeps each part in one piece.
Template inQuarters(OpKind op, Delivery deliver, const Refusal& refuseWhole) {
  constexpr int64_t kQuarters = 4;
  const auto build = [deliver](Site& site) {
    const int64_t multiple = site.key.dest.layout == Layout::Row ? 1 : site.target.block;
    const Sizes capacity = site.module.capacityOf(site.module.squeeze(site.op.dest));
    const int64_t enough = std::min(kQuarters * multiple, std::ranges::max(capacity));
    const auto* axis = std::ranges::find_if(capacity, [&](int64_t length) { return length >= enough; });
    deliverParts(site, deliver, axis - capacity.begin(), kQuarters, multiple);
  };
  return {"in_quarters", op, build, refusalOfParts(refuseWhole)};
}

/// The destination of an `all_gather`, as one slot for each member.
class Slots {
public:
  explicit Slots(Site& site)
      : site_(site), axis_(std::max<int64_t>(site.key.attr(AttrKey::Axis), 0)),
        length_(site.key.dest.axes[axis_].room /
                site.module.mesh.groupSize(site.key.attr<Direction>(AttrKey::Dir))) {}

  Ref range(Ref all, ExprId first, int64_t count) const {
    return site_.module.slice(all, axis_, site_.exprs.scale(first, length_),
                              site_.exprs.integer(count * length_));
  }

  /// Each member of a line sends `count` slots.
  void gather(Direction line, Ref from, Ref to, int64_t count) const {
    const ExprId first = site_.exprs.scale(site_.exprs.position(line), count);
    send(site_, everyoneAlong(site_, line), from, to, [&](Ref all) { return range(all, first, count); });
  }

  /// Gathers the sources of one line into a new tile.
  Ref gatherLine(Direction line) const {
    const Ref like = range(site_.op.dest, site_.exprs.integer(0), site_.module.mesh.groupSize(line));
    const Ref gathered = site_.scratch("line", site_.key.dest.dtype, like);
    gather(line, site_.source(), gathered, 1);
    return gathered;
  }

private:
  Site& site_;
  size_t axis_;
  int64_t length_;
};

void buildGather(Site& site) {
  const Slots slots(site);
  const Lines lines = groupLines(site, Direction::Horizontal);
  if (lines.size() == 1)
    slots.gather(lines[0], site.source(), site.op.dest, 1);
  else
    slots.gather(Direction::Vertical, slots.gatherLine(Direction::Horizontal), site.op.dest,
                 site.module.mesh.cols);
}

/// A column's slots are not neighbours in core order, so each takes a row multicast of its own.
void buildGatherColumnsFirst(Site& site) {
  const Slots slots(site);
  const Mesh mesh = site.module.mesh;
  const Ref column = slots.gatherLine(Direction::Vertical);
  for (int row = 0; row < mesh.rows; ++row)
    slots.gather(Direction::Horizontal, slots.range(column, site.exprs.integer(row), 1),
                 slots.range(site.op.dest, site.exprs.integer(row * mesh.cols), mesh.cols), 1);
}

} // namespace

void addDeliveryTemplates(Library& library) {
  using enum Direction;
  library.add({"direct", OpKind::Broadcast, atOnce(broadcast, Vertical)});
  library.add({"row_first", OpKind::Broadcast, atOnce(broadcast, Horizontal), needsBothLines});
  library.add(inParts(OpKind::Broadcast, broadcast, needsBothLines));
  library.add(inQuarters(OpKind::Broadcast, broadcast, nullptr));
  library.add({"direct", OpKind::Put, atOnce(putDirectly, Vertical), refuseDirect});
  library.add({"column_first", OpKind::Put, atOnce(putThroughRelay, Vertical), refuseRelay});
  library.add({"row_first", OpKind::Put, atOnce(putThroughRelay, Horizontal), refuseRelay});
  library.add(inParts(OpKind::Put, putThroughRelay, refuseRelay));
  library.add(inQuarters(OpKind::Put, putDirectly, refuseDirect));
  library.add({"direct", OpKind::AllGather, buildGather});
  library.add({"columns_first", OpKind::AllGather, buildGatherColumnsFirst, needsBothLines});
}

} // namespace ptoc::tilelib
