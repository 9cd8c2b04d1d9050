// Help with misspelt names.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ptoc {

/// The first of the candidates nearest to `word`, or nothing if none is near enough to be a slip.
std::string_view closest(std::string_view word, std::span<const std::string_view> candidates);

/// "; did you mean `x`?" to end a message with, or nothing. `sigil` goes before the name.
std::string didYouMean(std::string_view word, std::span<const std::string_view> candidates,
                       std::string_view sigil = "");

/// "`a`, `b` or `c`".
std::string listChoices(std::span<const std::string_view> choices, std::string_view sigil = "");

} // namespace ptoc
