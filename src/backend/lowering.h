// What the parts of `lower-views` share.
#pragma once

#include "backend/views.h"

namespace ptoc::backend {

struct Lowering {
  Lowering(ir::Module& module, const Target& target, Effort effort)
      : module(module), exprs(module.exprs), target(target), builder(effort), scalars(module, builder),
        views(module, target, builder, scalars) {}

  ir::Module& module;
  ir::Exprs& exprs;
  const Target& target;
  CodeBuilder builder;
  Scalars scalars;
  Views views;
};

/// Takes the IR after `insert-sync`.
Code lowerViews(ir::Module& module, const Target& target, Effort effort);
/// A `copy` or an `mcast`.
void lowerTransfer(Lowering& lowering, const ir::Op& op);
/// A `fused`, or a vector op on its own.
void lowerVectorLoop(Lowering& lowering, const ir::Op& op);

} // namespace ptoc::backend
