// What the two passes that apply templates share.
#pragma once

#include "ptoc/passes/passes.h"
#include "ptoc/tilelib/library.h"

namespace ptoc::passes {

/// Emits the block's loops and branches as they are, and calls `replace` to emit each of its other ops.
void replaceOps(ir::Builder& builder, ir::Block block, const std::function<void(ir::OpId)>& replace);

/// Whether an input may share elements with the destination.
bool overlapsDest(const ir::Module& module, const ir::Op& op);

/// Throws `Error` if there is no library, or if this op comes from too many templates inside each other.
std::shared_ptr<const tilelib::Candidates> candidatesFor(const Context& context, const tilelib::Key& key,
                                                         SourceLoc loc, int depth);

} // namespace ptoc::passes
