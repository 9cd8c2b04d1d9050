// The meaning of each op that computes, on values whose elements are all defined.
#pragma once

#include "interp/value.h"

namespace ptoc::interp {

/// The language's `cast`.
Value convert(Value value, DType dtype);

/// An element-wise op other than `iota`. The inputs are stretched to one shape.
Value applyElementwise(ir::OpKind kind, std::span<Value> inputs, DType result);

/// `start` plus the index along `axis`.
Value iota(Cell start, const ir::Sizes& shape, int64_t axis);

/// Adds `left * right` to `sum`, in `f32`.
void multiplyAdd(const Value& left, const Value& right, bool transposeRight, Value& sum);

/// Reduces any number of values, in `f32` or `i32`, and converts once at the end.
class Reduction {
public:
  Reduction(ir::Reducer reducer, DType source, DType result, const ir::Sizes& shape);

  /// Takes in `value` along `axis`; with -1, element for element.
  void add(Value value, int64_t axis);
  /// Takes in the old contents of a destination.
  void combine(Value old);
  Value finish() const { return convert(partial_, result_); }

private:
  void fold(const Value& value, int64_t axis);

  ir::Reducer reducer_;
  DType result_;
  Value partial_;
};

} // namespace ptoc::interp
