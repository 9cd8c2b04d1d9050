// The statements that fusion reorders: a group of vector ops that will be one loop, or any other op.
#pragma once

#include "ptoc/analysis/vector_loop.h"

namespace ptoc::passes {

struct Group {
  struct Touch {
    /// Only the reference is set outside vector loops.
    analysis::Walk walk;
    bool writes = false;
    bool reduces = false;
    /// The index in `ops`.
    size_t op = 0;
  };

  /// Flattens a `fused`, and summarises any other op with all that is inside it.
  Group(const ir::Module& module, ir::OpId id);
  /// A loop of these vector ops.
  Group(const ir::Module& module, std::span<const ir::OpId> vectorOps);

  bool isLoop = false;
  /// Whether it holds an `assert`, which no op may move above.
  bool guards = false;
  bool hasRunTimeOperands = false;
  ir::Shape shape;
  std::vector<ir::OpId> ops;
  /// In program order.
  std::vector<Touch> touches;
  ir::VarId defines;
  std::vector<ir::VarId> usesLoaded;
  /// Bloom filters of the buffers.
  uint64_t touched = 0;
  uint64_t written = 0;

  /// Adds a later loop's ops to the end of this one.
  void append(const Group& later);

private:
  void add(const ir::Module& module, const ir::Op& op);
};

/// Whether `later` has to stay after `earlier`.
bool dependsOn(const ir::Exprs& exprs, const Group& later, const Group& earlier);

/// Whether one loop reads the very elements that the other reads or writes, so that fusing them saves a load.
bool sharesData(const Group& a, const Group& b);

/// Why the two cannot be one loop, if they cannot.
std::optional<std::string_view> obstacle(const ir::Module& module, const Target& target, const Group& earlier,
                                         const Group& later);

} // namespace ptoc::passes
