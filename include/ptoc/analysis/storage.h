// Where a placed tile's elements are, relative to its address.
#pragma once

#include "ptoc/ir/module.h"
#include "ptoc/target/target.h"

namespace ptoc::analysis {

/// A blocked layout covers the last two axes that are not slots; a tile with just one is a single row.
struct Storage {
  int64_t bytes = 0;
  /// In bytes, for each axis; 0 for the blocked ones.
  ir::Sizes strides;
  /// The blocked axes, or -1.
  int rowAxis = -1;
  int colAxis = -1;
  /// The number of blocks across.
  int64_t pitch = 0;
};

Storage storageOf(const ir::Buffer& tile, const Target& target);

} // namespace ptoc::analysis
