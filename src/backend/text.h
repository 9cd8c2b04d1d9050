// Text that is written a few bytes at a time, millions of times: appending is inline, unlike `std::string`'s.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>

namespace ptoc::backend {

class Text {
public:
  Text& operator<<(std::string_view part) {
    part.copy(roomFor(part.size()), part.size());
    size_ += part.size();
    return *this;
  }

  Text& operator<<(int64_t value) {
    constexpr size_t kLongest = 20;
    char* first = roomFor(kLongest);
    size_ += std::to_chars(first, first + kLongest, value).ptr - first;
    return *this;
  }

  size_t size() const { return size_; }
  std::string_view view() const { return {bytes_.data(), size_}; }
  void reserve(size_t bytes) { bytes_.reserve(bytes + kGrowth); }
  std::string take() {
    bytes_.resize(size_);
    return std::move(bytes_);
  }

private:
  static constexpr size_t kGrowth = 4096;

  char* roomFor(size_t bytes) {
    if (bytes_.size() - size_ < bytes) [[unlikely]]
      bytes_.resize(size_ + bytes + kGrowth);
    return bytes_.data() + size_;
  }

  /// Longer than the text.
  std::string bytes_;
  size_t size_ = 0;
};

} // namespace ptoc::backend
