// Picks the element loops for the host's processor.
#include "sim/kernels.h"

namespace ptoc::sim {

const Kernels& hostKernels() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return avx2::kKernels;
#endif
  return baseline::kKernels;
}

} // namespace ptoc::sim
