// Any text is refused, or is a target that survives being written and read and whose costs do not overflow.
#include "ptoc/support/diagnostic.h"
#include "ptoc/support/limits.h"
#include "ptoc/target/target.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ptoc;
  using limits::kSize;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  std::optional<Target> target;
  try {
    target = builtinTarget(text);
    if (!target)
      target = parseTarget(text);
    if (parseTarget(targetToJson(*target)) != *target ||
        target->tensorCore.cycles(kSize, kSize, kSize) <= 0 || target->vector.cycles(kSize, kSize) <= 0 ||
        target->routes.front().cost.cycles(kSize) <= 0)
      std::abort();
  } catch (const Error& error) {
    if (target || error.status != Status::Rejected)
      std::abort();
  }
  return 0;
}
