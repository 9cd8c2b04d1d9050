// All that the choice of a template may depend on. A key holds no id, so it outlives its module.
#pragma once

#include "ptoc/ir/module.h"
#include "ptoc/target/target.h"

namespace ptoc::tilelib {

struct KeyScalar {
  enum class Kind : uint8_t { Int, Float, RunTimeInt, RunTimeFloat };

  Kind kind = Kind::Int;
  /// An integer, or the bits of a `double`. Run-time values are numbered, and equal expressions get one
  /// number.
  int64_t value = 0;

  bool isConstant() const { return kind == Kind::Int || kind == Kind::Float; }
  bool operator==(const KeyScalar&) const = default;
};

struct KeyAxis {
  KeyScalar length;
  /// The most that the length can be.
  int64_t room = 0;

  bool operator==(const KeyAxis&) const = default;
};

struct KeyOperand {
  enum class Kind : uint8_t { Absent, Scalar, Box };

  Kind kind = Kind::Absent;
  KeyScalar scalar;
  DType dtype = DType::F32;
  Space space = Space::Rsram;
  Layout layout = Layout::Row;
  InlineVector<KeyAxis, ir::kMaxAxes> axes;
  /// Whether each element is certain to have been written. Known only for a `gather` or a `scatter`.
  bool isDefined = false;

  /// The most that a box can hold, saturating.
  int64_t elements() const;
  int64_t bytes() const { return packedBytes(dtype, elements()); }
  bool suitsVectorUnit() const;
  bool operator==(const KeyOperand&) const = default;
};

struct KeyAttr {
  ir::AttrKey key = ir::AttrKey::Pad;
  KeyScalar value;
  /// A core's column.
  KeyScalar second;

  bool operator==(const KeyAttr&) const = default;
};

struct Key {
  const Target* target = nullptr;
  ir::OpKind op = ir::OpKind::Copy;
  InlineVector<KeyOperand, ir::kMaxInputs> inputs;
  KeyOperand dest;
  /// Those that hold text are left out.
  InlineVector<KeyAttr, 8> attrs;
  /// Whether an input may share elements with a result.
  bool overlaps = false;
  /// The results after `dest`.
  std::vector<KeyOperand> moreDests;
  /// Whether a `put` or a `broadcast` writes the very box that it reads.
  bool isInPlace = false;

  /// Null if absent.
  const KeyAttr* find(ir::AttrKey key) const;
  /// A compile-time attribute, or its default.
  template <class IntOrEnum = int64_t>
  IntOrEnum attr(ir::AttrKey key) const {
    const KeyAttr* found = find(key);
    return static_cast<IntOrEnum>(found ? found->value.value : ir::info(key).fallback);
  }
  size_t hash() const;
  /// Compares targets by their contents.
  bool operator==(const Key& other) const;
};

/// The key of an op whose tiles are placed. It refers to `target`.
Key keyOf(const ir::Module& module, const ir::Op& op, const Target& target, bool overlaps = false);

/// Why the machine cannot do the op as it stands; empty if it can.
std::string_view whyNotNative(const Key& key);

} // namespace ptoc::tilelib
