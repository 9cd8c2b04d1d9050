// Builds blocks of ops, and copies them.
#pragma once

#include "ptoc/ir/module.h"

namespace ptoc::ir {

class Builder {
public:
  explicit Builder(Module& module, SourceLoc loc = {}) : module(module), exprs(module.exprs), loc(loc) {}

  Module& module;
  Exprs& exprs;
  /// Given to each new op and tile.
  SourceLoc loc;

  void append(OpId id) { ops_.push_back(id); }
  void append(Block block) { ops_.insert(ops_.end(), block.begin(), block.end()); }
  OpId emit(OpKind kind, std::span<const Operand> inputs, Ref dest, std::span<const Attr> attrs);
  OpId emit(OpKind kind, std::initializer_list<Operand> inputs, Ref dest = {},
            std::initializer_list<Attr> attrs = {});

  /// Emits an `alloc` and returns the whole tile.
  Ref alloc(std::string_view name, DType dtype, const Sizes& shape, std::optional<Space> space = {},
            std::optional<Layout> layout = {});
  /// The same for a tile with the shape of `like`, valid shape included.
  Ref allocLike(std::string_view name, DType dtype, Ref like, std::optional<Space> space = {},
                std::optional<Layout> layout = {});
  /// Emits the `alloc` of a buffer that is already in the module.
  void declare(BufferId buffer);
  /// Emits a `load` and returns its value.
  ExprId load(std::string_view name, Ref element, Varies varies);

  /// Collects what `build` emits as a block of its own.
  Block nested(const std::function<void()>& build);
  OpId forLoop(std::string_view name, ExprId lower, ExprId upper, int64_t step,
               const std::function<void(ExprId)>& build);
  /// A constant condition emits the body alone, or nothing.
  void ifThen(ExprId condition, const std::function<void()>& build);
  OpId fused(const std::function<void()>& build);

  /// Returns the ops emitted so far, and starts afresh.
  Block finish();

private:
  std::vector<OpId> ops_;
};

/// Copies ops. Each copy has its own variables and tiles, and an `if` or `assert` that becomes constant is
/// folded.
class Cloner {
public:
  explicit Cloner(Builder& builder) : scalars(builder.exprs), builder_(builder) {}

  Substitution scalars;

  /// Redirects `from` to the part of `to` that the leading subscripts pick.
  void redirect(BufferId from, BufferId to, std::vector<Sub> leading = {});
  void clone(OpId id);
  void clone(Block block);
  Ref rewrite(Ref ref);

private:
  struct Redirection {
    BufferId to;
    std::vector<Sub> leading;
  };

  Builder& builder_;
  std::unordered_map<BufferId, Redirection> buffers_;
};

} // namespace ptoc::ir
