// Behind a quotient, no pass sees that boxes lie side by side or stay the same for some trips. The scheduler
// flattens the nest again if nothing comes of that.
#include "passes/canonical/unflatten.h"

#include "passes/canonical/trips.h"
#include "passes/merging/recipe.h"

#include <fmt/format.h>

namespace ptoc::passes {

using namespace ir;

namespace {

/// Each level of a nest copies all that is inside it.
constexpr int64_t kMostOps = 160;
constexpr uint32_t kMostNodesOfSubscript = 64;

class Unflattener {
public:
  Unflattener(Module& module, const Context& context)
      : module_(module), exprs_(module.exprs), context_(context), builder_(module) {}

  void run() {
    module_.body = rewriteLoops(builder_, module_.body, [&](const Op& loop) { return unflatten(loop); });
  }

private:
  bool unflatten(const Op& loop) {
    const std::optional<int64_t> count = exprs_.constant(loop.inputs[1].scalar);
    if (!count || !exprs_.is(loop.inputs[0].scalar, 0) || module_.intAttr(loop, AttrKey::Step) != 1 ||
        std::ssize(loop.body) > 2 * kMostOps || countOps(module_, loop.body) > kMostOps)
      return false;
    int64_t inner = 1;
    forEachAccess(module_, loop.body, [&](const Access& access) {
      if (module_[access.ref.buffer].isTensor())
        for (const Sub& sub : access.ref.subs)
          if (exprs_[sub.start].treeSize <= kMostNodesOfSubscript)
            inner = std::max(inner, largestDivisor(sub.start, loop.var, *count));
    });
    if (inner == 1 || !mayChangeLoop(module_, loop))
      return false;

    context_.remark(Diag::Hoisted, loop.loc, [&] {
      return fmt::format("its subscripts divide %{} by {}, so it runs as {} rounds of {} trips",
                         exprs_[loop.var].name, inner, *count / inner, inner);
    });
    builder_.loc = loop.loc;
    emitLoop(loop, *count / inner, [&](ExprId round) {
      const Block trips = builder_.nested([&] {
        emitLoop(loop, inner, [&](ExprId trip) {
          Cloner cloner(builder_);
          cloner.scalars.bind(loop.var, exprs_.add(exprs_.scale(round, inner), trip));
          cloner.clone(loop.body);
        });
      });
      if (!unflatten(module_[trips[0]]))
        builder_.append(trips);
    });
    return true;
  }

  void emitLoop(const Op& like, int64_t count, const std::function<void(ExprId)>& body) {
    builder_.forLoop(exprs_[like.var].name, exprs_.integer(0), exprs_.integer(count), 1, body);
  }

  /// Of the constants that `scalar` divides the variable by, and that part its `count` values evenly; or 1.
  int64_t largestDivisor(ExprId scalar, VarId var, int64_t count) const {
    const Expr& node = exprs_[scalar];
    if (node.kind == ExprKind::Div && exprs_[node.lhs].var == var) {
      const int64_t divisor = exprs_.constant(node.rhs).value_or(0);
      return divisor > 1 && divisor < count && count % divisor == 0 ? divisor : 1;
    }
    int64_t largest =
        node.lhs ? std::max(largestDivisor(node.lhs, var, count), largestDivisor(node.rhs, var, count)) : 1;
    for (const Term& term : node.terms)
      largest = std::max(largest, largestDivisor(term.expr, var, count));
    return largest;
  }

  Module& module_;
  Exprs& exprs_;
  const Context& context_;
  Builder builder_;
};

} // namespace

void unflattenLoops(Module& module, const Context& context) {
  if (module.settings.optLevel >= 2 && !module.settings.vendorSync)
    Unflattener(module, context).run();
}

} // namespace ptoc::passes
