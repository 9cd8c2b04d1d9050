// NumPy's `.npy` format, in memory.
#pragma once

#include "ptoc/support/array.h"

namespace ptoc {

/// Reads a file's bytes as an array of `dtype`: floats round once, and integers must fit exactly.
/// Throws `Error`, with a message that does not name the file.
Array parseNpy(std::string_view bytes, DType dtype);

/// A version 1 file. `bf16` is written as `float32`.
std::string toNpy(const Array& array);

} // namespace ptoc
