// Element-wise ops and reductions: one case for each.
#include "interp/arithmetic.h"

#include <cmath>
#include <numbers>

namespace ptoc::interp {
namespace {

using ir::OpKind;
using ir::Reducer;

/// As in IEEE 754-2019: a NaN wins, and -0 is below 0.
float minimum(float a, float b) {
  return std::isnan(a) || a < b || (a == b && std::signbit(a)) ? a : b;
}
float maximum(float a, float b) {
  return std::isnan(a) || a > b || (a == b && !std::signbit(a)) ? a : b;
}
int64_t minimum(int64_t a, int64_t b) {
  return std::min(a, b);
}
int64_t maximum(int64_t a, int64_t b) {
  return std::max(a, b);
}

double sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}
/// `x * sigmoid(gate)`, which tends to 0 as both fall.
double gated(double x, double gate) {
  return x == -HUGE_VAL ? -0.0 : x * sigmoid(gate);
}
/// `(1 + tanh(u)) / 2` is `sigmoid(2u)`.
double gelu(double x) {
  return gated(x, 2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

/// Integers are computed in 64 bits, where nothing overflows, and wrap as they become cells.
template <class Number>
Number numberOf(Cell cell) {
  if constexpr (std::is_floating_point_v<Number>)
    return floatOf(cell);
  else
    return intOf(cell);
}
template <class Number>
Cell cellFrom(Number number) {
  if constexpr (std::is_floating_point_v<Number>)
    return cellOf(static_cast<float>(number));
  else
    return static_cast<Cell>(number);
}

/// Replaces each element of the first input by `function` of it, and of the second's if it takes two.
template <class Number, class Function>
void map(std::span<Value> inputs, Function function) {
  const Cell* second = inputs.back().cells.data();
  for (Cell& cell : inputs.front().cells) {
    if constexpr (std::is_invocable_v<Function, Number>)
      cell = cellFrom(function(numberOf<Number>(cell)));
    else
      cell = cellFrom(function(numberOf<Number>(cell), numberOf<Number>(*second++)));
  }
}

/// Folds `value` into `partial` along `axis`.
template <class Number, class Function>
void foldWith(Value& partial, const Value& value, int64_t axis, Function function) {
  const auto [outer, length, inner] = around(value.shape, axis);
  if (outer * inner != partial.size())
    throw Misfit();
  const Cell* next = value.cells.data();
  for (int64_t i = 0; i < outer; ++i)
    for (int64_t k = 0; k < length; ++k)
      for (Cell& cell : std::span(partial.cells).subspan(i * inner, inner))
        cell = cellFrom(function(numberOf<Number>(cell), numberOf<Number>(*next++)));
}

/// Rounds or wraps cells that were computed in `f32` or `i32`.
void fit(Value& value, DType dtype) {
  value.dtype = dtype;
  if (dtype != DType::F32 && dtype != DType::I32)
    for (Cell& cell : value.cells)
      cell = widen(dtype, narrow(dtype, cell));
}

void select(std::span<Value> inputs) {
  for (int64_t i = 0; i < inputs[0].size(); ++i)
    inputs[0].cells[i] = inputs[inputs[0].cells[i] != 0 ? 1 : 2].cells[i];
}

/// Leaves the result, not yet rounded, in the first input.
void compute(OpKind kind, std::span<Value> inputs) {
  const DType dtype = inputs.back().dtype;
  const auto floats = [&](auto function) { map<float>(inputs, function); };
  const auto integers = [&](auto function) { map<int64_t>(inputs, function); };
  const auto numbers = [&](auto function) { isFloat(dtype) ? floats(function) : integers(function); };
  switch (kind) {
  case OpKind::Neg: return numbers([](auto a) { return -a; });
  case OpKind::Abs: return numbers([](auto a) { return std::abs(a); });
  case OpKind::Relu: return numbers([](auto a) { return maximum(a, decltype(a){0}); });
  case OpKind::Exp: return floats([](float a) { return std::exp(a); });
  case OpKind::Exp2: return floats([](float a) { return std::exp2(a); });
  case OpKind::Log: return floats([](float a) { return std::log(a); });
  case OpKind::Log2: return floats([](float a) { return std::log2(a); });
  case OpKind::Sqrt: return floats([](float a) { return std::sqrt(a); });
  case OpKind::Rsqrt: return floats([](float a) { return 1 / std::sqrt(a); });
  case OpKind::Recip: return floats([](float a) { return 1 / a; });
  case OpKind::Floor: return floats([](float a) { return std::floor(a); });
  case OpKind::Ceil: return floats([](float a) { return std::ceil(a); });
  case OpKind::Round: return floats([](float a) { return std::nearbyint(a); });
  case OpKind::Trunc: return floats([](float a) { return std::trunc(a); });
  case OpKind::Sigmoid: return floats([](float a) { return sigmoid(a); });
  case OpKind::Tanh: return floats([](float a) { return std::tanh(a); });
  case OpKind::Silu: return floats([](float a) { return gated(a, a); });
  case OpKind::Gelu: return floats([](float a) { return gelu(a); });
  case OpKind::Add: return numbers([](auto a, auto b) { return a + b; });
  case OpKind::Sub: return numbers([](auto a, auto b) { return a - b; });
  case OpKind::Mul: return numbers([](auto a, auto b) { return a * b; });
  case OpKind::Div: return floats([](float a, float b) { return a / b; });
  case OpKind::Min: return numbers([](auto a, auto b) { return minimum(a, b); });
  case OpKind::Max: return numbers([](auto a, auto b) { return maximum(a, b); });
  case OpKind::And: return integers([](int64_t a, int64_t b) { return a & b; });
  case OpKind::Or: return integers([](int64_t a, int64_t b) { return a | b; });
  case OpKind::Xor: return integers([](int64_t a, int64_t b) { return a ^ b; });
  case OpKind::Not: return integers([&](int64_t a) { return dtype == DType::Bool ? a ^ 1 : ~a; });
  case OpKind::Shl: return integers([](int64_t a, int64_t b) { return a << (b & 31); });
  case OpKind::Shr: return integers([](int64_t a, int64_t b) { return a >> (b & 31); });
  case OpKind::Eq: return numbers([](auto a, auto b) { return a == b; });
  case OpKind::Ne: return numbers([](auto a, auto b) { return a != b; });
  case OpKind::Lt: return numbers([](auto a, auto b) { return a < b; });
  case OpKind::Le: return numbers([](auto a, auto b) { return a <= b; });
  case OpKind::Gt: return numbers([](auto a, auto b) { return a > b; });
  case OpKind::Ge: return numbers([](auto a, auto b) { return a >= b; });
  case OpKind::Select: return select(inputs);
  default: internalError("the interpreter has no case for `" + std::string(info(kind).name) + "`");
  }
}

/// What combines with any `dtype` to give it back.
Value identity(Reducer reducer, DType dtype, const ir::Sizes& shape) {
  const auto all = [&](ElementBits bits) { return Value::filled(dtype, shape, widen(dtype, bits)); };
  switch (reducer) {
  case Reducer::AbsMax: // The magnitude of the lowest integer wraps to itself.
  case Reducer::Max: return all(encodeFloat(dtype, -HUGE_VAL));
  case Reducer::Min: return all(encodeFloat(dtype, HUGE_VAL));
  case Reducer::BitAnd: return all(encodeInt(dtype, -1));
  case Reducer::Sum:
  case Reducer::AbsSum:
  case Reducer::BitOr:
  case Reducer::BitXor: break;
  }
  return all(0);
}

} // namespace

Value convert(Value value, DType dtype) {
  if (value.dtype == dtype)
    return value;
  if (isFloat(value.dtype) && !isFloat(dtype))
    for (Cell& cell : value.cells)
      cell = widen(dtype, encodeFloat(dtype, floatOf(cell)));
  else if (!isFloat(value.dtype) && isFloat(dtype))
    for (Cell& cell : value.cells)
      cell = cellOf(static_cast<float>(intOf(cell)));
  fit(value, dtype);
  return value;
}

Value applyElementwise(OpKind kind, std::span<Value> inputs, DType result) {
  if (kind == OpKind::Move || kind == OpKind::Fill || kind == OpKind::Cast)
    return convert(std::move(inputs[0]), result);
  compute(kind, inputs);
  fit(inputs[0], result);
  return std::move(inputs[0]);
}

Value iota(Cell start, const ir::Sizes& shape, int64_t axis) {
  const auto [outer, length, inner] = around(shape, axis);
  Value result = Value::filled(DType::I32, shape);
  for (int64_t i = 0; i < outer * length; ++i)
    std::fill_n(result.cells.begin() + i * inner, inner, start + static_cast<Cell>(i % length));
  return result;
}

Reduction::Reduction(Reducer reducer, DType source, DType result, const ir::Sizes& shape)
    : reducer_(reducer), result_(result),
      partial_(convert(identity(reducer, result, shape), isFloat(source) ? DType::F32 : DType::I32)) {}

void Reduction::add(Value value, int64_t axis) {
  if (reducer_ == Reducer::AbsMax && value.cells.empty())
    return fold(Value::filled(value.dtype, partial_.shape), -1);
  if (reducer_ == Reducer::AbsSum || reducer_ == Reducer::AbsMax)
    value = applyElementwise(OpKind::Abs, {&value, 1}, value.dtype);
  fold(value, axis);
}

void Reduction::combine(Value old) {
  fold(convert(std::move(old), partial_.dtype), -1);
}

void Reduction::fold(const Value& value, int64_t axis) {
  const auto integers = [&](auto function) { foldWith<int64_t>(partial_, value, axis, function); };
  const auto numbers = [&](auto function) {
    isFloat(partial_.dtype) ? foldWith<float>(partial_, value, axis, function) : integers(function);
  };
  switch (reducer_) {
  case Reducer::Sum:
  case Reducer::AbsSum: return numbers([](auto a, auto b) { return a + b; });
  case Reducer::Max:
  case Reducer::AbsMax: return numbers([](auto a, auto b) { return maximum(a, b); });
  case Reducer::Min: return numbers([](auto a, auto b) { return minimum(a, b); });
  case Reducer::BitAnd: return integers([](int64_t a, int64_t b) { return a & b; });
  case Reducer::BitOr: return integers([](int64_t a, int64_t b) { return a | b; });
  case Reducer::BitXor: return integers([](int64_t a, int64_t b) { return a ^ b; });
  }
}

} // namespace ptoc::interp
