// A small generator that gives the same numbers with every compiler and standard library.
#pragma once

#include <cstdint>

namespace ptoc {

/// SplitMix64.
class SplitMix {
public:
  explicit constexpr SplitMix(uint64_t seed) : state_(seed) {}

  constexpr uint64_t next() {
    uint64_t bits = state_ += kStep;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
  }
  /// From 0 to `bound - 1`.
  constexpr uint64_t below(uint64_t bound) { return next() % bound; }
  /// As if `next` were called so many times.
  constexpr void skip(uint64_t count) { state_ += count * kStep; }

private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15U;

  uint64_t state_;
};

} // namespace ptoc
