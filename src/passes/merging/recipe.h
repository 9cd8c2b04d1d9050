// The choices that `merge-trips` makes for one nest, and the code that comes of them.
#pragma once

#include "ptoc/analysis/machine.h"
#include "ptoc/passes/passes.h"

#include <map>

namespace ptoc::passes {

/// So many trips of a loop run as one, or else each runs in so many parts.
struct Grain {
  int64_t trips = 1, parts = 1;
  /// Whether the trips share only their transfers, through tables.
  bool hasTables = false;

  auto operator<=>(const Grain&) const = default;
};

/// The changes that a recipe allows throughout its nest, or those that building it made.
struct Changes {
  bool hoists = false;
  bool preloads = false;
  /// Multiplies grow along K even where that repeats the copies of their operands.
  bool deepens = false;
  bool spreads = false;

  auto operator<=>(const Changes&) const = default;
};

struct Recipe {
  /// By loop, in program order.
  std::vector<Grain> grains;
  Changes allowed{.deepens = true};
  /// The most neighbouring copies that become one.
  size_t neighbours = 1;

  auto operator<=>(const Recipe&) const = default;
};

struct BuiltNest {
  ir::Block statements;
  Changes made;
};

bool mayChangeLoop(const ir::Module& module, const ir::Op& loop);

/// What has become of each inner loop, by the part of a recipe that bears on it.
using BuiltLoops = std::map<std::pair<ir::OpId, Recipe>, BuiltNest>;

/// The first of `loops` holds the others, and stays as it was. A trial shares its statements with other
/// trials.
BuiltNest buildNest(const analysis::Machine& machine, std::span<const ir::OpId> loops, const Recipe& recipe,
                    BuiltLoops& known);
/// The same for good, with a remark for each change.
ir::Block buildNest(const analysis::Machine& machine, std::span<const ir::OpId> loops, const Recipe& recipe,
                    const Context& context);

} // namespace ptoc::passes
