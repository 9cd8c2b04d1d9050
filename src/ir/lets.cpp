// Picks the expressions that are printed once, as `let`s.
#include "ir/lets.h"

namespace ptoc::ir {
namespace {

/// A smaller expression reads better in place, however often it comes.
constexpr uint32_t kSmallestShared = 7;

} // namespace

Lets::Lets(const Module& module, Names& names) : exprs_(module.exprs) {
  uint32_t ranks = 1;
  walk(module, module.body, [&](OpId id) {
    forEachScalar(module[id], [&](ExprId scalar) { use(scalar); });
    if (module[id].var)
      rankOf_[module[id].var] = ranks++;
  });
  groups_.resize(ranks);
  for (const ExprId id : used_) {
    Facts& facts = facts_[id];
    if (const uint32_t size = exprs_[id].treeSize;
        size > kLargestInlineTree || (size >= kSmallestShared && facts.uses > 1)) {
      facts.name = names.claim("e");
      groups_[facts.rank].push_back(id);
    }
  }
}

uint32_t Lets::use(ExprId id) {
  const Expr& node = exprs_[id];
  if (node.treeSize == 1)
    return node.var ? rankOf_[node.var] : 0;
  if (facts_[id].uses++ > 0)
    return facts_[id].rank;
  uint32_t rank = 0;
  if (node.lhs) {
    rank = use(node.lhs);
    rank = std::max(rank, use(node.rhs));
  }
  for (const Term& term : node.terms)
    rank = std::max(rank, use(term.expr));
  used_.push_back(id);
  return facts_[id].rank = rank;
}

} // namespace ptoc::ir
