// The IR as text.
#pragma once

#include "ptoc/ir/module.h"

namespace ptoc::ir {

/// Of printed IR and of the JSON dump.
inline constexpr int64_t kFormatVersion = 1;

/// `.tile` text that parses back to the same module.
std::string print(const Module& module);
/// The JSON dump that docs/ir.md describes.
std::string printJson(const Module& module);
/// For messages, with names as hinted.
std::string describe(const Module& module, ExprId expr);
std::string describe(const Module& module, Ref ref);

} // namespace ptoc::ir
