// Numbers from text.
#include "ptoc/support/number.h"

#include <charconv>

namespace ptoc {
namespace {

template <class Number, class... Base>
std::optional<Number> readAll(std::string_view text, Base... base) {
  Number value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

} // namespace

std::optional<int64_t> readIntegerBits(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative || text.starts_with('+') ? 1 : 0);
  const int base = text.starts_with("0x") || text.starts_with("0X") ? 16 : text.starts_with("0b") ? 2 : 10;
  const std::optional<uint64_t> magnitude = readAll<uint64_t>(text.substr(base == 10 ? 0 : 2), base);
  if (!magnitude)
    return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - *magnitude : *magnitude);
}

std::optional<int64_t> readInteger(std::string_view text) {
  const std::optional<int64_t> value = readIntegerBits(text);
  const bool wrapped = value && *value != 0 && (*value < 0) != text.starts_with('-');
  return wrapped ? std::nullopt : value;
}

std::optional<double> readFloat(std::string_view text) {
  return readAll<double>(text.substr(text.starts_with('+') ? 1 : 0));
}

} // namespace ptoc
