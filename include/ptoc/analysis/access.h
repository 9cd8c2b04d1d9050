// What an op touches, on which unit, and whether two touches can meet.
#pragma once

#include "ptoc/ir/module.h"
#include "ptoc/target/target.h"

namespace ptoc::analysis {

/// Whether the op reads its destination before it writes it.
bool readsDest(const ir::Module& module, const ir::Op& op);
/// Whether, on every core, the op writes all of its destination's box without reading it.
bool overwritesDest(ir::Module& module, const ir::Op& op);
/// Whether the reference is all of a tile.
bool coversTile(const ir::Module& module, ir::Ref ref);

/// The `Index` and `Range` subscripts: one for each axis of the buffer.
using Box = InlineVector<ir::Sub, ir::kMaxAxes>;
Box boxOf(ir::Ref ref);
std::span<const ir::Sub> substituteBox(ir::Module& module, std::span<const ir::Sub> box,
                                       ir::Substitution& substitute);

/// Whether the two name the same elements.
bool sameBox(ir::Ref a, ir::Ref b);
/// False only where the boxes, of one buffer, are proved apart along some axis.
bool mayOverlap(const ir::Exprs& exprs, std::span<const ir::Sub> a, std::span<const ir::Sub> b);
bool mayOverlap(const ir::Exprs& exprs, ir::Ref a, ir::Ref b);

/// The route of a placed `copy`, `transpose` or `mcast`, or null if the machine has none.
const Route* routeOf(const ir::Module& module, const Target& target, const ir::Op& op);
/// The unit that does a placed, native op's work. The scalar core's own ops have none.
std::optional<Unit> unitOf(const ir::Module& module, const Target& target, const ir::Op& op);

/// The cores that may send or receive in an `mcast`.
CoreSet participants(const ir::Module& module, const ir::Op& mcast);

} // namespace ptoc::analysis
