// Static allocation: gives each buffer an offset so that no two live buffers overlap.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ptoc::packing {

/// A buffer that is live during `[lower, upper)`.
struct Item {
  int64_t lower = 0;
  int64_t upper = 0;
  int64_t size = 0;
  int64_t alignment = 1;
};

enum class Outcome : uint8_t { Packed, Infeasible, GaveUp };

struct Result {
  Outcome outcome = Outcome::GaveUp;
  /// One for each item, when packed.
  std::vector<int64_t> offsets;
  int64_t height = 0;
};

/// Budgets count the search's work, not seconds, so that every machine gives the same result.
/// A core does about 400 million a second.
inline constexpr int64_t kDefaultBudget = 200'000'000;

/// The sizes and alignments of one problem may add up to this, so that no offset can overflow.
inline constexpr int64_t kMaxTotalBytes = int64_t{1} << 60;

/// Packs within `capacity`. The greedy packings that come first cost no budget.
Result pack(std::span<const Item> items, int64_t capacity, int64_t budget = kDefaultBudget);

struct Lowest {
  Result packing;
  /// Whether it is proven that no packing is lower.
  bool isOptimal = false;
};

/// The lowest packing that `budget` finds.
Lowest packLowest(std::span<const Item> items, int64_t budget = kDefaultBudget);

/// The moment with the most live bytes. No packing is lower than `bytes`.
struct Peak {
  int64_t time = 0;
  int64_t bytes = 0;
};
Peak peakLoad(std::span<const Item> items);
/// The peak load, or the largest size where a buffer that is never live exceeds that.
int64_t lowerBound(std::span<const Item> items);

/// Shares no code with the search. Returns what is wrong, if anything is.
std::optional<std::string> validate(std::span<const Item> items, std::span<const int64_t> offsets,
                                    int64_t capacity);

} // namespace ptoc::packing
