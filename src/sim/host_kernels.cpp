// Picks the element loops for the host's processor.
#include "sim/kernels.h"

namespace ptoc::sim {

std::vector<const Kernels*> usableKernels() {
  std::vector<const Kernels*> sets{&baseline::kKernels};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    sets.push_back(&avx2::kKernels);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
    sets.push_back(&avx512::kKernels);
  if (sets.back() == &avx512::kKernels && __builtin_cpu_supports("avx512bf16"))
    sets.push_back(&avx512_bf16::kKernels);
#endif
  return sets;
}

const Kernels& hostKernels() {
  static const Kernels& fastest = *usableKernels().back();
  return fastest;
}

} // namespace ptoc::sim
