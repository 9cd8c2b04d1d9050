// From text to the syntax tree.
#pragma once

#include "frontend/ast.h"
#include "frontend/errors.h"

namespace ptoc::frontend {

/// Leaves out each statement that has an error. The tree points into `text`.
File parseFile(std::string_view text, ErrorLog& errors);

} // namespace ptoc::frontend
