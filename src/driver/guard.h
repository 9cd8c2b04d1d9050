// The boundary between the library and its callers.
#pragma once

#include "ptoc/ptoc.h"

namespace ptoc::driver {

using Diagnostics = std::vector<Diagnostic>;

/// Runs `work` on a stack that is deep enough for input at the limits, and turns whatever it throws into
/// diagnostics. Those that name no file are given `file`.
Status runGuarded(const std::string& file, Diagnostics& diagnostics, const std::function<void()>& work);

/// `work` takes the list to which it may add warnings and remarks, and returns the value.
template <class Work>
auto guarded(const std::string& file, Work work) {
  Result<std::invoke_result_t<Work, Diagnostics&>> result;
  result.status = runGuarded(file, result.diagnostics, [&] { result.value = work(result.diagnostics); });
  return result;
}

} // namespace ptoc::driver
