// Finds the buffers that carry values between trips, the statements that they tie together, and the
// invariants.
#include "passes/merging/carried.h"

#include "ptoc/analysis/access.h"
#include "ptoc/analysis/elements.h"
#include "ptoc/analysis/vector_loop.h"

namespace ptoc::passes {

using namespace ir;

TripFlow::TripFlow(Module& module, const Op& loop) : module_(module), loop_(loop), nextTrip_(module.exprs) {
  nextTrip_.bind(loop.var,
                 module.exprs.add(module.exprs.read(loop.var), module.intAttr(loop, AttrKey::Step)));
  walk(module, loop.body, [&](OpId id) {
    if (module[id].buffer)
      inner_.insert(module[id].buffer);
    if (module[id].var)
      innerVars_.insert(module[id].var);
  });
  findCarried();
  findSerial(loop.body, true);
  findVarying();
}

std::optional<int64_t> TripFlow::strideOf(ExprId scalar) const {
  return module_.exprs.constant(module_.exprs.sub(nextTrip_(scalar), scalar));
}

bool TripFlow::usesInnerVar(ExprId scalar) const {
  bool uses = false;
  module_.exprs.forEachVar(scalar, [&](VarId var) { uses = uses || innerVars_.contains(var); });
  return uses;
}

Block TripFlow::serialFrom(OpId id) const {
  const auto found = serial_.find(id);
  return found == serial_.end() ? Block() : found->second;
}

/// Trips keep apart in a buffer if, along some axis, all their boxes have one start that moves past their
/// ends.
void TripFlow::findCarried() {
  const Exprs& exprs = module_.exprs;
  std::unordered_map<BufferId, std::vector<ExprId>> starts;
  walk(module_, loop_.body, [&](OpId id) {
    forEachAccess(module_, module_[id], [&](const Access& access) {
      if (isInner(access.ref.buffer))
        return;
      if (access.isResult())
        varying_.insert(access.ref.buffer);
      const analysis::Box box = analysis::boxOf(access.ref);
      const auto [entry, isFirst] = starts.try_emplace(access.ref.buffer, box.size());
      for (size_t axis = 0; axis < box.size(); ++axis) {
        const auto [kind, start, length] = box[axis];
        const bool isApart = (isFirst || entry->second[axis] == start) && usesTrip(start) &&
                             !usesInnerVar(start) &&
                             strideOf(start).value_or(0) >= std::max<int64_t>(exprs[length].range.hi, 1) &&
                             !exprs[start].range.isFull() &&
                             !(module_[id].kind == OpKind::Mcast && exprs[start].varies != Varies::Never);
        entry->second[axis] = isApart ? start : ExprId{};
      }
    });
  });
  for (const BufferId buffer : varying_)
    if (std::ranges::none_of(starts[buffer], [](ExprId start) { return static_cast<bool>(start); }))
      carried_.insert(buffer);
}

/// A stretch runs from the first to the last use of a carried buffer or of a loaded value. Control that
/// depends on the trip is one too.
void TripFlow::findSerial(Block block, bool isTop) {
  std::vector<size_t> ends(block.size());
  std::unordered_map<BufferId, size_t> firstUse;
  std::unordered_map<VarId, size_t> loads;
  for (size_t i = 0; i < block.size(); ++i) {
    const Op& op = module_[block[i]];
    const bool isControl = op.kind == OpKind::For || op.kind == OpKind::If;
    if (op.kind == OpKind::Load)
      loads[op.var] = i;
    if (op.kind == OpKind::Load || (isControl && std::ranges::any_of(op.inputs, [&](const Operand& input) {
                                      return usesTrip(input.scalar);
                                    })))
      ends[i] = i + 1;
    walk(module_, block.subspan(i, 1), [&](OpId id) {
      forEachRef(module_[id], [&](Ref ref) {
        if (isTop && isCarried(ref.buffer))
          ends[firstUse.try_emplace(ref.buffer, i).first->second] = i + 1;
      });
      if (!loads.empty())
        forEachScalar(module_[id], [&](ExprId scalar) {
          module_.exprs.forEachVar(scalar, [&](VarId var) {
            if (const auto load = loads.find(var); load != loads.end())
              ends[load->second] = i + 1;
          });
        });
    });
  }
  for (size_t first = 0, end = 0; first < block.size(); first = std::max(end, first + 1)) {
    end = ends[first];
    for (size_t i = first; i < end; ++i)
      end = std::max(end, ends[i]);
    if (end == 0) {
      findSerial(module_[block[first]].body, false);
      findSerial(module_[block[first]].orElse, false);
      continue;
    }
    serial_[block[first]] = block.subspan(first, end - first);
    walk(module_, serial_[block[first]], [&](OpId id) { repeated_.insert(id); });
  }
}

/// Vector ops that grew on their own would have to store what they pass to the stretch or take from it.
void TripFlow::widenStretches(int64_t leastElements) {
  const Block body = loop_.body;
  const auto isVectorWork = [&](OpId id) { return module_[id].buffer || isVectorOp(module_[id].kind); };
  const auto mayJoin = [&](OpId id, Block stretch) {
    if (!isVectorOp(module_[id].kind) || repeated_.contains(id) || isInvariant(id))
      return false;
    const int64_t elements = analysis::elementsOf(module_, analysis::loopRef(module_, module_[id]));
    bool shares = false;
    forEachAccess(module_, Block(&id, 1), [&](const Access& own) {
      if (elements >= leastElements && analysis::elementsOf(module_, own.ref) == elements)
        forEachAccess(module_, stretch, [&](const Access& other) {
          shares = shares || (own.ref == other.ref && (own.isResult() || other.isResult()));
        });
    });
    return shares;
  };
  for (size_t i = 0; i < body.size(); ++i) {
    const Block stretch = serialFrom(body[i]);
    if (stretch.empty() || !std::ranges::all_of(stretch, isVectorWork))
      continue;
    size_t first = i, end = i + stretch.size();
    const auto isFree = [&](size_t at) { return module_[body[at]].buffer && !repeated_.contains(body[at]); };
    // An `alloc` joins with the op that follows it.
    while (first > 0 && (isFree(first - 1) || mayJoin(body[first - 1], body.subspan(first, end - first))))
      --first;
    for (size_t next = end; next < body.size(); ++next)
      if (mayJoin(body[next], body.subspan(first, end - first)))
        end = next + 1;
      else if (!isFree(next))
        break;
    serial_.erase(body[i]);
    walk(module_, serial_[body[first]] = body.subspan(first, end - first),
         [&](OpId id) { repeated_.insert(id); });
    i = end - 1;
  }
}

bool TripFlow::readsVarying(const Op& op) const {
  bool found = false;
  forEachScalar(op, [&](ExprId scalar) { found = found || usesTrip(scalar); });
  forEachRef(op, [&](Ref ref) { found = found || varies(ref.buffer); });
  return found;
}

bool TripFlow::isInvariant(OpId id) const {
  bool holds = true;
  walk(module_, Block(&id, 1),
       [&](OpId inner) { holds = holds && !repeated_.contains(inner) && !readsVarying(module_[inner]); });
  return holds;
}

/// The ops of a `fused` vary together.
void TripFlow::findVarying() {
  for (size_t known = SIZE_MAX; known != varying_.size();) {
    known = varying_.size();
    walk(module_, loop_.body, [&](OpId id) {
      if ((module_[id].dest || module_[id].kind == OpKind::Fused) && !isInvariant(id))
        forEachAccess(module_, Block(&id, 1), [&](const Access& access) {
          if (access.isResult())
            varying_.insert(access.ref.buffer);
        });
    });
  }
}

bool onlyStreams(const Module& module, Block block) {
  bool holds = true;
  walk(module, block,
       [&](OpId id) { holds = holds && module[id].kind != OpKind::Mma && module[id].kind != OpKind::Mcast; });
  return holds;
}

bool mayReorderTrips(const Module& module, const Op& loop) {
  bool may = !loop.find(AttrKey::Stages);
  walk(module, loop.body, [&](OpId id) {
    const Op& op = module[id];
    may = may && op.kind != OpKind::Print && info(op.kind).opClass != OpClass::Wait &&
          !op.find(AttrKey::Stages) && !op.find(AttrKey::Raw) &&
          (!op.buffer || (module[op.buffer].slotAxes == 0 && !module[op.buffer].address));
  });
  return may;
}

} // namespace ptoc::passes
