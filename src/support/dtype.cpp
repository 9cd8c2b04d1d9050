#include "ptoc/support/dtype.h"

#include <algorithm>
#include <cmath>

namespace ptoc {

float fromF16(uint16_t bits) {
  const uint32_t sign = uint32_t{bits & 0x8000U} << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00U)
    return std::bit_cast<float>(sign | 0x7f800000U | (magnitude & 0x3ffU) << 13);
  if (magnitude < 0x400U)
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  return std::bit_cast<float>(sign | ((magnitude << 13) + (112U << 23)));
}

uint16_t toF16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & 0x8000U;
  const uint32_t magnitude = bits & 0x7fffffffU;
  uint32_t result = 0;
  if (magnitude > 0x7f800000U)
    result = 0x7e00U;
  else if (magnitude >= 0x477ff000U) // 65520, halfway past the largest finite value
    result = 0x7c00U;
  else if (magnitude < 0x38800000U) // Subnormal: adding 0.5 makes the host round at the right bit.
    result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
  else
    result = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  return static_cast<uint16_t>(sign | result);
}

ElementBits encodeFloat(DType dtype, double value) {
  const auto saturate = [&](double low, double high) {
    return encodeInt(dtype, std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, low, high)));
  };
  switch (dtype) {
  case DType::F32: return std::bit_cast<uint32_t>(static_cast<float>(value));
  case DType::Bf16: return toBf16(static_cast<float>(value));
  case DType::F16: return toF16(static_cast<float>(value));
  case DType::I32: return saturate(INT32_MIN, INT32_MAX);
  case DType::I8: return saturate(INT8_MIN, INT8_MAX);
  case DType::Bool: return value != 0 ? 1 : 0;
  }
  return 0;
}

ElementBits encodeInt(DType dtype, int64_t value) {
  switch (dtype) {
  case DType::F32:
  case DType::Bf16:
  case DType::F16: return encodeFloat(dtype, static_cast<float>(value));
  case DType::I32: return static_cast<uint32_t>(value);
  case DType::I8: return static_cast<uint8_t>(value);
  case DType::Bool: return value != 0 ? 1 : 0;
  }
  return 0;
}

double decode(DType dtype, ElementBits bits) {
  switch (dtype) {
  case DType::F32: return std::bit_cast<float>(bits);
  case DType::Bf16: return fromBf16(static_cast<uint16_t>(bits));
  case DType::F16: return fromF16(static_cast<uint16_t>(bits));
  case DType::I32: return static_cast<int32_t>(bits);
  case DType::I8: return static_cast<int8_t>(bits);
  case DType::Bool: return bits != 0 ? 1 : 0;
  }
  return 0;
}

} // namespace ptoc
