// The text of a kernel's `print`, the same from the interpreter and the simulator.
#pragma once

#include "ptoc/support/dtype.h"

#include <span>
#include <string>

namespace ptoc {

/// `label = 7`, or the value alone where the label is empty. No text ends in a newline.
std::string printInteger(std::string_view label, int64_t value);
std::string printElement(std::string_view label, DType dtype, ElementBits bits);

/// `label = f32[2, 3]`, then a line for each row. The elements are row-major; an absent one shows as `?`.
std::string printTile(std::string_view label, DType dtype, std::span<const int64_t> shape,
                      std::span<const std::optional<ElementBits>> elements);

} // namespace ptoc
