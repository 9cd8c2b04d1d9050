// Random choices, and text built from them in a fixed order.
#pragma once

#include "ptoc/support/random.h"

#include <string>
#include <vector>

namespace ptoc::fuzz {

class Dice {
public:
  explicit Dice(uint64_t seed) : random_(SplitMix(seed).next()) {}

  int below(size_t bound) { return static_cast<int>(random_.below(bound)); }
  /// Both ends are included.
  int between(int low, int high) { return low + below(high - low + 1); }
  bool chance(int percent) { return below(100) < percent; }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }
  /// An index, as likely as its weight.
  size_t weighted(const std::vector<int>& weights) {
    int total = 0;
    for (const int weight : weights)
      total += weight;
    size_t index = 0;
    for (int roll = below(total); roll >= weights[index]; ++index)
      roll -= weights[index];
    return index;
  }

private:
  SplitMix random_;
};

/// Text or a number. Compilers evaluate a call's arguments in different orders but a braced list from left to
/// right, so text that rolls dice is always written as a list of these.
struct Piece {
  Piece(std::string text);
  Piece(std::string_view text);
  Piece(const char* text);
  Piece(int number);
  ~Piece();

  std::string text;
};
using Pieces = std::initializer_list<Piece>;

std::string cat(Pieces pieces);
std::string commaList(const std::vector<std::string>& items);

} // namespace ptoc::fuzz
