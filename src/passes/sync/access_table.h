// The accesses of each op, with their bytes and their exposure to multicasts.
#pragma once

#include "passes/sync/pending.h"

namespace ptoc::passes {

/// Adds the accesses of one op, without those inside it. Registers and `in` tensors cannot race and have
/// none.
void appendAccesses(ir::Module& module, const Target& target, ir::OpId id, std::vector<Access>& accesses);

class AccessTable {
public:
  /// Tiles without an address are taken to share no bytes.
  AccessTable(ir::Module& module, const Target& target);

  /// A `fused` has those of its ops; `for` and `if` have none.
  std::span<const Access> of(ir::OpId id) const {
    return std::span(accesses_).subspan(ranges_[id].first, ranges_[id].second);
  }

private:
  void collect(ir::Block block);
  void findExposure(Direction line);

  ir::Module& module_;
  const Target& target_;
  std::vector<Access> accesses_;
  /// The first access and the count.
  SideTable<ir::Op, std::pair<uint32_t, uint32_t>> ranges_;
};

} // namespace ptoc::passes
