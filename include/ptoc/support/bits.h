// Iterates over a set that is held as a mask.
#pragma once

#include <bit>
#include <cstdint>

namespace ptoc {

/// `for (int core : Bits(mask))` gives the positions of the set bits, lowest first.
class Bits {
public:
  explicit constexpr Bits(uint64_t mask) : mask_(mask) {}

  constexpr Bits begin() const { return *this; }
  static constexpr Bits end() { return Bits(0); }
  constexpr int operator*() const { return std::countr_zero(mask_); }
  constexpr void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const Bits&) const = default;

private:
  uint64_t mask_;
};

} // namespace ptoc
