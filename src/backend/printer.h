// Allocated code as assembly text.
#pragma once

#include "backend/code.h"
#include "ptoc/support/signature.h"

namespace ptoc::backend {

void printCode(const Code& code, const Signature& signature, Text& text);

} // namespace ptoc::backend
