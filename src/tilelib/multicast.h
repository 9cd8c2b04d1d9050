// One step between cores, on whatever routes the target has.
#pragma once

#include "builtin.h"

namespace ptoc::tilelib {

/// The rows or columns that a collective crosses, in order.
using Lines = InlineVector<Direction, 2>;

/// The lines of a `dir` group that have more than one core, starting with `first` if there are two.
Lines linesOf(Mesh mesh, Direction dir, Direction first);

/// A template's refusal for groups that are a single line.
std::string needsBothLines(const Key& key);

struct Hop {
  Direction line = Direction::Horizontal;
  /// Whether this core sends, and to which positions.
  ir::ExprId sends, mask;
  /// Whether this core receives; unset where only the sender can tell.
  ir::ExprId receives;
};

/// Every core sends to its whole line, itself included.
Hop everyoneAlong(Site& site, Direction line);

/// The mask of one position of a line.
ir::ExprId maskOf(Site& site, Direction line, ir::ExprId position);

/// Picks the part of a destination that this core's send fills.
using Place = std::function<ir::Ref(ir::Ref)>;

/// Sends `from` to `to` on the receivers, through RSRAM at whichever end needs it. The sends that a core
/// receives must fill all of `to` between them.
void send(Site& site, const Hop& hop, ir::Ref from, ir::Ref to, const Place& place = std::identity());

} // namespace ptoc::tilelib
