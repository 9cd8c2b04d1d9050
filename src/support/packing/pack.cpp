// The packer's entry points: greedy packings first, and the exact search for what they leave.
#include "ptoc/support/diagnostic.h"
#include "support/packing/greedy.h"
#include "support/packing/search.h"

namespace ptoc::packing {
namespace {

void requireWellFormed(std::span<const Item> items) {
  int64_t total = 0;
  for (const Item& item : items) {
    if (item.size < 0 || item.alignment < 1 || item.upper < item.lower)
      reject({}, "a buffer has a negative size or lifetime, or an alignment below 1");
    total += std::min(item.size, kMaxTotalBytes) + std::min(item.alignment, kMaxTotalBytes);
    if (total > kMaxTotalBytes)
      reject({}, "the sizes and alignments of the buffers add up to more than 2^60 bytes");
  }
}

/// The independent parts of a problem, each with the lowest packing found so far. Heights are in granules.
class Packer {
public:
  explicit Packer(std::span<const Item> items) : items_(items), granule_(granuleOf(items)) {
    for (Problem& problem : splitInTime(items, granule_)) {
      Offsets offsets = packInTimeOrder(problem);
      const int64_t height = heightOf(problem, offsets);
      parts_.push_back({std::move(problem), std::move(offsets), height});
    }
  }

  int64_t granule() const { return granule_; }

  int64_t height() const {
    int64_t height = 0;
    for (const Part& part : parts_)
      height = std::max(height, part.height);
    return height;
  }

  void improveGreedily(int64_t capacity) {
    for (Part& part : parts_)
      if (part.height > capacity)
        if (std::optional<Offsets> offsets = packLargestFirst(part.problem))
          part.offer(std::move(*offsets));
  }

  Outcome searchWithin(int64_t capacity, int64_t& budget) {
    for (Part& part : parts_) {
      if (part.height <= capacity)
        continue;
      Offsets offsets;
      if (const Outcome outcome = search(part.problem, capacity, budget, offsets); outcome != Outcome::Packed)
        return outcome;
      part.offer(std::move(offsets));
    }
    return Outcome::Packed;
  }

  Result result() const {
    Result result{Outcome::Packed, Offsets(items_.size())};
    for (const Part& part : parts_)
      for (size_t i = 0; i < part.offsets.size(); ++i)
        result.offsets[part.problem.buffers[i].item] = part.offsets[i] * granule_;
    for (size_t i = 0; i < items_.size(); ++i)
      result.height = std::max(result.height, result.offsets[i] + items_[i].size);
    return result;
  }

private:
  struct Part {
    Problem problem;
    Offsets offsets;
    int64_t height = 0;

    void offer(Offsets other) {
      if (const int64_t otherHeight = heightOf(problem, other); otherHeight < height) {
        offsets = std::move(other);
        height = otherHeight;
      }
    }
  };

  std::span<const Item> items_;
  int64_t granule_;
  std::vector<Part> parts_;
};

} // namespace

int64_t lowerBound(std::span<const Item> items) {
  int64_t bound = peakLoad(items).bytes;
  for (const Item& item : items)
    bound = std::max(bound, item.size);
  return bound;
}

Result pack(std::span<const Item> items, int64_t capacity, int64_t budget) {
  requireWellFormed(items);
  if (lowerBound(items) > capacity)
    return {Outcome::Infeasible};
  Packer packer(items);
  const int64_t granules = capacity / packer.granule();
  packer.improveGreedily(granules);
  const Outcome outcome = packer.searchWithin(granules, budget);
  return outcome == Outcome::Packed ? packer.result() : Result{outcome};
}

Lowest packLowest(std::span<const Item> items, int64_t budget) {
  requireWellFormed(items);
  Packer packer(items);
  int64_t proven = lowerBound(items) / packer.granule();
  packer.improveGreedily(proven);
  // The lower bound can usually be met, so it is tried first and gets the most work. Then bisect.
  int64_t untried = proven;
  int64_t share = budget / 2;
  for (int64_t goal = proven; goal < packer.height() && budget > 0;
       goal = untried + (packer.height() - untried) / 2) {
    int64_t left = share;
    const Outcome outcome = packer.searchWithin(goal, left);
    if (outcome != Outcome::Packed)
      untried = goal + 1;
    if (outcome == Outcome::Infeasible)
      proven = goal + 1;
    budget -= share - left;
    share = budget / 3;
  }
  return {packer.result(), proven >= packer.height()};
}

} // namespace ptoc::packing
