// Picks the expressions that are printed once, as `let`s, so that the text grows with the graph.
#pragma once

#include "ir/names.h"

namespace ptoc::ir {

/// An expression with more nodes than this is never written in place.
inline constexpr uint32_t kLargestInlineTree = 24;

/// Each `let` goes just after the last of its variables is defined.
class Lets {
public:
  Lets(const Module& module, Names& names);

  /// Empty for an expression that is written in place.
  std::string_view nameOf(ExprId id) const { return facts_[id].name; }
  std::span<const ExprId> atStart() const { return groups_[0]; }
  std::span<const ExprId> after(VarId var) const { return groups_[rankOf_[var]]; }

private:
  struct Facts {
    uint32_t uses = 0;
    /// The highest among its variables.
    uint32_t rank = 0;
    std::string_view name;
  };

  uint32_t use(ExprId id);

  const Exprs& exprs_;
  SideTable<Expr, Facts> facts_;
  /// Variables are ranked in program order from 1. Parameters have 0.
  SideTable<Var, uint32_t> rankOf_;
  /// Each after those inside it.
  std::vector<ExprId> used_;
  std::vector<std::vector<ExprId>> groups_;
};

} // namespace ptoc::ir
