// The search's preferences. They change how soon a packing is found, never whether one is.
#pragma once

#include "support/packing/skyline.h"

namespace ptoc::packing {

/// No one order solves every problem, so each restart draws a new style and learns from the last attempt.
class Guide {
public:
  Guide(const Problem& problem, const Skyline& skyline, int64_t capacity);

  /// How much `section` should be decided next, given the number of ways in which it can be.
  double urgency(int section, int choices, bool canClose) const;
  /// How much `buffer` should go next onto the floor of `valley`.
  double appeal(int buffer, const Valley& valley) const;

  void noteConflict(Span conflict);
  /// Call before a restart takes back the work in `region`.
  void restyle(Span region);

private:
  struct Traits {
    double logWidth = 0;
    double logSize = 0;
    /// The share of the capacity that the buffer's fullest section needs.
    double peakLoad = 0;
    /// Grows each time that the buffer is left over where an attempt got stuck.
    double blame = 0;
    /// Where it lay in a part that an earlier attempt finished.
    int64_t provenOffset = -1;
  };
  struct Style {
    bool lowestFirst = false;
    double sizeWeight = 1;
    double loadWeight = 0;
    uint64_t seed = 0;
  };

  void remember(int buffer);

  const std::vector<Buffer>& buffers_;
  const Skyline& skyline_;
  double capacity_;
  std::vector<Traits> traits_;
  /// How much each section took part in recent conflicts.
  std::vector<double> heat_;
  double heatPerConflict_ = 1;
  Span lastConflict_;
  Style style_;
};

} // namespace ptoc::packing
