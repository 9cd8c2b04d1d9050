// Typed ids, and the storage behind them.
#pragma once

#include "ptoc/support/diagnostic.h"

#include <algorithm>
#include <array>
#include <compare>
#include <memory>
#include <memory_resource>
#include <span>

namespace ptoc {

template <class T>
struct Id {
  static constexpr uint32_t kNone = ~uint32_t{0};

  uint32_t index = kNone;

  explicit operator bool() const { return index != kNone; }
  auto operator<=>(const Id&) const = default;
};

/// Grows in chunks, so a reference to an element stays valid.
template <class T>
class Store {
public:
  Store() = default;
  Store(const Store& other) : chunks_(other.chunks_), size_(other.size_) {
    if (!chunks_.empty())
      chunks_.back().reserve(kChunk);
  }
  Store(Store&&) noexcept = default;
  Store& operator=(Store other) noexcept {
    chunks_ = std::move(other.chunks_);
    size_ = other.size_;
    return *this;
  }
  ~Store() = default;

  Id<T> add(const T& value) {
    if (size_ % kChunk == 0)
      chunks_.emplace_back().reserve(kChunk);
    chunks_.back().push_back(value);
    return Id<T>{size_++};
  }
  T& operator[](Id<T> id) { return chunks_[id.index / kChunk][id.index % kChunk]; }
  const T& operator[](Id<T> id) const { return chunks_[id.index / kChunk][id.index % kChunk]; }
  uint32_t size() const { return size_; }

private:
  static constexpr uint32_t kChunk = 256;

  std::vector<std::vector<T>> chunks_;
  uint32_t size_ = 0;
};

/// A fact about each `Key`, densely. Reading past the end gives the default.
template <class Key, class Value>
class SideTable {
public:
  Value& operator[](Id<Key> id) {
    if (id.index >= values_.size())
      values_.resize(std::max<size_t>(id.index + 1, 2 * values_.size()));
    return values_[id.index];
  }
  const Value& operator[](Id<Key> id) const {
    return id.index < values_.size() ? values_[id.index] : default_;
  }
  /// Saves growing in steps, which copies and may end twice too large.
  void reserve(uint32_t ids) { values_.resize(std::max<size_t>(values_.size(), ids)); }

private:
  std::vector<Value> values_;
  Value default_{};
};

/// Holds immutable lists and runs no destructors. Copies of an arena share what it holds.
class Arena {
public:
  template <class T>
  std::span<const T> copy(std::span<const T> items) {
    static_assert(std::is_trivially_copyable_v<T>);
    if (items.empty())
      return {};
    auto* first = static_cast<T*>(memory_->allocate(items.size_bytes(), alignof(T)));
    std::uninitialized_copy(items.begin(), items.end(), first);
    return {first, items.size()};
  }
  std::string_view copy(std::string_view text) {
    return {copy(std::span<const char>(text.data(), text.size())).data(), text.size()};
  }

private:
  std::shared_ptr<std::pmr::monotonic_buffer_resource> memory_ =
      std::make_shared<std::pmr::monotonic_buffer_resource>();
};

/// A short list that never allocates.
template <class T, size_t kCapacity>
class InlineVector {
public:
  InlineVector() = default;
  InlineVector(std::initializer_list<T> items)
      : InlineVector(std::span<const T>(items.begin(), items.size())) {}
  explicit InlineVector(std::span<const T> items) {
    for (const T& item : items)
      push_back(item);
  }

  void push_back(const T& item) {
    if (size_ == kCapacity)
      internalError("an inline list is full");
    items_[size_++] = item;
  }
  void insert(size_t position, const T& item) {
    push_back(item);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(size_t position) {
    std::rotate(begin() + position, begin() + position + 1, end());
    --size_;
  }
  T& operator[](size_t i) { return items_[i]; }
  const T& operator[](size_t i) const { return items_[i]; }
  T* begin() { return items_.data(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return begin() + size_; }
  const T& back() const { return items_[size_ - 1]; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool operator==(const InlineVector& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

private:
  std::array<T, kCapacity> items_{};
  size_t size_ = 0;
};

} // namespace ptoc

template <class T>
struct std::hash<ptoc::Id<T>> {
  size_t operator()(ptoc::Id<T> id) const { return id.index; }
};
