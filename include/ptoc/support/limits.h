// Limits on input, far above real use. docs/limits.md lists them.
#pragma once

#include <cstdint>

namespace ptoc::limits {

inline constexpr int64_t kTextFileBytes = int64_t{256} << 20;
inline constexpr int64_t kTargetFileBytes = int64_t{1} << 20;
inline constexpr int64_t kArrayFileBytes = int64_t{2} << 30;
/// Imports inside imports, and the files that one source imports. All of them share `kTextFileBytes`.
inline constexpr int kImportDepth = 100;
inline constexpr int kImports = 10'000;
/// Blocks inside blocks, inlined calls included.
inline constexpr int kNesting = 1000;
/// Operators inside operators, after `let`s are substituted.
inline constexpr int kExpressionDepth = 1000;
/// Statements after inlining.
inline constexpr int64_t kStatements = 2'000'000;
/// Operators and operands, as written and after inlining.
inline constexpr int64_t kOperators = 25'000'000;
/// The items of one list: parameters, operands, subscripts or attributes.
inline constexpr uint64_t kListItems = 10'000;
/// Any size of a tensor's axis, and the bytes of any one tile or tensor.
inline constexpr int64_t kSize = int64_t{1} << 40;
/// The host memory that one run's tiles or SRAM may take. `Inputs::maxMemory` bounds its tensors.
inline constexpr int64_t kTensorBytes = int64_t{1} << 30;
/// The default for the instructions or statements of one run, summed over cores.
inline constexpr int64_t kSteps = 500'000'000;
/// The trips in one run of a loop, or of a nest. Each is a step, and saying that no run lasts longer keeps
/// `%i * 64` from wrapping.
inline constexpr int64_t kTrips = int64_t{1} << 40;
/// The combinations of consts in one `ptoc tune`.
inline constexpr int64_t kTuneTrials = 10'000;
/// The host threads of one run or one `ptoc tune`.
inline constexpr int kThreads = 1024;

} // namespace ptoc::limits
