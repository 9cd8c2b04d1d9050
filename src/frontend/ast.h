// The syntax tree. It lives in an arena, and nothing in it has been checked beyond the grammar.
#pragma once

#include "ptoc/ir/module.h"
#include "ptoc/support/signature.h"
#include "ptoc/support/source_text.h"
#include "ptoc/support/store.h"

#include <deque>

namespace ptoc::frontend {

/// A name without its sigil, or the contents of a string.
using Symbol = Id<std::string_view>;

/// Gives equal texts one id. The ops' names come first, so that such a symbol's index is its `OpKind`.
class Symbols {
public:
  Symbols();

  /// The text must outlive this.
  Symbol intern(std::string_view text);
  std::string_view operator[](Symbol symbol) const { return texts_[symbol.index]; }

private:
  struct Slot {
    Symbol symbol;
    uint32_t hash = 0;
  };

  Slot& slotFor(uint32_t hash, std::string_view text);

  std::vector<std::string_view> texts_;
  /// Open addressing.
  std::vector<Slot> table_;
};

inline std::optional<ir::OpKind> opNamed(Symbol symbol) {
  return symbol.index < ir::kOps.size() ? std::optional(static_cast<ir::OpKind>(symbol.index)) : std::nullopt;
}

/// An expression, a reference, a subscript or an attribute's value.
struct Node {
  // clang-format off
  enum class Kind : uint8_t {
    Integer, Float, String, Word, Local,
    // `%name[children]`, `name(children)`, `@name(children)`, `name = child`, `(a, b)` and `[children]`.
    Subscript, Call, FuncCall, Attribute, Pair, List,
    // The subscripts `:`, `new`, `lo : hi` or `lo : hi : step`, and `start +: length`.
    All, New, Range, Span,
    Neg, Not, Or, And, Eq, Ne, Lt, Le, Gt, Ge, Add, Sub, Mul, Div, Mod, BitAnd, BitOr, BitXor, Shl, Shr
  };
  // clang-format on

  Kind kind = Kind::Integer;
  /// Whether it holds a `FuncCall`, which may have effects.
  bool callsFunc = false;
  uint16_t depth = 1;
  SourceLoc loc;
  /// An integer, a float's bits, a symbol's index, or the line and column of a binary operator's sign.
  int64_t value = 0;
  std::span<const Node> children;

  Symbol symbol() const { return {static_cast<uint32_t>(value)}; }
  static int64_t valueOfSign(SourceLoc sign) { return int64_t{sign.line} << 32 | sign.column; }
  SourceLoc sign() const {
    return {static_cast<uint32_t>(value >> 32), static_cast<uint32_t>(value), 1, loc.frame};
  }
};

struct Name {
  Symbol symbol;
  SourceLoc loc;

  explicit operator bool() const { return static_cast<bool>(symbol); }
};

/// `name = value`: an attribute, a loop's `step` or `stages`, or a const.
struct Assignment {
  Name name;
  Node value;
};

struct Stmt {
  /// `Define` is `%name = expr`.
  // clang-format off
  enum class Kind : uint8_t { Let, Var, Set, Alloc, View, Load, Op, Define, For, While, If, Fused, Call, Return, Assert };
  // clang-format on

  Kind kind = Kind::Op;
  /// Of the keyword or the op's name.
  SourceLoc loc;
  /// The `%name` that it defines.
  Name result;
  /// The op, the dtype of an `alloc`, the func of a `call`, or the target of a `set`. A `Define` has an op
  /// if it starts with `OP(x)`, which is a call only if `x` turns out to be a tile.
  Name word;
  /// Also the sizes of an `alloc`, a loop's bounds and a condition.
  std::span<const Node> operands;
  /// What stands after `->`.
  std::span<const Node> dests;
  std::span<const Assignment> attributes;
  std::span<const Stmt> body, orElse;
  /// The part of `File::assigned` that stands inside it.
  uint32_t firstSet = 0, endSet = 0;
};

/// A func's parameter has only a name.
struct Param {
  Name name;
  /// Set for a tensor.
  std::optional<Intent> intent;
  /// A tensor's dtype, or `int` or `f32`.
  Name type;
  std::span<const Node> sizes;
  /// The two axes of `shard`, or the one of `line`.
  std::span<const Node> placement;
  std::span<const Assignment> attributes;
};

/// A func or a kernel.
struct Routine {
  Name name;
  std::span<const Param> params;
  std::span<const Stmt> body;
};

/// After `line`, by a `#loc`, the text stands for `origin`, or for itself if that has no line.
struct Mark {
  uint32_t line = 0;
  SourceLoc origin;
};

struct SourceFile {
  /// Empty if only a `#loc` names the file.
  std::string_view text;
  std::vector<Mark> marks = {};
  /// Indexed when a message first needs it.
  std::optional<SourceText> lines = {};
};

/// A source, with all that it imports. In the tree, the frame of a place is just its file.
struct File {
  /// Both have one entry for each file, and the first is the one being compiled.
  Frames frames;
  std::deque<SourceFile> sources;
  std::deque<std::string> importedTexts;
  Arena arena;
  Symbols symbols;
  /// The `module` line that marks printed IR.
  std::optional<Stmt> header;
  /// The statements of printed IR that stand after a `retreat`.
  std::map<SourceLoc, ir::Retreat> retreats;
  std::vector<Assignment> consts;
  std::vector<Routine> funcs;
  std::vector<Routine> kernels;
  /// The target of each `set`, in order.
  std::vector<Symbol> assigned;
  int64_t statementCount = 0, nodeCount = 0;

  uint32_t addSource(std::string name, std::string_view text);
  /// The text at `loc`, for a message.
  std::string_view spelling(SourceLoc loc);
  /// The place that `loc` stands for, by the `#loc` before it.
  SourceLoc originOf(SourceLoc loc) const;

  /// Passes add ops, blocks and operators, so printed IR gets twice each limit.
  int64_t allowed(int64_t limit) const { return header ? 2 * limit : limit; }
};

} // namespace ptoc::frontend
